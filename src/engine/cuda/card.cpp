#include "engine/cuda/card.hpp"

#include <fmt/core.h>

#include "engine/cuda/context.hpp"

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

}  // namespace

std::optional<std::string> card_obstacle(int index) {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    cudaGetLastError();
    if (status == cudaErrorNoDevice) return "no NVIDIA GPU was found";
    if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary) {
      return fmt::format("no NVIDIA GPU was found: there is no driver, or it is older than CUDA {}",
                         CUDART_VERSION / 1000);
    }
    return fmt::format("the NVIDIA driver reports: {}", cudaGetErrorString(status));
  }
  if (index < 0 || index >= count) {
    return fmt::format("there is no GPU {}; this machine has {}, numbered from 0", index, count);
  }
  if (const int capability = compute_capability(index); capability < 75) {
    return fmt::format("{} has compute capability {:.1f}, and the least supported is 7.5",
                       describe_card(index).name, capability / 10.0);
  }
  return std::nullopt;
}

Card describe_card(int index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "reading the GPU's properties");
  return {.name = properties.name,
          .compute_capability = compute_capability(index),
          .multiprocessors = properties.multiProcessorCount,
          .shared_bytes_per_block = static_cast<int>(properties.sharedMemPerBlockOptin),
          .shared_bytes_per_multiprocessor = static_cast<int>(properties.sharedMemPerMultiprocessor),
          .memory_bytes = static_cast<std::int64_t>(properties.totalGlobalMem)};
}

}  // namespace hingefit::cuda
