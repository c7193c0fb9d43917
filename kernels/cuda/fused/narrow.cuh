#pragma once

// DeepPass's job for networks no wider than 32, where its tables and branches would take longer than the
// matmuls. Every size is a constant, and a warp takes 32 rows through all the layers and back on its own.

#include "kernels/cuda/fused/activate.cuh"
#include "kernels/cuda/fused/arguments.hpp"
#include "kernels/cuda/fused/matmul.cuh"
#include "kernels/cuda/fused/outputs.cuh"
#include "kernels/cuda/fused/row_feed.cuh"

namespace hingefit::cuda::fused {

/// One warp's rows, and its sums of every layer's gradient.
template <class T, int Blocks>
class NarrowWarp {
 public:
  using Sums = Tile<T, Blocks>;
  using Feed = RowFeed<T, is_short_of_registers ? 1 : 4>;
  static constexpr int width = Blocks * block_width;
  static constexpr int strips = width / vector_size<T>;

  __device__ NarrowWarp(const NarrowNetwork& network, const Team& team) : network_(network), team_(team) {}

  [[nodiscard]] __device__ static Matrix<T> weights(int layer) {
    return Matrix<T>::with_rows(width, layer * strips * (width + 1) * chunk_bytes);
  }

  /// Leaves the outputs in `sums`.
  __device__ __forceinline__ void forward(RowTile tile, Sums& sums) const {
#pragma unroll 1
    for (int layer = 0;; ++layer) {
      const float* biases = in_shared<float>(network_.biases_at) + (layer * width) + Lanes<T>::column();
      multiply_whole<2>(sums, across(inputs(tile, layer)), across(weights(layer)), width,
                        [&](Place place) { return load<2>(biases + place.column); });
      if (layer + 1 == network_.depth) return;
      if (!store_if_relu<Filter::relu>(sums, Blocks, network_.activation, values(layer))) {
        activate(sums, Blocks, network_.activation, own_derivatives(layer));
        sums.store_to(values(layer), Blocks);
      }
      sync_warp();
    }
  }

  /// Replaces the outputs by the loss's derivatives. Padding is zero in both, as it is in the lines.
  __device__ __forceinline__ RowLoss take_loss(const Feed& feed, RowTile tile, Sums& sums) const {
    RowLoss loss;
    const auto replace = [&](int lines_at, auto derivative_of) {
      constexpr int pitch = line_pitch(group_rows);
      const float* own =
          in_shared<float>(team_.byte(lines_at)) + (Lanes<T>::column() * pitch) + Lanes<T>::row();
      sums.for_each_pair(Blocks, [&](Place place, float& left, float& right) {
        if (place.column > 0 && place.column >= network_.outputs) return;
        left = derivative_of(place.line, left, own[(place.column * pitch) + place.row]);
        right = derivative_of(place.line, right, own[((place.column + 1) * pitch) + place.row]);
      });
    };
    if (!network_.takes_loss_in_registers()) {
      store_lines(sums, Blocks, team_, network_.outputs_at, network_.outputs, 0, 0);
      sync_warp();
      loss = take_row_loss(
          network_.loss, network_.outputs, feed.weight(tile, lane_index()),
          [&](int i) -> float& { return team_.entry(network_.outputs_at, i, lane_index()); },
          [&](int i) { return feed.target(tile, i, lane_index()); });
      sync_warp();
      replace(network_.outputs_at, [](int, float, float derivative) { return derivative; });
      return loss;
    }
    Lines row_weights;
#pragma unroll
    for (int line = 0; line < 4; ++line)
      row_weights[line] = feed.weight(tile, Lanes<T>::row() + row_of_line<T>(line));
    const auto with_formula = [&](auto formula) {
      replace(tile.stage_at + network_.feed.targets_at, [&](int line, float output, float target) {
        return loss.add(formula.term(output, target, 0.0F), row_weights[line]);
      });
    };
    network_.loss.kind == Loss::mse ? with_formula(math::Mse{}) : with_formula(math::GivenGradient{});
    return loss;
  }

