#include "backend/cuda/runtime/gpu.hpp"

#include <fmt/format.h>

#include "backend/cuda/runtime/context.hpp"
#include "backend/cuda/update.hpp"
#include "hingefit/errors.hpp"

namespace hingefit::cuda {
namespace {

// Single attributes are far cheaper to ask for than all the properties.
int compute_capability(int index) {
  const auto attribute = [index](cudaDeviceAttr which) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, index), "reading the GPU's properties");
    return value;
  };
  return (10 * attribute(cudaDevAttrComputeCapabilityMajor)) + attribute(cudaDevAttrComputeCapabilityMinor);
}

cudaDeviceProp properties_of(int index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "reading the GPU's properties");
  return properties;
}

}  // namespace

int gpu_count() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) return count;
  cudaGetLastError();
  return 0;
}

bool has_a_gpu() {
  int version = 0;
  int count = 0;
  const bool has_driver = cudaDriverGetVersion(&version) == cudaSuccess && version > 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess) cudaGetLastError();
  return has_driver && status != cudaErrorNoDevice && status != cudaErrorStubLibrary;
}

std::optional<std::string> gpu_obstacle(int index) {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    cudaGetLastError();
    if (status == cudaErrorNoDevice) return "no NVIDIA GPU was found";
    if (!has_a_gpu()) return "no NVIDIA GPU was found: there is no driver";
    if (status == cudaErrorInsufficientDriver)
      return fmt::format("the NVIDIA driver is older than CUDA {}, which this build needs",
                         CUDART_VERSION / 1000);
    return fmt::format("the NVIDIA driver reports: {}", cudaGetErrorString(status));
  }
  if (index < 0 || index >= count) {
    return fmt::format("there is no GPU {}; this machine has {}, numbered from 0", index, count);
  }
  if (const int capability = compute_capability(index); capability < 75) {
    return fmt::format("GPU {} has compute capability {:.1f}, and the least supported is 7.5", index,
                       capability / 10.0);
  }
  try {
    const CurrentGpu current(index);
    compiled_capability();
  } catch (const DeviceError& error) {
    return fmt::format("on GPU {}, of compute capability {:.1f}, {}", index, compute_capability(index) / 10.0,
                       error.what());
  }
  return std::nullopt;
}

std::filesystem::path calibration_path(int index) { return Calibration::path_for(properties_of(index).name); }

Gpu describe_gpu(int index) {
  const CurrentGpu current(index);
  const cudaDeviceProp properties = properties_of(index);
  return {.name = properties.name,
          .compute_capability = compute_capability(index),
          .multiprocessors = properties.multiProcessorCount,
          .shared_bytes_per_block = static_cast<int>(properties.sharedMemPerBlockOptin),
          .shared_bytes_per_multiprocessor = static_cast<int>(properties.sharedMemPerMultiprocessor),
          .memory_bytes = static_cast<std::int64_t>(properties.totalGlobalMem),
          .code_capability = compiled_capability(),
          .calibration = Calibration::read(Calibration::path_for(properties.name))};
}

}  // namespace hingefit::cuda
