#pragma once

// The operations that every formula is written in, for float and double on the host and on the GPU.
// A SIMD or approximate number type supplies the same names in its own namespace, where
// argument-dependent lookup finds them.

#include <cmath>
#include <concepts>

#ifdef __CUDACC__
#define HINGEFIT_FORMULA __host__ __device__ __forceinline__
// For a template whose callback may be of the host alone, or of the GPU alone.
#define HINGEFIT_ANY_CALLER _Pragma("nv_exec_check_disable")
#else
#define HINGEFIT_ANY_CALLER
// Inlining lets a formula take on the instruction set of the loop that calls it.
#define HINGEFIT_FORMULA [[gnu::always_inline]] inline
#endif

#ifdef __CUDA_ARCH__
#define HINGEFIT_NO_UNROLL _Pragma("unroll 1")
#define HINGEFIT_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define HINGEFIT_NO_UNROLL
#define HINGEFIT_UNROLL
#else
#define HINGEFIT_NO_UNROLL
#define HINGEFIT_UNROLL _Pragma("GCC unroll 16")
#endif
#define HINGEFIT_INLINE __attribute__((always_inline))

namespace hingefit::math {

using std::abs;
using std::cos;
using std::exp;
using std::log;
using std::sqrt;
using std::tanh;

template <std::floating_point T>
HINGEFIT_FORMULA T select(bool condition, T if_true, T if_false) {
  return condition ? if_true : if_false;
}

template <std::floating_point T>
HINGEFIT_FORMULA bool equal(T a, T b) {
  return a == b;
}

template <std::floating_point T>
HINGEFIT_FORMULA T multiply_add(T a, T b, T c) {
  return (a * b) + c;
}

// One instruction on a GPU. On the host, fmin and fmax are library calls.
template <std::floating_point T>
HINGEFIT_FORMULA T minimum(T a, T b) {
#ifdef __CUDA_ARCH__
  return std::fmin(a, b);
#else
  return b < a ? b : a;
#endif
}

template <std::floating_point T>
HINGEFIT_FORMULA T maximum(T a, T b) {
#ifdef __CUDA_ARCH__
  return std::fmax(a, b);
#else
  return a < b ? b : a;
#endif
}

template <class T>
HINGEFIT_FORMULA T clamp(T x, T low, T high) {
  return minimum(maximum(x, low), high);
}

template <std::floating_point T>
HINGEFIT_FORMULA T logistic(T x) {
  return T(1) / (T(1) + exp(-x));
}

}  // namespace hingefit::math
