#pragma once

// Wide loads and stores between any working type and float registers, and sums across threads.

#include "hingefit/choices.hpp"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/step.hpp"
#include "kernels/math/losses.hpp"

namespace hingefit::cuda {

/// The values of type T in 16 bytes.
template <class T>
inline constexpr int vector_size = 16 / sizeof(T);

/// N consecutive values as they lie in memory.
template <class T, int N = vector_size<T>>
struct alignas(N * sizeof(T) < 16 ? N * sizeof(T) : 16) Vector {
  static constexpr bool is_float = is_fp32<T>;
  std::conditional_t<is_float, float, uint32_t> words[is_float ? N : N / 2];
};

template <int N>
struct Floats {
  float at[N];
  __device__ float& operator[](int i) { return at[i]; }
  __device__ float operator[](int i) const { return at[i]; }
};

template <int N, class T>
__device__ __forceinline__ Vector<T, N> fetch(const T* source) {
  return *reinterpret_cast<const Vector<T, N>*>(source);
}

template <class T, int N>
__device__ __forceinline__ Floats<N> widen(const Vector<T, N>& vector) {
  Floats<N> values;
#pragma unroll
  for (int i = 0; i < N; i += 2) {
    if constexpr (Vector<T, N>::is_float) {
      values[i] = vector.words[i];
      values[i + 1] = vector.words[i + 1];
    } else {
      const float2 pair = unpack<T>(vector.words[i / 2]);
      values[i] = pair.x;
      values[i + 1] = pair.y;
    }
  }
  return values;
}

template <int N, class T>
__device__ __forceinline__ Floats<N> load(const T* source) {
  return widen(fetch<N>(source));
}

template <int N, class T>
__device__ __forceinline__ void store(T* target, const Floats<N>& values) {
  Vector<T, N> vector;
#pragma unroll
  for (int i = 0; i < N; i += 2) {
    if constexpr (Vector<T, N>::is_float) {
      vector.words[i] = values[i];
      vector.words[i + 1] = values[i + 1];
    } else {
      vector.words[i / 2] = pack<T>(values[i], values[i + 1]);
    }
  }
  *reinterpret_cast<Vector<T, N>*>(target) = vector;
}

template <class T>
__device__ __forceinline__ void store_one(T* target, float value) {
  if constexpr (is_fp32<T>) {
    *target = T{value};
  } else {
    *reinterpret_cast<uint16_t*>(target) = static_cast<uint16_t>(pack<T>(value, 0));
  }
}

template <int N>
__device__ __forceinline__ void operator+=(Floats<N>& sum, const Floats<N>& values) {
#pragma unroll
  for (int i = 0; i < N; ++i) sum[i] += values[i];
}

/// Calls use(read(i), i) for i from `first` to `end` in steps, with `AtOnce` reads in flight: the compiler's
/// own unrolling would wait for each in turn. The last round also uses zeros, for each i past the end.
template <int AtOnce, class Read, class Use>
__device__ __forceinline__ void read_and_use(int first, int end, int step, Read read, Use use) {
#pragma unroll 1
  for (; first < end; first += AtOnce * step) {
    decltype(read(0)) values[AtOnce]{};
#pragma unroll
    for (int i = 0; i < AtOnce; ++i) {
      if (first + (i * step) < end) values[i] = read(first + (i * step));
    }
#pragma unroll
    for (int i = 0; i < AtOnce; ++i) use(values[i], first + (i * step));
  }
}

/// The sum over each aligned group of `lanes` lanes, a power of two, in all of them.
template <class T>
__device__ __forceinline__ T sum_over_lanes(T value, int lanes = warp_size) {
  for (int mask = 1; mask < lanes; mask *= 2) value += shuffle_xor(value, mask);
  return value;
}

/// For each aligned group of `lanes` lanes, which share out logit(0) to logit(classes - 1).
template <class Logit>
__device__ __forceinline__ math::Softmax<float> shared_softmax(int classes, int lane, int lanes,
                                                               Logit logit) {
  return math::Softmax<float>::of(
      [&](auto visit) {
        for (int i = lane; i < classes; i += lanes) visit(logit(i));
      },
      [&](float value, auto combine) {
        for (int mask = 1; mask < lanes; mask *= 2) value = combine(value, shuffle_xor(value, mask));
        return value;
      });
}

/// The sum over the block, in a fixed order, for thread 0. Uses one T of shared memory per warp.
template <class T>
__device__ __forceinline__ T sum_over_block(T value) {
  T* of_warp = dynamic_shared<T>();
  value = sum_over_lanes(value);
  if (threadIdx.x % warp_size == 0) of_warp[threadIdx.x / warp_size] = value;
  sync_block();
  if (threadIdx.x == 0) {
    for (unsigned warp = 1; warp < blockDim.x / warp_size; ++warp) value += of_warp[warp];
  }
  return value;
}

/// With the block as rows of `lanes` threads, a power of two: the sum down each column, in a fixed order,
/// for the threads of the first row. Uses N floats of shared memory per thread, and frees them again.
template <int N>
__device__ __forceinline__ Floats<N> sum_down_columns(Floats<N> values, int lanes) {
  const int thread = static_cast<int>(threadIdx.x);
  const int threads = static_cast<int>(blockDim.x);
  if (lanes == threads) return values;
  for (int mask = lanes; mask < warp_size; mask *= 2) {
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] += shuffle_xor(values[i], mask);
  }
  auto* of_thread = dynamic_shared<float>();
  store(of_thread + (thread * N), values);
  sync_block();
  if (thread < lanes) {
    const int step = max(lanes, int{warp_size});
    for (int other = thread + step; other < threads; other += step)
      values += load<N>(of_thread + (other * N));
  }
  sync_block();
  return values;
}

/// Calls `use` with a value of the type in which `precision` is stored.
template <class Use>
decltype(auto) with_working_type(Precision precision, Use use) {
  if (precision == Precision::fp16) return use(__half{});
  if (precision == Precision::bf16) return use(__nv_bfloat16{});
  return use(float{});
}

/// The same, for a kernel that may split its floats.
template <class Use>
decltype(auto) with_working_type(Precision precision, bool splits, Use use) {
  return splits ? use(SplitFloat{}) : with_working_type(precision, use);
}

}  // namespace hingefit::cuda
