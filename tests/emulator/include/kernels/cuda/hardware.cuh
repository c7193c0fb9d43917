#pragma once

// Stands in for the product's header of the same name, which documents each function.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "tests/emulator/emulator.hpp"
#include "tests/emulator/threads.hpp"

// A host compiler would give every thread its own copy of a static shared array.
#undef __shared__
#define __shared__ static_assert(false, "use dynamic_shared<T>()");

// Forced inlining multiplies the time that the sanitizers take to compile.
#undef __forceinline__
#define __forceinline__ inline

#define HINGEFIT_THRUST_ON(stream) (::hingefit::emulator::DeviceAccess(stream), thrust::device)

namespace hingefit::cuda {

inline constexpr bool is_short_of_registers = false;

using emulator::Site;
using std::max;
using std::min;

inline uint32_t __float_as_uint(float x) { return std::bit_cast<uint32_t>(x); }
inline float __uint_as_float(uint32_t x) { return std::bit_cast<float>(x); }
template <class T>
T __ldg(const T* pointer) {
  return *pointer;
}

inline void atomicAdd(unsigned long long* sum, unsigned long long term) {
  std::atomic_ref(*sum).fetch_add(term, std::memory_order_relaxed);
}
inline void atomicMax(uint32_t* largest, uint32_t value) {
  const std::atomic_ref shared(*largest);
  uint32_t known = shared.load(std::memory_order_relaxed);
  while (known < value && !shared.compare_exchange_weak(known, value, std::memory_order_relaxed)) {
  }
}

using emulator::follow_previous_kernel;

template <class Kernel>
const void* kernel_entry() {
  static const emulator::KernelEntry entry{
      .run = [](const void* arguments) { (*static_cast<const Kernel*>(arguments))(); },
      .argument_bytes = sizeof(Kernel),
      .max_threads = Kernel::max_threads,
      .min_blocks = Kernel::min_blocks,
      .starts_early = requires { Kernel::starts_early; },
      .name = Site::current().function_name()};
  return &entry;
}

template <class T>
T* dynamic_shared() {
  return static_cast<T*>(emulator::shared_memory());
}

inline int not_hoisted(int value) { return value; }

inline void sync_block(Site site = Site::current()) {
  emulator::barrier(0, static_cast<int>(blockDim.x), site);
}
inline void sync_warp(Site site = Site::current()) { emulator::sync_warp(site); }
inline void sync_barrier(int id, int threads, Site site = Site::current()) {
  emulator::barrier(id, threads, site);
}

template <class T>
T shuffle(T value, int source_lane, Site site = Site::current()) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8);
  emulator::Registers& in = emulator::operands();
  std::memcpy(in.data(), &value, sizeof value);
  in[2] = source_lane;
  std::memcpy(&value, emulator::execute(emulator::shuffle, site).data(), sizeof value);
  return value;
}
template <class T>
T shuffle_xor(T value, int lane_mask, Site site = Site::current()) {
  return shuffle(value, static_cast<int>(threadIdx.x % emulator::lanes) ^ lane_mask, site);
}

inline uint32_t warp_max(uint32_t value, Site site = Site::current()) {
  emulator::operands()[0] = value;
  return emulator::execute(emulator::warp_max, site)[0];
}

template <class T>
inline constexpr auto format_of = std::is_same_v<T, __half> ? emulator::Format::fp16 : emulator::Format::bf16;

template <class T>
uint32_t pack(float low, float high) {
  return emulator::pack(format_of<T>, low, high);
}
template <class T>
uint32_t pack_relu(float low, float high) {
  return pack<T>(low <= 0 ? 0 : low, high <= 0 ? 0 : high);
}
template <class T>
float2 unpack(uint32_t pair) {
  return {emulator::widen(format_of<T>, pair & 0xffffU), emulator::widen(format_of<T>, pair >> 16)};
}

template <class T>
uint32_t where_positive(uint32_t gates, uint32_t pair) {
  const float2 values = unpack<T>(gates);
  return pair & ((values.x > 0 ? 0xffffU : 0) | (values.y > 0 ? 0xffff0000U : 0));
}

// Out of line, with register traffic hidden from the sanitizers: unrolled kernels then build and run faster.
#define HINGEFIT_INSTRUCTION [[gnu::noinline, gnu::no_sanitize("address", "thread", "undefined")]]

HINGEFIT_INSTRUCTION inline void run_mma(emulator::Instruction instruction, float (&d)[4],
                                         const uint32_t (&a)[4], uint32_t b0, uint32_t b1, Site site) {
  auto* in = reinterpret_cast<uint32_t*>(&emulator::operands());
  __builtin_memcpy(in, a, sizeof a);
  in[4] = b0;
  in[5] = b1;
  __builtin_memcpy(in + 6, d, sizeof d);
  __builtin_memcpy(d, &emulator::execute(instruction, site), sizeof d);
}
template <class T>
void mma(float (&d)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1, Site site = Site::current()) {
  run_mma(std::is_same_v<T, __half> ? emulator::mma_fp16 : emulator::mma_bf16, d, a, b0, b1, site);
}
inline void mma_tf32(float (&d)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1,
                     Site site = Site::current()) {
  run_mma(emulator::mma_tf32, d, a, b0, b1, site);
}

// Each lane reads its row before the warp meets, so a missing sync_warp() shows in some order.
[[gnu::noinline]] inline void load_rows(uint32_t (&out)[4], const void* row,
                                        emulator::Instruction instruction, Site site) {
  emulator::require_shared(row, 16, site);
  const uint4 bytes = *static_cast<const uint4*>(row);
  std::memcpy(&emulator::operands(), &bytes, sizeof bytes);
  std::memcpy(out, &emulator::execute(instruction, site), sizeof out);
}
inline void load_matrices(uint32_t (&out)[4], const void* row, Site site = Site::current()) {
  load_rows(out, row, emulator::load_matrices, site);
}
inline void load_matrices_transposed(uint32_t (&out)[4], const void* row, Site site = Site::current()) {
  load_rows(out, row, emulator::load_matrices_transposed, site);
}

inline bool can_store_matrices() { return emulator::settings().compute_capability >= 90; }

// Each lane writes its row after the warp meets, so here too a missing sync_warp() shows.
[[gnu::noinline]] inline void store_matrices(void* row, const uint32_t (&in)[4],
                                             Site site = Site::current()) {
  emulator::require_shared(row, 16, site);
  std::memcpy(&emulator::operands(), in, sizeof in);
  uint4 bytes;
  std::memcpy(&bytes, &emulator::execute(emulator::store_matrices, site), sizeof bytes);
  *static_cast<uint4*>(row) = bytes;
  emulator::note_unpublished(row);
}

template <int Bytes = 16>
void copy_async(void* shared, const void* global, bool valid = true, Site site = Site::current()) {
  static_assert(Bytes == 4 || Bytes == 8 || Bytes == 16);
  emulator::copy_async(shared, global, Bytes, valid, site);
}
inline void copy_line_async(void* shared, const void* global, bool valid = true,
                            Site site = Site::current()) {
  copy_async<16>(shared, global, valid, site);
}
using emulator::commit_copies;
template <int Pending = 0>
void wait_for_copies() {
  emulator::wait_for_copies(Pending);
}

using emulator::cos_approx;
using emulator::exp2_approx;
using emulator::log2_approx;
using emulator::reciprocal_approx;
using emulator::sin_approx;
using emulator::sqrt_approx;
using emulator::tanh_approx;

}  // namespace hingefit::cuda
