// The fake runtime's GPUs and errors. A call that is not modelled anywhere here fails to link.

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <utility>

#include "tests/emulator/emulator.hpp"
#include "tests/emulator/internal.hpp"

namespace hingefit::emulator {
namespace {

int current_device = -1;        // Until a context is current.
std::array<char, 32> contexts;  // Their addresses are the handles.
cudaError_t last_error = cudaSuccess;

cudaError_t status_of(int device) {
  if (!settings().has_driver) return remember(cudaErrorInsufficientDriver);
  if (settings().gpus == 0) return remember(cudaErrorNoDevice);
  return device >= 0 && device < settings().gpus ? cudaSuccess : remember(cudaErrorInvalidDevice);
}

CUresult get_context(CUcontext* context) {
  *context = current_device < 0 ? nullptr : reinterpret_cast<CUcontext>(&contexts.at(current_device));
  return CUDA_SUCCESS;
}

CUresult set_context(CUcontext context) {
  current_device =
      context == nullptr ? -1 : static_cast<int>(reinterpret_cast<char*>(context) - contexts.data());
  return CUDA_SUCCESS;
}

}  // namespace

int current_gpu() {
  current_device = std::max(current_device, 0);
  activity().gpus_used |= 1U << current_device;
  return current_device;
}

void forget_contexts() { current_device = -1; }

cudaError_t remember(cudaError_t error) { return last_error = error; }

}  // namespace hingefit::emulator

using namespace hingefit::emulator;

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaSuccess: return "no error";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorInsufficientDriver: return "CUDA driver version is insufficient for CUDA runtime version";
    case cudaErrorNoDevice: return "no CUDA-capable device is detected";
    case cudaErrorNoKernelImageForDevice: return "no kernel image is available for execution on the device";
    case cudaErrorInvalidDevice: return "invalid device ordinal";
    default: return "invalid argument";
  }
}

// As in the real runtime, a failure leaves the count unwritten.
cudaError_t cudaGetDeviceCount(int* count) {
  const cudaError_t status = status_of(0);
  if (status == cudaSuccess) *count = settings().gpus;
  return status;
}

cudaError_t cudaGetDevice(int* device) {
  *device = std::max(current_device, 0);
  return status_of(0);
}

cudaError_t cudaSetDevice(int device) {
  const cudaError_t status = status_of(device);
  if (status != cudaSuccess) return status;
  current_device = device;
  current_gpu();
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = settings().has_driver ? CUDART_VERSION : 0;
  return cudaSuccess;
}

#if CUDART_VERSION >= 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned /*version*/,
#else
cudaError_t cudaGetDriverEntryPoint(const char* name, void** function,
#endif
                                             unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* /*result*/) {
  const bool gets = name == std::string_view("cuCtxGetCurrent");
  require(gets || name == std::string_view("cuCtxSetCurrent"), "this driver function is not modelled");
  *function = gets ? reinterpret_cast<void*>(get_context) : reinterpret_cast<void*>(set_context);
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  const Settings& gpu = settings();
  *properties = {};
  std::ranges::copy("emulated GPU", properties->name);
  properties->major = gpu.compute_capability / 10;
  properties->minor = gpu.compute_capability % 10;
  properties->multiProcessorCount = gpu.multiprocessors;
  properties->totalGlobalMem = gpu.memory_bytes;
  properties->sharedMemPerBlockOptin = gpu.shared_bytes_per_block;
  properties->sharedMemPerMultiprocessor = gpu.shared_bytes_per_block + 1024;
  properties->regsPerMultiprocessor = 65536;
  return status_of(device);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  switch (attribute) {
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: *value = settings().shared_bytes_per_block; break;
    case cudaDevAttrComputeCapabilityMajor: *value = settings().compute_capability / 10; break;
    case cudaDevAttrComputeCapabilityMinor: *value = settings().compute_capability % 10; break;
    default: require(false, "this device attribute is not modelled");
  }
  return status_of(device);
}
