#pragma once

// A warpgroup's sums over its team's tiles: the gradient of its 64 units in every layer, and the loss. The
// matmuls add straight into its registers. Columns of ones follow each layer's inputs, so a square's last
// piece is the biases' gradient.

#include "kernels/cuda/fused/warpgroup/panel.cuh"

namespace hingefit::cuda::fused {

template <class V>
class PanelGradient {
 public:
  using T = typename V::T;

  /// `part` is the block's part of the gradient in global memory, for the squares that have no slot.
  __device__ PanelGradient(const PanelNetwork& network, const Worker<V>& worker, float* part, float gain)
      : network_(network), worker_(worker), part_(part), gain_(gain) {}

  /// What the gradients are multiplied by. It only ever shrinks.
  [[nodiscard]] __device__ float scale() const { return scales_grads<T> ? scale_.factor() : 1; }

  /// Shrinks the scale and the sums if `needed` calls for it, and says whether it did.
  __device__ __forceinline__ bool make_room_for(GradScale needed) {
    if (needed.exponent <= scale_.exponent) return false;
    if (!fresh_) {
      const auto shrink = [ratio = needed.factor() * scale_.inverse()](float& sum) { sum *= ratio; };
      output_weights_.for_each_value(shrink);
#pragma unroll
      for (Square& square : kept_) square.for_each_value(shrink);
    }
    scale_ = needed;
    return true;
  }

  __device__ __forceinline__ void add_loss(float loss) { loss_ += loss; }
  __device__ __forceinline__ void add_output_biases(const Band<2>& derivatives) {
#pragma unroll
    for (int i = 0; i < 4; ++i)
      output_biases_[i] += derivatives.pieces[i / 2][i % 2] + derivatives.pieces[i / 2][2 + (i % 2)];
  }

  /// The output layer's gradient lies transposed, with the units down it.
  __device__ __forceinline__ void start_output_layer(Down own_inputs, Down derivatives) {
    start_group<T, true>(output_weights_, own_inputs, derivatives);
  }

  /// Starts dW += DT X for a hidden layer after the first.
  __device__ __forceinline__ void start_layer(int layer, Down own_grads, Down inputs) {
#pragma unroll
    for (int known = 1; known < V::shape().most_hidden(); ++known) {
      if (known != layer) continue;
#pragma unroll
      for (int i = 0; i < V::panels; ++i)
        start_group<T, true>(kept_[((known - 1) * V::panels) + i], own_grads, square_of(inputs, i));
    }
  }

  /// The same for the first layer, which ends the tile. Waits for every matmul.
  __device__ __forceinline__ void add_first_layer(Down own_grads, Down inputs) {
    const int kept = network_.kept_first(V::shape());
#pragma unroll
    for (int i = 0; i < slots; ++i) {
      if (i >= kept) break;
      start_group<T, true>(kept_[slots - 1 - i], own_grads, square_of(inputs, i));
    }
    wait_for_matmuls();
    if constexpr (V::teams == 1) {
#pragma unroll 1
      for (int i = kept; i < network_.input_panels; ++i) {
        Square square;
        start_group<T, false>(square, own_grads, square_of(inputs, i));
        wait_for(square);
        spill(i, square);
      }
    }
    fresh_ = false;
  }

  /// Leaves the output biases' gradient and the loss in this warp's copy of the small sums.
  __device__ __forceinline__ void store_small_sums() const {
    if (worker_.panel() > 0) return;
    float* sums = in_shared<float>(BlockShape::small_sums_at) +
                  (((worker_.team() * warpgroup_warps) + worker_.band()) * BlockShape::small_sum_floats);
    const float loss = sum_over_lanes(loss_);
    if (lane_index() == 0) store(sums + block_width, Floats<4>{loss, 0, 0, 0});
    // Of its four columns a lane keeps one, which the lane four along has too.
    float sum = fold(fold(output_biases_, Lanes<T>::down_2), Lanes<T>::down_1)[0];
    sum += shuffle_xor(sum, Lanes<T>::down_0);
    const int column = (lane_index() / 16 * 8) + Lanes<T>::column() + (lane_index() / 8 % 2);
    if ((lane_index() & Lanes<T>::down_0) == 0) sums[column] = gain_ * sum;
  }

