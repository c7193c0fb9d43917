#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>

#include "backend/cuda/runtime/gpu.hpp"

struct CUctx_st;

namespace hingefit::cuda {

/// Throws DeviceError, naming what was being done, unless the call succeeded.
void check(cudaError_t status, std::string_view doing);

/// Makes a GPU the thread's current one for a scope, and then puts back the driver's context that was
/// current. Setting the earlier GPU again would start a context on it, even if nobody was using it.
class CurrentGpu {
 public:
  /// Throws DeviceError.
  explicit CurrentGpu(int index);
  /// For releasing things, which must go on whatever has failed.
  CurrentGpu(int index, std::nothrow_t /*tag*/);
  CurrentGpu(const CurrentGpu&) = delete;
  CurrentGpu& operator=(const CurrentGpu&) = delete;
  ~CurrentGpu();

  static int index();

 private:
  CUctx_st* previous_ = nullptr;
  bool has_changed_ = false;
  cudaError_t status_;
};

/// Releases on the GPU that was current when it was made, since any call starts a context on the current
/// one.
template <auto release>
struct Releaser {
  int gpu_index = CurrentGpu::index();

  void operator()(auto* handle) const {
    const CurrentGpu current(gpu_index, std::nothrow);
    release(handle);
  }
};

/// Owns any CUDA handle or allocation.
template <class Handle, auto release>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<release>>;

template <class T>
using DeviceBuffer = Owned<T*, cudaFree>;
template <class T>
using PinnedBuffer = Owned<T*, cudaFreeHost>;

/// One engine's GPU, stream and memory. The GPU must be current while it is used.
class Context {
 public:
  explicit Context(int gpu_index);

  [[nodiscard]] int gpu_index() const { return gpu_index_; }
  [[nodiscard]] const Gpu& gpu() const { return gpu_; }

  /// Uninitialised memory. If the GPU has too little, the result is null and the next use of the stream
  /// throws DeviceMemoryError: allocate everything first, and the message gives the job's whole need.
  template <class T>
  [[nodiscard]] DeviceBuffer<T> allocate(std::int64_t count) {
    return DeviceBuffer<T>(static_cast<T*>(allocate_bytes(count * sizeof(T))));
  }
  template <class T>
  [[nodiscard]] static PinnedBuffer<T> allocate_pinned(std::int64_t count) {
    return PinnedBuffer<T>(static_cast<T*>(allocate_pinned_bytes(count * sizeof(T))));
  }

  /// The same, which the host may use too while no kernel does.
  template <class T>
  [[nodiscard]] DeviceBuffer<T> allocate_managed(std::int64_t count) {
    return DeviceBuffer<T>(static_cast<T*>(allocate_bytes(count * sizeof(T), true)));
  }
  /// For all its matmuls, which run one after another.
  [[nodiscard]] std::span<std::byte> blas_workspace();

  /// Work goes to a caller's stream while one is set.
  void use_stream(std::optional<cudaStream_t> borrowed) { borrowed_ = borrowed; }
  [[nodiscard]] cudaStream_t stream() const;
  void wait() const;

  // These only queue work: leave the host's side alone until wait().
  template <class T>
  void upload(T* device, const T* host, std::int64_t count) const {
    copy(device, host, count * sizeof(T), cudaMemcpyHostToDevice);
  }
  template <class T>
  void download(T* host, const T* device, std::int64_t count) const {
    copy(host, device, count * sizeof(T), cudaMemcpyDeviceToHost);
  }
  template <class T>
  void zero(T* device, std::int64_t count) const {
    check(cudaMemsetAsync(device, 0, count * sizeof(T), stream()), "clearing memory");
  }

 private:
  void* allocate_bytes(std::size_t bytes, bool is_managed = false);
  static void* allocate_pinned_bytes(std::size_t bytes);
  void copy(void* target, const void* source, std::size_t bytes, cudaMemcpyKind kind) const;

  int gpu_index_;
  Gpu gpu_;
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  std::optional<cudaStream_t> borrowed_;
  std::optional<DeviceBuffer<std::byte>> blas_workspace_;
  std::size_t held_bytes_ = 0;
  std::size_t missing_bytes_ = 0;
};

}  // namespace hingefit::cuda
