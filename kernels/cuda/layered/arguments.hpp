#pragma once

// The arguments of the layered engine's kernels, which the .cuh files beside this one describe.

#include <cstdint>

#include "kernels/cuda/matrices.hpp"
#include "kernels/cuda/step.hpp"
#include "kernels/math/dropout.hpp"
#include "kernels/math/losses.hpp"

namespace hingefit::cuda::layered {

inline constexpr int block_threads = 256;
/// The most outputs that NarrowHead takes.
inline constexpr int narrow_outputs = 4;
/// The most that ThinBackward takes, and the columns of each of its threads.
inline constexpr int thin_outputs = 16;
inline constexpr int thin_columns = 4;

/// How a grid covers each member's matrix. A block is rows of `lanes` threads, and a thread keeps to one
/// column of 16-byte vectors, so its bias and its column sums stay in registers.
struct Sweep {
  int members = 1;        ///< The grid's x.
  int row_blocks = 1;     ///< The grid's y.
  int column_blocks = 1;  ///< The grid's z.
  int lanes = 1;
  int rows = 0;
  int vectors = 0;

  /// The same grid, and so as many partial sums, for fewer rows.
  [[nodiscard]] Sweep over(int fewer_rows) const {
    return {members, row_blocks, column_blocks, lanes, fewer_rows, vectors};
  }
};

/// Each member's current rows. Those past the batch's end are zeros with no weight.
struct BatchView {
  Matrices inputs;
  float* targets;  ///< [member][row][target_count]
  float* weights;  ///< [member][row]
  int target_count;
};

struct GatherArguments {
  Sweep sweep;
  Batch source;
  std::int64_t first;  ///< Where in those rows this piece starts.
  BatchView batch;
};

/// A layer's matmuls, still without their biases.
struct LayerSums {
  Matrices sums;
  Matrices biases;
};

struct ActivateArguments {
  Sweep sweep;
  Activation activation;
  LayerSums layer;
  Matrices outputs;
};

struct DropoutArguments {
  Sweep sweep;
  math::Dropout dropout;
  Batch source;
  std::int64_t first;  ///< As for Gather.
  int layer;
  Matrices values;
};

/// Where a layer's gradients and their column sums go.
struct GradOutput {
  Matrices grads;
  Partials bias_gradient;
  bool accumulate;  ///< Adds to the partial sums, for a batch's later pieces.
};

struct BackwardArguments {
  Sweep sweep;
  Activation activation;
  LayerSums layer;
  GradOutput out;
};

struct ThinArguments : BackwardArguments {
  Matrices errors;   ///< The output layer's gradients.
  Matrices weights;  ///< Its weights, in fp32.
  Partials weight_gradient;
};

struct Objective {
  math::LossSettings loss;
  int outputs;
  BatchView batch;
  float grad_scale;
  Partials loss_sum;
};

struct LossArguments {
  Sweep sweep;
  LayerSums layer;  ///< In fp32.
  Objective objective;
  math::Softmax<float>* softmaxes;  ///< [member][row], for cross-entropy.
  GradOutput out;                   ///< With no gradients, only the loss is wanted.
};

struct HeadArguments {
  Sweep sweep;
  Activation activation;
  LayerSums hidden;
  Matrices weights;  ///< The output layer's, in fp32.
  Matrices biases;
  Objective objective;
  Partials weight_gradient;
  Partials bias_gradient;
  GradOutput out;  ///< The hidden layer's.
};

/// One layer's values, with their tangents as further rows from `sweep.rows` on. All are in fp32.
struct TangentArguments {
  Sweep sweep;
  bool is_output;
  Activation activation;
  OutputActivation output_activation;
  LayerSums layer;
  Matrices outputs;  ///< For the way forward.
  GradOutput out;    ///< For the way back.
};

struct OutputArguments {
  int rows;
  int width;
  LayerSums layer;  ///< In fp32.
  float* outputs;
};

}  // namespace hingefit::cuda::layered
