#pragma once

// Takes one tile of rows through a network of any depth and back, all within shared memory:
//
//   forward    H[l] = act(H[l-1] W[l]T + b[l])
//   loss       D[last] = the loss's derivative at the outputs
//   backward   dW[l] += D[l]T H[l-1],  then  D[l-1] = (D[l] W[l]) * act'(H[l-1]), in H[l-1]'s place

#include "kernels/cuda/fused/activate.cuh"
#include "kernels/cuda/fused/gradient.cuh"
#include "kernels/cuda/fused/outputs.cuh"
#include "kernels/cuda/fused/row_feed.cuh"
#include "kernels/cuda/fused/staging.cuh"

namespace hingefit::cuda::fused {

template <class T>
class TilePass {
 public:
  __device__ TilePass(const StagedNetwork& network, const Team& team, const RowFeed<T>& feed, RowTile tile)
      : network_(network), team_(team), feed_(feed), tile_(tile) {}

  /// Leaves each row's outputs with the lane that leads it.
  __device__ __forceinline__ void forward() {
#pragma unroll 1
    for (int index = 0; index < network_.matmuls; ++index) {
      const StagedLayer& layer = network_.layers[index];
      for_each_own_panel(layer, [&](const Panel& panel) {
        sum_inputs(index, panel);
        if (index + 1 == network_.depth) {
          store_lines(sums_, panel.blocks, team_, network_.outputs_at, outputs(), panel.row, panel.column);
          return;
        }
        const bool feeds_head = index + 1 == network_.matmuls;
        if (!feeds_head &&
            store_if_relu<Filter::relu>(sums_, panel.blocks, network_.activation, panel.of(values(index))))
          return;
        activate(sums_, panel.blocks, network_.activation, own_derivatives(layer, panel));
        if (feeds_head) apply_head(panel);
        if (!feeds_head || !head_stays()) sums_.store_to(panel.of(values(index)), panel.blocks);
      });
      sync_rows();
    }
    if (has_head() && leads()) add_shares();
  }

  /// Whether this warp leads a group of rows, a row to a lane.
  [[nodiscard]] __device__ bool leads() const { return team_.warp < tile_.groups(); }
  [[nodiscard]] __device__ int outputs() const { return last().biases.columns; }
  [[nodiscard]] __device__ float& output(int index) const {
    return team_.entry(network_.outputs_at, index, team_.thread());
  }

  /// Adds the rows' losses to the warp's sum, and replaces each output by the loss's derivative there.
  __device__ __forceinline__ void take_loss() {
    if (leads()) {
      const int row = team_.thread();
      const RowLoss own = take_row_loss(
          network_.loss, outputs(), feed_.weight(tile_, row), [&](int i) -> float& { return output(i); },
          [&](int i) { return feed_.target(tile_, i, row); });
      const float loss = sum_over_lanes(own.sum);
      if (lane_index() == 0) *copy_of(network_.loss_sums, team_.warp_of_block()) += loss;
      if constexpr (scales_grads<T>) scale_ = scale_over_warp(own.peak);
    }
  }

  /// Adds `gain` times the tile's gradient. Afterwards gradients(0) is still there.
  template <int Slots>
  __device__ __forceinline__ void backward(Gradient<T, Slots>& gradient, float gain) {
    agree_on_scale();
    if (has_head()) {
      for_each_own_panel(below_head(), [&](const Panel& panel) { store_head_grads(panel, gain); });
    } else if (leads()) {
      store_output_grads();
    }
#pragma unroll 1
    for (int index = network_.matmuls - 1;; --index) {
      team_.sync();
      gradient.add(network_.layers[index], grads(index), inputs(index), tile_.groups() * group_rows,
                   gain * inverse_scale());
      if (index == 0) break;
      team_.sync();
      pass_back(index);
    }
    gradient.end_tile();
  }

  [[nodiscard]] __device__ Matrix<T> grads(int index) const { return values(index); }
  /// Undoes the scaling of the gradients.
  [[nodiscard]] __device__ float inverse_scale() const { return scales_grads<T> ? scale_.inverse() : 1; }

 private:
  /// A warp's part of a layer's outputs.
  struct Panel {
    int number;
    int row;
    int column;
    int blocks;