  /// Leaves the rest in the team's copy, as BlockShape lays it out.
  __device__ __forceinline__ void store_matmuls() const {
    constexpr BlockShape shape = V::shape();
    const float unscale = factor();
    const int unit = (worker_.panel() * panel_size) + worker_.row();
    float* sums = in_shared<float>(network_.sums_at + (worker_.team() * network_.sums_bytes));
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int output = (i / 4 * 8) + Lanes<T>::column() + (i % 2);
      sums[(output * shape.output_pitch()) + unit + (i / 2 % 2 * 8)] =
          unscale * output_weights_.pieces[i / 4][i % 4];
    }
    const int later = (network_.hidden - 1) * V::panels;
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
      const int of_first = slots - 1 - slot;
      if (slot >= later && of_first >= network_.input_panels) continue;
      const int square = slot < later ? slot : later + of_first;
      const bool has_biases = (slot < later ? slot % V::panels : of_first) == 0;
      place(
          kept_[slot],
          sums + shape.squares_at(1) + (square * V::panels * square_floats) + (unit * square_pitch),
          square_pitch, panel_size,
          has_biases ? sums + shape.bias_sums_at(slot < later ? 1 + (slot / V::panels) : 0) + unit : nullptr,
          [&](float* at, auto... values) { put(at, (unscale * values)...); });
    }
  }

  /// A team that had no rows has still to clear what the others spill.
  __device__ __forceinline__ void clear_spilt() {
    if constexpr (V::teams == 1) {
#pragma unroll 1
      for (int i = network_.kept_first(V::shape()); fresh_ && i < network_.input_panels; ++i) spill(i, {});
    }
  }

 private:
  using Square = Band<square_pieces>;
  static constexpr int slots = V::shape().slots;

  [[nodiscard]] __device__ float factor() const { return scales_grads<T> ? gain_ * scale_.inverse() : gain_; }
  [[nodiscard]] __device__ Down square_of(Down inputs, int index) const {
    return inputs.moved(index * panel_bytes).followed_by(Down(network_.ones_at));
  }

  __device__ static void put(float* at, float value) { *at = value; }
  __device__ static void put(float* at, float left, float right) { store(at, Floats<2>{left, right}); }

  // Calls use(address, left, right) for this lane's weights, and use(address, sum) for its biases if wanted.
  // `weights` and `biases` are those of its upper row.
  template <class Use>
  __device__ __forceinline__ static void place(const Square& square, float* weights, int pitch, int columns,
                                               float* biases, Use use) {
#pragma unroll
    for (int piece = 0; piece + 1 < square_pieces; ++piece) {
      if (piece % 2 == 0 && 8 * piece >= columns) break;
      float* upper = weights + Lanes<T>::column() + (8 * piece);
      use(upper, square.pieces[piece][0], square.pieces[piece][1]);
      use(upper + (8 * pitch), square.pieces[piece][2], square.pieces[piece][3]);
    }
    if (biases == nullptr || Lanes<T>::column() > 0) return;
    use(biases, square.pieces[square_pieces - 1][0]);
    use(biases + 8, square.pieces[square_pieces - 1][2]);
  }

  __device__ __forceinline__ void spill(int index, const Square& square) const {
    const int unit = (worker_.panel() * panel_size) + worker_.row();
    const int inputs = network_.padded[0];
    if (unit >= network_.padded[1]) return;
    const auto spill_by = [&](auto use) {
      place(square, part_ + (unit * inputs) + (index * panel_size), inputs, inputs - (index * panel_size),
            index == 0 ? part_ + (network_.padded[1] * inputs) + unit : nullptr,
            [&, unscale = factor()](float* at, auto... values) { use(at, (unscale * values)...); });
    };
    if (fresh_) {
      spill_by([](float* at, auto... values) { put(at, values...); });
    } else {
      spill_by([](float* at, auto... values) { add_in_memory(at, values...); });
    }
  }

  const PanelNetwork& network_;
  const Worker<V>& worker_;
  float* part_;
  float gain_;

  bool fresh_ = true;
  GradScale scale_;
  float loss_ = 0;
  Floats<4> output_biases_{};
  Band<2> output_weights_{};
  Square kept_[slots]{};
};

}  // namespace hingefit::cuda::fused
