#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <string_view>
#include <type_traits>

#include "engine/cuda/card.hpp"

struct CUctx_st;

namespace hingefit::cuda {

/// Throws DeviceError, naming what was being done, unless the call succeeded.
void check(cudaError_t status, std::string_view doing);

/// Makes a card the thread's current one for a scope, and then puts back the driver's context that was
/// current. Setting the earlier card again would start a context on it, even if nobody was using it.
class CurrentCard {
 public:
  /// Throws DeviceError.
  explicit CurrentCard(int index);
  /// For releasing things, which must go on whatever has failed.
  CurrentCard(int index, std::nothrow_t /*tag*/);
  CurrentCard(const CurrentCard&) = delete;
  CurrentCard& operator=(const CurrentCard&) = delete;
  ~CurrentCard();

  static int index();

 private:
  CUctx_st* previous_ = nullptr;
  bool has_changed_ = false;
  cudaError_t status_;
};

/// Releases on the card that was current when it was made, since any call starts a context on the current
/// one.
template <auto release>
struct Releaser {
  int card_index = CurrentCard::index();

  void operator()(auto* handle) const {
    const CurrentCard current(card_index, std::nothrow);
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

/// One engine's card, stream and memory. The card must be current while it is used.
class Context {
 public:
  explicit Context(int card_index);

  [[nodiscard]] int card_index() const { return card_index_; }
  [[nodiscard]] const Card& card() const { return card_; }

  /// Uninitialised memory. If the card has too little, the result is null and the next use of the stream
  /// throws DeviceMemoryError: allocate everything first, and the message gives the job's whole need.
  template <class T>
  [[nodiscard]] DeviceBuffer<T> allocate(std::int64_t count) {
    return DeviceBuffer<T>(static_cast<T*>(allocate_bytes(count * sizeof(T))));
  }
  template <class T>
  [[nodiscard]] static PinnedBuffer<T> allocate_pinned(std::int64_t count) {
    return PinnedBuffer<T>(static_cast<T*>(allocate_pinned_bytes(count * sizeof(T))));
  }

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
  void* allocate_bytes(std::size_t bytes);
  static void* allocate_pinned_bytes(std::size_t bytes);
  void copy(void* target, const void* source, std::size_t bytes, cudaMemcpyKind kind) const;

  int card_index_;
  Card card_;
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  std::size_t held_bytes_ = 0;
  std::size_t missing_bytes_ = 0;
};

}  // namespace hingefit::cuda