    [[nodiscard]] __device__ Matrix<T> of(Matrix<T> matrix) const { return matrix.from(row, column); }
  };

  [[nodiscard]] __device__ const StagedLayer& last() const { return network_.layers[network_.depth - 1]; }
  [[nodiscard]] __device__ bool has_head() const { return network_.matmuls < network_.depth; }
  [[nodiscard]] __device__ const StagedLayer& below_head() const {
    return network_.layers[network_.matmuls - 1];
  }
  // A warp with only one panel below the head keeps its values in registers until they become gradients.
  [[nodiscard]] __device__ bool head_stays() const { return below_head().panels <= network_.column_groups; }
  [[nodiscard]] __device__ Matrix<T> values(int index) const {
    return team_.matrix<T>(network_.layers[index].values_at);
  }
  [[nodiscard]] __device__ Matrix<T> inputs(int index) const {
    return team_.matrix<T>(index == 0 ? tile_.stage_at : network_.layers[index - 1].values_at);
  }
  [[nodiscard]] __device__ auto own_derivatives(const StagedLayer& layer, const Panel& panel) const {
    return [&] { return of_lane(panel.of(team_.matrix<T>(layer.derivatives_at))); };
  }
  [[nodiscard]] __device__ static const float* own_columns(const Tensor& vector, const Panel& panel) {
    return in_shared<float>(vector.working_at) + panel.column + Lanes<T>::column();
  }
  [[nodiscard]] __device__ float scale() const { return scales_grads<T> ? scale_.factor() : 1; }

  template <class Use>
  __device__ __forceinline__ void for_each_own_panel(const StagedLayer& layer, Use use) const {
    const Divisor row_groups = team_.layout.row_groups;
    const int column_group = row_groups.quotient(team_.warp);
    const int group = team_.warp - (column_group * row_groups.value);
    if (group >= tile_.groups() || column_group >= network_.column_groups) return;
#pragma unroll 1
    for (int number = column_group; number < layer.panels; number += network_.column_groups) {
      const int block = number * layer.panel;
      use(Panel{number, group * group_rows, block * block_width,
                min(layer.panel, layer.output_blocks - block)});
    }
  }

  // Waits for the warps that share this one's rows.
  __device__ void sync_rows() const {
    if (network_.column_groups == 1) {
      sync_warp();
    } else {
      team_.sync();
    }
  }

  __device__ __forceinline__ void sum_inputs(int index, const Panel& panel) {
    const StagedLayer& layer = network_.layers[index];
    const float* biases = own_columns(layer.biases, panel);
    const auto bias = [&](Place place) { return load<2>(biases + place.column); };
    if (layer.input_blocks > 0) {
      multiply(sums_, panel.blocks, across(inputs(index).from(panel.row, 0)),
               across(weights_of<T>(layer).from(panel.column, 0)), layer.weights.columns, bias);
      return;
    }
    load_panel(inputs(0), panel);
    sums_.for_each_pair(panel.blocks, [&](Place place, float& left, float& right) {
      left += bias(place)[0];
      right += bias(place)[1];
    });
  }

  __device__ __forceinline__ void load_panel(Matrix<T> matrix, const Panel& panel) {
    sums_ = {};
    sums_.for_each_pair(panel.blocks,
                        [mine = of_lane(panel.of(matrix))](Place place, float& left, float& right) {
                          const Floats<2> pair = load<2>(mine.at(place.row, place.column));
                          left = pair[0];
                          right = pair[1];
                        });
  }

  // y = b + H c. Each panel's share has a line of its own.
  __device__ __forceinline__ void apply_head(const Panel& panel) {
    const float* weights = own_columns(last().weights, panel);
    Lines shares{};
    sums_.for_each_pair(panel.blocks, [&](Place place, float left, float right) {
      const Floats<2> c = load<2>(weights + place.column);
      shares[place.line] += left * c[0];
      shares[place.line] += right * c[1];
    });
    team_.entry(network_.outputs_at, panel.number, panel.row + own_row<T>()) = sum_across<T>(shares);
  }

  __device__ __forceinline__ void add_shares() const {
    float sum = *in_shared<float>(last().biases.working_at) + output(0);
#pragma unroll 1
    for (int number = 1; number < below_head().panels; ++number) sum += output(number);
    output(0) = sum;
  }

