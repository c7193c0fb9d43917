#pragma once

// The input encodings, with a thread for each row. The grid's y is the part, so that a table is used while it
// is in the L2 cache.

#include "kernels/cuda/encoder.hpp"
#include "kernels/cuda/flat.cuh"
#include "kernels/math/encodings.hpp"

namespace hingefit::cuda {

using math::EncoderPass;

/// The reading half of the Store of kernels/math/encodings.hpp. A warp's rows are of one member, and a thread
/// past the last row reads zeros.
struct RowReader {
  using Number = float;
  const EncoderView& encoder;
  const EncoderRows& rows;
  int member;
  int row;
  bool is_present;
  const float* parameters = nullptr;
  const float* constants = nullptr;

  __host__ __device__ static int64_t padded(int count) {
    return (count + warp_size - 1) / warp_size * warp_size;
  }

  __device__ RowReader(const EncoderView& all, const EncoderRows& given)
      : encoder(all),
        rows(given),
        member(static_cast<int>(FlatKernel::thread() / padded(rows.count))),
        row(static_cast<int>(FlatKernel::thread() - (member * padded(rows.count)))),
        is_present(member < encoder.members &&
                   row < (rows.step != nullptr ? rows.step->positions.count : rows.count)) {}

  __device__ int64_t offset_of(const math::EncoderPart& part) const {
    return (member * encoder.member_stride) + part.offset;
  }
  __device__ const math::EncoderPart& turn_to(unsigned index) {
    const math::EncoderPart& part = encoder.parts[index];
    parameters = encoder.parameters + offset_of(part);
    constants = encoder.constants + part.first_constant;
    return part;
  }

  __device__ float read(const Matrices& values, int column) const {
    return is_present ? values.row<float>(member, row)[column] : 0;
  }
  __device__ float input(int i) const { return read(rows.inputs, i); }
  __device__ float input_tangent(int i) const { return read(rows.input_tangents, i); }
  __device__ float feature_grad(int k) const { return read(rows.features, k); }
  __device__ float feature_tangent_grad(int k) const { return read(rows.feature_tangents, k); }
  __device__ float constant(int i) const { return __ldg(constants + i); }
  __device__ float parameter(uint32_t i) const { return __ldg(parameters + i); }
  __device__ float entry(uint32_t first, int k) const { return parameter(first + k); }
};

struct EncoderKernel : FlatKernel {
  EncoderView encoder;
  EncoderRows rows;
};

template <class T, bool HasTangents>
struct Encode : EncoderKernel {
  struct Store : RowReader {
    __device__ void set_feature(int k, float value) const {
      store_one(rows.features.row<T>(member, row) + k, value);
    }
    __device__ void set_feature_tangent(int k, float value) const {
      rows.feature_tangents.row<float>(member, row)[k] = value;
    }
  };

  __device__ void operator()() const {
    Store store{{encoder, rows}};
    if (store.is_present)
      math::pass_through<EncoderPass::features, HasTangents>(store.turn_to(blockIdx.y), store);
  }
};

/// A thread takes its row through every part, so it needs no atomics.
template <bool HasTangents>
struct EncoderInputGrads : EncoderKernel {
  float* input_grads;  ///< Packed rows.
  int inputs;

  struct Store : RowReader {
    float* grads;
    float gain;
    __device__ void add_input_grad(int i, float grad) const { grads[i] += gain * grad; }
  };

  __device__ void operator()() const {
    Store store{{encoder, rows},
                input_grads + (thread() * inputs),
                rows.scale != nullptr ? rows.scale->inverse() : 1};
    if (!store.is_present) return;
    for (int i = 0; i < inputs; ++i) store.grads[i] = 0;
    for (int part = 0; part < encoder.part_count; ++part)
      math::pass_through<EncoderPass::input_grads, HasTangents>(store.turn_to(part), store);
  }
};

/// Goes through the parameters' gradients twice: first for the largest term, and then to add them up.
template <bool HasTangents>
struct ScatterGradients : EncoderKernel {
  FixedPointSums fixed;
  bool adds;

