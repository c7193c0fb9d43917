#pragma once

// The arguments of the kernels in encoder.cuh.

#include "kernels/cuda/grad_scale.hpp"
#include "kernels/cuda/step.hpp"
#include "kernels/math/encodings/part.hpp"

namespace hingefit::cuda {

/// The encoders of a group of networks. Their parameters are [member][parameter].
struct EncoderView {
  const math::EncoderPart* parts;
  int part_count;
  int largest_part;  ///< Of their counts.
  const float* constants;
  int members;
  std::int64_t member_stride;
  float* parameters;
};

/// Rows on their way through. All but the results of Encode are floats.
struct EncoderRows {
  int count;                   ///< For each member.
  const Step* step = nullptr;  ///< If set, only as many are there as it says.
  Matrices inputs{};
  Matrices features{};               ///< On the way back, their gradients.
  Matrices input_tangents{};         ///< Null in a pass of the first order.
  Matrices feature_tangents{};       ///< On the way back, their gradients.
  const GradScale* scale = nullptr;  ///< If set, the gradients have been scaled by it.
};

/// Integers add up to the same bits in any order. Each part's unit suits its largest term.
struct FixedPointSums {
  unsigned long long* sums;  ///< Laid out as the parameters, in two's complement.
  std::uint32_t* peaks;      ///< [member][part]: the bits of the largest term's magnitude.
  float unit_gain;           ///< From a term that its GradScale has brought under 8.
};

struct EncoderUpdate {
  const float* gradients;
  float* means;
  float* squares;
  math::OptimizerSettings optimizer;
  const math::TensorRates* rates;  ///< For each part.
  const math::Member* members;
  const Step* step;
  float inverse_grad_scale;
};

}  // namespace hingefit::cuda
