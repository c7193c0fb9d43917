#pragma once

#include <cstddef>
#include <type_traits>

#include "kernels/cuda/hardware.cuh"

namespace hingefit::cuda {

inline constexpr int warp_size = 32;

struct LaunchShape {
  dim3 blocks;
  int threads = 0;  // whole warps, along x
  size_t shared_bytes = 0;
};

// Queues a kernel (see run_kernel) on a stream, or records it if the stream is being captured.
template <class Kernel>
[[nodiscard]] cudaError_t launch(Kernel kernel, const LaunchShape& shape, cudaStream_t stream) {
  static_assert(std::is_trivially_copyable_v<Kernel> && sizeof(Kernel) <= 4096);
  constexpr size_t shared_without_asking = size_t{48} * 1024;
  if (shape.shared_bytes > shared_without_asking) {
    // The limit belongs to the kernel and not to the launch. Asking for the GPU's maximum means that one
    // job cannot lower it under another.
    int device = 0;
    int limit = 0;
    cudaError_t status = cudaGetDevice(&device);
    if (status == cudaSuccess) {
      status = cudaDeviceGetAttribute(&limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
    }
    if (status == cudaSuccess) {
      status =
          cudaFuncSetAttribute(kernel_entry<Kernel>(), cudaFuncAttributeMaxDynamicSharedMemorySize, limit);
    }
    if (status != cudaSuccess) return status;
  }
  // Only code that was compiled for sm_90 or later waits for the kernel ahead of it, whatever the GPU.
  cudaFuncAttributes compiled{};
  if (const cudaError_t status = cudaFuncGetAttributes(&compiled, kernel_entry<Kernel>());
      status != cudaSuccess)
    return status;
  cudaLaunchAttribute overlap{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t configuration{.gridDim = shape.blocks,
                                         .blockDim = dim3(shape.threads),
                                         .dynamicSmemBytes = shape.shared_bytes,
                                         .stream = stream,
                                         .attrs = &overlap,
                                         .numAttrs = compiled.ptxVersion >= 90 ? 1U : 0U};
  void* arguments[] = {&kernel};
  return cudaLaunchKernelExC(&configuration, kernel_entry<Kernel>(), arguments);
}

}  // namespace hingefit::cuda
