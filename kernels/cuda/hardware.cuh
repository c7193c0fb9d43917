#pragma once

// Everything that only nvcc understands: inline PTX, kernel entry points, shared memory and the Thrust
// policy. The emulator in tests/emulator replaces this header and hopper.cuh alone, so a wrapper added here
// needs a twin there and a case in tests/cuda/probe.cu.
//
// Warp-wide wrappers need all 32 lanes. Where a GPU lacks an instruction its wrapper traps; the planner
// never sends such a kernel there.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <type_traits>

// A macro, so that only the files that use Thrust pay for its headers.
#define HINGEFIT_THRUST_ON(stream) thrust::cuda::par.on(stream)

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#define HINGEFIT_SM80_ASM(...) __trap()
#else
#define HINGEFIT_SM80_ASM(...) asm volatile(__VA_ARGS__)
#endif

namespace hingefit::cuda {

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
inline constexpr bool is_before_ampere = true;
#else
inline constexpr bool is_before_ampere = false;
#endif

// Blackwell's code needs a few more registers, so some kernels keep less in them there.
#if __CUDA_ARCH__ >= 1000
inline constexpr bool is_short_of_registers = true;
#else
inline constexpr bool is_short_of_registers = false;
#endif

// From sm_90 a kernel starts before the one ahead of it has ended. This waits for that one's results, and
// then lets the next start. So until the call, what all earlier kernels wrote may already be read.
__device__ __forceinline__ void follow_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// A kernel is a struct: its fields are the arguments, and `operator()() const` is one thread's work.
// `max_threads` and `min_blocks` are its launch bounds. If it declares `starts_early`, each of its threads
// must call follow_previous_kernel() itself. One that declares `needs_ampere` is not compiled for sm_75.
template <class Kernel>
__global__ void __launch_bounds__(Kernel::max_threads, Kernel::min_blocks)
    run_kernel(const __grid_constant__ Kernel kernel) {
  if constexpr (!requires { Kernel::starts_early; }) follow_previous_kernel();
  if constexpr (is_before_ampere && requires { Kernel::needs_ampere; }) {
    __trap();
  } else {
    kernel();
  }
}

template <class Kernel>
const void* kernel_entry() {
  return reinterpret_cast<const void*>(&run_kernel<Kernel>);
}

// The block's shared memory, aligned to 1,024 bytes. Kernels declare no static shared arrays.
template <class T>
__device__ __forceinline__ T* dynamic_shared() {
  extern __shared__ __align__(1024) unsigned char shared_bytes[];
  return reinterpret_cast<T*>(shared_bytes);
}

__device__ __forceinline__ uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Stops the compiler from working out what follows from `value` ahead of a loop, and keeping it in registers.
__device__ __forceinline__ int not_hoisted(int value) {
  asm volatile("" : "+r"(value));
  return value;
}

__device__ __forceinline__ void sync_block() { __syncthreads(); }
__device__ __forceinline__ void sync_warp() { __syncwarp(); }

// Named barriers 1 to 15 open once `threads` threads, in whole warps, have arrived.
__device__ __forceinline__ void sync_barrier(int id, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

template <class T>
__device__ __forceinline__ T shuffle(T value, int source_lane) {
  return __shfl_sync(0xffffffffU, value, source_lane);
}
template <class T>
__device__ __forceinline__ T shuffle_xor(T value, int lane_mask) {
  return __shfl_xor_sync(0xffffffffU, value, lane_mask);
}

// The largest of the warp's values, in every lane. From sm_80.
__device__ __forceinline__ uint32_t warp_max(uint32_t value) {
  HINGEFIT_SM80_ASM("redux.sync.max.u32 %0, %0, 0xffffffff;" : "+r"(value));
  return value;
}

// Two floats rounded to a pair of T (__half or __nv_bfloat16), `low` at the lower address.
template <class T>
__device__ __forceinline__ uint32_t pack(float low, float high) {
  if constexpr (std::is_same_v<T, __half>) {
    const __half2_raw pair = __floats2half2_rn(low, high);
    return pair.x | (uint32_t{pair.y} << 16);
  } else {
    const __nv_bfloat162_raw pair = __floats2bfloat162_rn(low, high);
    return pair.x | (uint32_t{pair.y} << 16);
  }
}

// pack(max(low, 0), max(high, 0)) in one instruction; NaN stays NaN. From sm_80.
template <class T>
__device__ __forceinline__ uint32_t pack_relu(float low, float high) {
  uint32_t pair = 0;
  if constexpr (std::is_same_v<T, __half>) {
    HINGEFIT_SM80_ASM("cvt.rn.relu.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    HINGEFIT_SM80_ASM("cvt.rn.relu.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

// The halves of `pair` whose counterparts in `gates` are above zero, and zeros for the others.
template <class T>
__device__ __forceinline__ uint32_t where_positive(uint32_t gates, uint32_t pair) {
  using Pair = std::conditional_t<std::is_same_v<T, __half>, __half2, __nv_bfloat162>;
  const uint32_t zeros = 0;
  return pair & __hgt2_mask(reinterpret_cast<const Pair&>(gates), reinterpret_cast<const Pair&>(zeros));
}

template <class T>
__device__ __forceinline__ float2 unpack(uint32_t pair) {
  if constexpr (std::is_same_v<T, __half>) {
    return __half22float2(reinterpret_cast<const __half2&>(pair));
  } else {
    return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000U)};
  }
}

// d (16 x 8) += a (16 x 16) b (16 x 8), from sm_80. With g = lane / 4 and t = 2 (lane % 4), a lane holds
//   a[0] = A(g, t..t+1)   a[1] = A(g+8, t..t+1)   a[2] = A(g, t+8..t+9)   a[3] = A(g+8, t+8..t+9)
//   b0 = B(t..t+1, g)     b1 = B(t+8..t+9, g)     d[0..1] = D(g, t..t+1)  d[2..3] = D(g+8, t..t+1)
template <class T>
__device__ __forceinline__ void mma(float (&d)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
#define HINGEFIT_MMA(type)                                                                           \
  HINGEFIT_SM80_ASM("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                           \
                    ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" : "+f"(d[0]),       \
                    "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), \
                    "r"(b0), "r"(b1))
  if constexpr (std::is_same_v<T, __half>) {
    HINGEFIT_MMA("f16");
  } else {
    static_assert(std::is_same_v<T, __nv_bfloat16>);
    HINGEFIT_MMA("bf16");
  }
#undef HINGEFIT_MMA
}

// The same for a (16 x 8) and b (8 x 8) in TF32, which is a float's upper 19 bits. With c = lane % 4,
//   a[0] = A(g, c)   a[1] = A(g+8, c)   a[2] = A(g, c+4)   a[3] = A(g+8, c+4)   b0 = B(c, g)   b1 = B(c+4, g)
__device__ __forceinline__ void mma_tf32(float (&d)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  HINGEFIT_SM80_ASM(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};" : "+f"(d[0]),
      "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// Loads four 8 x 8 matrices of 16-bit values from shared memory. Lane 8 i + r points at the 16 aligned bytes
// of row r of matrix i, and out[i] becomes M_i(g, t..t+1), or M_i(t..t+1, g) when transposed.
__device__ __forceinline__ void load_matrices(uint32_t (&out)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
               : "r"(shared_address(row))
               : "memory");
}
__device__ __forceinline__ void load_matrices_transposed(uint32_t (&out)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
               : "r"(shared_address(row))
               : "memory");
}

// The reverse of load_matrices(), on a GPU that has it: from sm_90.
__device__ __forceinline__ bool can_store_matrices() {
#if __CUDA_ARCH__ >= 900
  return true;
#else
  return false;
#endif
}
__device__ __forceinline__ void store_matrices([[maybe_unused]] void* row,
                                               [[maybe_unused]] const uint32_t (&in)[4]) {
#if __CUDA_ARCH__ >= 900
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1,%2,%3,%4};" ::"r"(shared_address(row)),
               "r"(in[0]), "r"(in[1]), "r"(in[2]), "r"(in[3])
               : "memory");
#else
  __trap();
#endif
}

// Starts copying 4, 8 or 16 aligned bytes, or zeros when not `valid`. The issuing thread sees them after
// commit_copies() and wait_for_copies(), and other threads after a barrier that follows. From sm_80.
template <int Bytes = 16>
__device__ __forceinline__ void copy_async(void* shared, const void* global, bool valid = true) {
  static_assert(Bytes == 4 || Bytes == 8 || Bytes == 16);
  HINGEFIT_SM80_ASM("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared_address(shared)),
                    "l"(__cvta_generic_to_global(global)), "n"(Bytes), "r"(valid ? Bytes : 0) : "memory");
}
// The same for 16 bytes, past the L1 cache. It is slow unless a cache line's chunks land in one aligned run
// of 128 bytes.
__device__ __forceinline__ void copy_line_async(void* shared, const void* global, bool valid = true) {
  HINGEFIT_SM80_ASM("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(shared)),
                    "l"(__cvta_generic_to_global(global)), "r"(valid ? 16 : 0) : "memory");
}
__device__ __forceinline__ void commit_copies() { HINGEFIT_SM80_ASM("cp.async.commit_group;" :: : "memory"); }

// Waits until at most the newest `Pending` committed groups are unfinished.
template <int Pending = 0>
__device__ __forceinline__ void wait_for_copies() {
  HINGEFIT_SM80_ASM("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

// One special-function operation each. Relative errors: 2^-11 for tanh, and at most 2^-22 for the rest.
__device__ __forceinline__ float tanh_approx(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}
__device__ __forceinline__ float exp2_approx(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
__device__ __forceinline__ float reciprocal_approx(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
__device__ __forceinline__ float sqrt_approx(float x) {
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// These errors are absolute: 2^-22 for the logarithm near 1, and about 2^-20 within a few turns.
__device__ __forceinline__ float log2_approx(float x) {
  asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
__device__ __forceinline__ float sin_approx(float x) {
  asm("sin.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
__device__ __forceinline__ float cos_approx(float x) {
  asm("cos.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

}  // namespace hingefit::cuda