  struct Store : RowReader {
    unsigned long long* sums = nullptr;  ///< Null the first time.
    float scale = 0;
    float unit_gain = 0;
    uint32_t peak = 0;

    __device__ void add(uint32_t i, float grad) {
      if (sums == nullptr) {
        peak = max(peak, __float_as_uint(fabsf(grad)));
      } else if (grad != 0) {
        atomicAdd(sums + i, static_cast<unsigned long long>(llrintf(grad * scale * unit_gain)));
      }
    }
    __device__ void add_entry_grads(uint32_t first, int k, auto... grads) { (add(first + k++, grads), ...); }
    /// Every lane has the same parameter here.
    __device__ void add_grad(int i, float grad) {
      for (int mask = 1; mask < warp_size; mask *= 2) grad += shuffle_xor(grad, mask);
      if (threadIdx.x % warp_size == 0) add(i, grad);
    }
  };

  __device__ void operator()() const {
    Store store{{encoder, rows}};
    if (store.member >= encoder.members) return;
    const math::EncoderPart& part = store.turn_to(blockIdx.y);
    if (part.count == 0) return;
    uint32_t* peak = fixed.peaks + (int64_t{store.member} * encoder.part_count) + blockIdx.y;
    if (adds) {
      store.sums = fixed.sums + store.offset_of(part);
      store.scale = GradScale::for_bits(*peak).factor();
      store.unit_gain = fixed.unit_gain;
    }
    math::pass_through<EncoderPass::parameter_grads, HasTangents>(part, store);
    if (adds) return;
    for (int mask = 1; mask < warp_size; mask *= 2)
      store.peak = max(store.peak, shuffle_xor(store.peak, mask));
    if (threadIdx.x % warp_size == 0) atomicMax(peak, store.peak);
  }
};

/// Calls use(member, its place among all the parameters) for this thread's parameter of the block's part.
template <class Use>
__device__ __forceinline__ void with_own_entry(const EncoderView& encoder, Use use) {
  const math::EncoderPart& part = encoder.parts[blockIdx.y];
  if (FlatKernel::thread() >= int64_t{part.count} * encoder.members) return;
  const auto thread = static_cast<int>(FlatKernel::thread());
  const int member = thread / part.count;
  use(member, (member * encoder.member_stride) + part.offset + (thread - (member * part.count)));
}

/// Turns the sums into floats, and clears them.
struct TakeGradients : EncoderKernel {
  FixedPointSums fixed;
  float* gradients;
  bool adds;

  __device__ void operator()() const {
    with_own_entry(encoder, [&](int member, int64_t i) {
      const uint32_t peak = fixed.peaks[(int64_t{member} * encoder.part_count) + blockIdx.y];
      const auto sum = static_cast<long long>(fixed.sums[i]);
      if (sum != 0) fixed.sums[i] = 0;
      float gradient = static_cast<float>(sum) / fixed.unit_gain * GradScale::for_bits(peak).inverse();
      // An integer cannot hold what is not finite.
      if (peak >= __float_as_uint(INFINITY)) gradient = NAN;
      if (rows.scale != nullptr) gradient *= rows.scale->inverse();
      if (!adds || gradient != 0) gradients[i] = (adds ? gradients[i] : 0) + gradient;
    });
  }
};

struct UpdateEncoder : FlatKernel, EncoderUpdate {
  EncoderView encoder;

  __device__ void operator()() const {
    with_own_entry(encoder, [&](int member, int64_t i) {
      if (gradients[i] == 0) return;
      const math::Update<float> rule(optimizer, members[member].learning_rate, step->scalars,
                                     rates[blockIdx.y]);
      rule.apply(gradients[i] * inverse_grad_scale * static_cast<float>(step->term_share),
                 encoder.parameters[i], means[i], squares[i]);
    });
  }
};

/// The same step, for rows that have been gathered.
struct RestartStep : FlatKernel {
  const Step* step;
  Step* restarted;

  __device__ void operator()() const {
    if (thread() > 0) return;
    *restarted = *step;
    restarted->positions.first = 0;
  }
};

}  // namespace hingefit::cuda