  /// Adds `gain` times the gradient, from the loss's derivatives in `sums`.
  __device__ __forceinline__ void backward(RowTile tile, Sums& sums, float peak, float gain) {
    if constexpr (scales_grads<T>) {
      const GradScale scale = scale_over_warp(peak);
      sums.for_each_pair(Blocks, [&](Place, float& left, float& right) {
        left *= scale.factor();
        right *= scale.factor();
      });
      gain *= scale.inverse();
    }
    sums.store_to(values(network_.depth - 1), Blocks);
#pragma unroll 1
    for (int layer = network_.depth - 1;; --layer) {
      sync_warp();
      RowSums biases;
      multiply_whole<Blocks>(sums, down(values(layer)), down(inputs(tile, layer)), group_rows, FromZero{},
                             biases);
      with_gradient(layer, [&](Gradient& gradient) {
        gradient.bias += gain * own_line<T>(biases.lines());
#pragma unroll
        for (int i = 0; i < 8 * Blocks * Blocks; ++i) gradient.at(i) += gain * at(sums, i);
      });
      if (layer == 0) return;
      multiply_whole<2>(sums, across(values(layer)), down(weights(layer)), width, FromZero{});
      sync_warp();
      if (store_if_relu<Filter::where_positive>(sums, Blocks, network_.activation, values(layer - 1)))
        continue;
      apply_derivatives(sums, Blocks, network_.activation, own_derivatives(layer - 1),
                        of_lane(values(layer - 1)));
      sums.store_to(values(layer - 1), Blocks);
    }
  }

  /// Adds up the warps' sums and stores them. The whole block calls it.
  __device__ __forceinline__ void store_gradient(float* part) {
#pragma unroll 1
    for (int index = 0; index < network_.depth; ++index) {
      Gradient total{};
      with_gradient(index, [&](const Gradient& gradient) { total = gradient; });
      float bias[4] = {total.bias};
      add_to_first_team(team_, [&](auto visit) {
        visit(bias);
#pragma unroll
        for (int i = 0; i < 2 * Blocks * Blocks; ++i) visit(total.weights.pieces[i % Blocks][i / Blocks]);
      });
      if (team_.index > 0) continue;
      const NarrowNetwork::Layer& layer = network_.layers[index];
      float* weights = part + layer.weights;
      store_packed(total.weights, Blocks, weights, layer.inputs, min(layer.outputs, width), layer.inputs);
      if (own_row<T>() < layer.outputs) weights[(layer.outputs * layer.inputs) + own_row<T>()] = bias[0];
    }
  }

 private:
  static constexpr int most_layers = narrow_layers(Blocks, is_fp32<T>);

  // A layer's gradient has a band for each block.
  __device__ static float& at(Sums& sums, int i) {
    return sums.pieces[i / 4 % Blocks][i / 4 / Blocks][i % 4];
  }
  struct Gradient {
    Sums weights;
    float bias;

    __device__ float& at(int i) { return NarrowWarp::at(weights, i); }
  };

  template <int Bands, class A, class B, class Start, class Side = NoRowSums>
  __device__ __forceinline__ static void multiply_whole(Sums& sums, A a, B b, int depth, Start start,
                                                        Side&& side = {}) {
    multiply_fixed<Blocks, Bands, is_fp32<T> ? 1 : Blocks>(sums, a, b, depth, start, side);
  }

  // Registers have no run-time index, so each layer has its own branch.
  template <class Use>
  __device__ __forceinline__ void with_gradient(int layer, Use use) {
#pragma unroll
    for (int i = 0; i < most_layers; ++i) {
      if (i == layer) use(gradients_[i]);
    }
  }

