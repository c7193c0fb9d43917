#include "backend/cuda/runtime/context.hpp"

#include <cuda.h>
#include <fmt/format.h>

#include "hingefit/errors.hpp"

namespace hingefit::cuda {
namespace {

double mebibytes(std::size_t bytes) { return static_cast<double>(bytes) / (1 << 20); }

// Through the runtime, so that nothing links the driver.
template <class Function>
Function* driver_function(const char* name) {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  const cudaError_t status =
      cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, nullptr);
#else
  const cudaError_t status = cudaGetDriverEntryPoint(name, &function, cudaEnableDefault, nullptr);
#endif
  if (status != cudaSuccess) cudaGetLastError();
  return reinterpret_cast<Function*>(function);
}

}  // namespace

void check(cudaError_t status, std::string_view doing) {
  if (status == cudaSuccess) return;
  // The runtime keeps the error, and would blame it on whoever asks next.
  cudaGetLastError();
  const std::string message = fmt::format("CUDA failed while {}: {}", doing, cudaGetErrorString(status));
  if (status == cudaErrorMemoryAllocation) throw DeviceMemoryError(message);
  throw DeviceError(message);
}

int CurrentGpu::index() {
  int index = 0;
  if (cudaGetDevice(&index) != cudaSuccess) cudaGetLastError();
  return index;
}

CurrentGpu::CurrentGpu(int index, std::nothrow_t /*tag*/) {
  static auto* const get_context = driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  // A thread with no context would come to that of GPU 0 anyway.
  has_changed_ = get_context != nullptr && get_context(&previous_) == CUDA_SUCCESS &&
                 (previous_ != nullptr || index != 0);
  status_ = cudaSetDevice(index);
  if (status_ != cudaSuccess) cudaGetLastError();
}

CurrentGpu::CurrentGpu(int index) : CurrentGpu(index, std::nothrow) { check(status_, "choosing the GPU"); }

CurrentGpu::~CurrentGpu() {
  static auto* const set_context = driver_function<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
  if (has_changed_ && set_context != nullptr) set_context(previous_);
}

Context::Context(int gpu_index) : gpu_index_(gpu_index), gpu_(describe_gpu(gpu_index)) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  stream_.reset(stream);
}

std::span<std::byte> Context::blas_workspace() {
  const int bytes = (gpu_.compute_capability >= 90 ? 32 : 4) << 20;
  if (!blas_workspace_) blas_workspace_ = allocate<std::byte>(bytes);
  return {blas_workspace_->get(), *blas_workspace_ ? static_cast<std::size_t>(bytes) : 0};
}

void* Context::allocate_bytes(std::size_t bytes, bool is_managed) {
  if (bytes == 0) return nullptr;
  if (missing_bytes_ == 0) {
    void* memory = nullptr;
    const cudaError_t status =
        is_managed ? cudaMallocManaged(&memory, bytes, cudaMemAttachGlobal) : cudaMalloc(&memory, bytes);
    if (status != cudaErrorMemoryAllocation) {
      check(status, "allocating memory");
      held_bytes_ += bytes;
      return memory;
    }
    cudaGetLastError();
  }
  missing_bytes_ += bytes;
  return nullptr;
}

void* Context::allocate_pinned_bytes(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMallocHost(&memory, bytes), fmt::format("pinning {:.1f} MiB of host memory", mebibytes(bytes)));
  return memory;
}

cudaStream_t Context::stream() const {
  if (missing_bytes_ == 0) return borrowed_.value_or(stream_.get());
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for the free memory");
  throw DeviceMemoryError(fmt::format(
      "this job needs at least {:.1f} MiB of GPU memory, and {} has {:.1f} MiB free of {:.1f} MiB; use "
      "a smaller batch or network, --precision fp16, or --device cpu",
      mebibytes(held_bytes_ + missing_bytes_), gpu_.name, mebibytes(free + held_bytes_), mebibytes(total)));
}

void Context::wait() const { check(cudaStreamSynchronize(stream()), "running on the GPU"); }

void Context::copy(void* target, const void* source, std::size_t bytes, cudaMemcpyKind kind) const {
  check(cudaMemcpyAsync(target, source, bytes, kind, stream()), "copying between the host and the GPU");
}

}  // namespace hingefit::cuda
