// The fake runtime's cards and errors. A call that is not modelled anywhere here fails to link.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <utility>

#include "tests/emulator/emulator.hpp"
#include "tests/emulator/internal.hpp"

namespace hingefit::emulator {
namespace {

int current_device = 0;
cudaError_t last_error = cudaSuccess;

cudaError_t status_of(int device) {
  if (!settings().has_driver) return remember(cudaErrorInsufficientDriver);
  if (settings().cards == 0) return remember(cudaErrorNoDevice);
  return device >= 0 && device < settings().cards ? cudaSuccess : remember(cudaErrorInvalidDevice);
}

}  // namespace

int current_card() { return current_device; }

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
    case cudaErrorInvalidDevice: return "invalid device ordinal";
    default: return "invalid argument";
  }
}

// As in the real runtime, a failure leaves the count unwritten.
cudaError_t cudaGetDeviceCount(int* count) {
  const cudaError_t status = status_of(0);
  if (status == cudaSuccess) *count = settings().cards;
  return status;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device;
  return status_of(0);
}

cudaError_t cudaSetDevice(int device) {
  const cudaError_t status = status_of(device);
  if (status == cudaSuccess) current_device = device;
  return status;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  const Settings& card = settings();
  *properties = {};
  std::ranges::copy("emulated card", properties->name);
  properties->major = card.compute_capability / 10;
  properties->minor = card.compute_capability % 10;
  properties->multiProcessorCount = card.multiprocessors;
  properties->totalGlobalMem = card.memory_bytes;
  properties->sharedMemPerBlockOptin = card.shared_bytes_per_block;
  properties->sharedMemPerMultiprocessor = card.shared_bytes_per_block + 1024;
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