  [[nodiscard]] __device__ Matrix<T> matrix(int first_at, int index) const {
    return Matrix<T>::with_rows(group_rows,
                                team_.byte(first_at + (index * strips * (group_rows + 1) * chunk_bytes)));
  }
  [[nodiscard]] __device__ Matrix<T> values(int layer) const { return matrix(network_.values_at, layer); }
  [[nodiscard]] __device__ Matrix<T> inputs(RowTile tile, int layer) const {
    return layer == 0 ? matrix(tile.stage_at, 0) : values(layer - 1);
  }
  [[nodiscard]] __device__ auto own_derivatives(int layer) const {
    return [this, layer] { return of_lane(matrix(network_.derivatives_at, layer)); };
  }

  const NarrowNetwork& network_;
  const Team& team_;
  Gradient gradients_[most_layers]{};
};

template <class T, int Blocks>
struct NarrowPass : PassArguments<NarrowNetwork> {
  static constexpr int max_threads = narrow_warps(Blocks) * warp_size;
  static constexpr int min_blocks = 1;
  static constexpr bool needs_ampere = true;
  static constexpr bool starts_early = true;

  __device__ __forceinline__ void operator()() const {
    const Team team(network.teams);
    typename Warp::Feed feed(team, network.feed, batch, member());
    clear_padding(team);
    start_on(batch, feed.cursor(), member(), lane_index() == 0,
             [&](int count) { feed.start(count, block(), results.blocks); });
    stage_parameters();
    wait_for_copies();
    sync_block();

    Warp warp(network, team);
    float loss[4]{};
    do {
      const RowTile tile = feed.take();
      if (tile.rows == 0) break;
      typename Warp::Sums sums;
      warp.forward(tile, sums);
      if (results.goal == Goal::outputs) {
        store_packed(sums, Blocks,
                     results.outputs + (((member() * batch.range.count) + tile.place) * network.outputs),
                     network.outputs, tile.rows, network.outputs);
        continue;
      }
      const RowLoss own = warp.take_loss(feed, tile, sums);
      loss[0] += own.sum;
      if (results.goal == Goal::gradient) warp.backward(tile, sums, own.peak, results.gain);
    } while (feed.advance());

    if (results.goal == Goal::outputs) return;
    loss[0] = sum_over_lanes(loss[0]);
    add_to_first_team(team, [&](auto visit) { visit(loss); });
    if (threadIdx.x == 0) *results.loss.part(member(), block()) = loss[0];
    if (results.goal == Goal::gradient) warp.store_gradient(results.gradient.part(member(), block()));
  }

 private:
  using Warp = NarrowWarp<T, Blocks>;

  [[nodiscard]] __device__ static int member() { return static_cast<int>(blockIdx.x); }
  [[nodiscard]] __device__ static int block() { return static_cast<int>(blockIdx.y); }

  // The feed leaves the padding of the inputs and the targets alone.
  __device__ __forceinline__ void clear_padding(const Team& team) const {
#pragma unroll 1
    for (int byte = lane_index() * chunk_bytes; byte < network.teams.bytes; byte += warp_size * chunk_bytes)
      store(in_shared<float>(team.byte(byte)), Floats<4>{});
  }

  // What a layer lacks of the full width becomes zeros.
  __device__ __forceinline__ void stage_parameters() const {
    constexpr int chunks = Warp::width * Warp::strips;
    const T* working = static_cast<const T*>(state.working) + (member() * state.member_stride);
    const float* master = state.parameters + (member() * state.member_stride);
#pragma unroll 1
    for (int i = threadIdx.x; i < network.depth * chunks; i += blockDim.x) {
      const NarrowNetwork::Layer& layer = network.layers[i / chunks];
      const int row = i % chunks / Warp::strips;
      const int column = i % Warp::strips * vector_size<T>;
      const bool exists = row < layer.outputs && column < layer.inputs;
      copy_async(Warp::weights(i / chunks).at(row, column),
                 working + (exists ? layer.weights + (row * layer.inputs) + column : 0), exists);
      if (column > 0) continue;
      copy_async<4>(in_shared<float>(network.biases_at) + (i / Warp::strips),
                    master + (exists ? layer.weights + (layer.outputs * layer.inputs) + row : 0), exists);
    }
    commit_copies();
  }
};

}  // namespace hingefit::cuda::fused