  // A matmul sums over all the tile's rows, so they need one scale. Also makes the derivatives visible.
  __device__ __forceinline__ void agree_on_scale() {
    if constexpr (scales_grads<T>) {
      auto* exponents = in_shared<uint32_t>(team_.byte(network_.peaks_at));
      if (lane_index() == 0) exponents[team_.warp] = scale_.exponent;
      team_.sync();
      scale_.exponent = warp_max(exponents[min(lane_index(), team_.size() - 1)]);
    } else {
      sync_rows();
    }
  }

  __device__ __forceinline__ void store_output_grads() const {
    constexpr int strip = vector_size<T>;
#pragma unroll 1
    for (int column = 0; column < last().output_blocks * block_width; column += strip) {
      Floats<strip> derivatives;
#pragma unroll
      for (int i = 0; i < strip; ++i)
        derivatives[i] = column + i < outputs() ? scale() * output(column + i) : 0;
      store(grads(network_.depth - 1).at(team_.thread(), column), derivatives);
    }
  }

  // With e the loss's derivatives: db += the sum of e, dc += HT e, and D = e cT * act'(H).
  __device__ __forceinline__ void store_head_grads(const Panel& panel, float gain) {
    const int index = network_.matmuls - 1;
    const StagedLayer& layer = network_.layers[index];
    if (!head_stays()) load_panel(values(index), panel);
    Lines errors;
#pragma unroll
    for (int line = 0; line < 4; ++line) {
      errors[line] =
          scale() * team_.entry(network_.outputs_at, 0, panel.row + Lanes<T>::row() + row_of_line<T>(line));
    }

    const float factor = gain * inverse_scale();
    const int copy = (team_.index * team_.layout.row_groups.value) + (panel.row / group_rows);
    if (panel.number == 0) {
      const float sum = sum_over_lanes(team_.entry(network_.outputs_at, 0, panel.row + lane_index()));
      if (lane_index() == 0) *copy_of(last().biases.sums, copy) += gain * sum;
    }

    Floats<4 * panel_blocks> columns{};
    sums_.for_each_pair(panel.blocks, [&](Place place, float left, float right) {
      columns[2 * place.piece] += errors[place.line] * left;
      columns[(2 * place.piece) + 1] += errors[place.line] * right;
    });
    const Floats<2> pair = sum_down<T>(columns);
    if (index_down<T>() < 2 * panel.blocks) {
      float* sums =
          copy_of(last().weights.sums, copy) + panel.column + (8 * index_down<T>()) + Lanes<T>::column();
      const Floats<2> before = load<2>(sums);
      store(sums, Floats<2>{before[0] + (factor * pair[0]), before[1] + (factor * pair[1])});
    }

    const float* weights = own_columns(last().weights, panel);
    with_derivatives(
        sums_, panel.blocks, network_.activation, own_derivatives(layer, panel),
        [](Place, float left, float right) { return Floats<2>{left, right}; },
        [&](Place place, float& left, float& right, Floats<2> derivatives) {
          const Floats<2> c = load<2>(weights + place.column);
          left = errors[place.line] * c[0] * derivatives[0];
          right = errors[place.line] * c[1] * derivatives[1];
        });
    sums_.store_to(panel.of(grads(index)), panel.blocks);
  }

  __device__ __forceinline__ void pass_back(int index) {
    const StagedLayer& layer = network_.layers[index];
    const StagedLayer& below = network_.layers[index - 1];
    for_each_own_panel(below, [&](const Panel& panel) {
      multiply(sums_, panel.blocks, across(grads(index).from(panel.row, 0)),
               down(weights_of<T>(layer).from(0, panel.column)), layer.weights.rows, FromZero{});
      if (store_if_relu<Filter::where_positive>(sums_, panel.blocks, network_.activation,
                                                panel.of(values(index - 1))))
        return;
      apply_derivatives(sums_, panel.blocks, network_.activation, own_derivatives(below, panel),
                        of_lane(panel.of(values(index - 1))));
      sums_.store_to(panel.of(grads(index - 1)), panel.blocks);
    });
  }

  const StagedNetwork& network_;
  const Team& team_;
  const RowFeed<T>& feed_;
  RowTile tile_;
  GradScale scale_;
  Tile<T, panel_blocks> sums_{};
};

}  // namespace hingefit::cuda::fused
