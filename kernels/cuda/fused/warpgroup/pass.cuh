#pragma once

// Takes 64 rows through a network and back on Hopper's warpgroup matmuls:
//
//   forward    H[l] = act(H[l-1] W[l]T + b[l])
//   backward   D[l-1] = (D[l] W[l]) * act'(H[l-1]),  while  dW[l] += D[l]T H[l-1]
//
// A warpgroup's own panel goes from one matmul to the next in registers. It goes to shared memory too, for
// the gradient and for the team's other warpgroups. D[l] takes the place of H[l+1], which is free by then, so
// a layer needs one barrier.

#include "kernels/cuda/fused/warpgroup/gradient.cuh"
#include "kernels/cuda/fused/warpgroup/outputs.cuh"

namespace hingefit::cuda::fused {

template <class V>
class PanelPass {
 public:
  using T = typename V::T;

  /// Takes the feed's next tile.
  __device__ PanelPass(const PanelNetwork& network, const Worker<V>& worker, PanelFeed<V>& feed)
      : network_(network), worker_(worker), feed_(feed), tile_(feed.take()) {}

  [[nodiscard]] __device__ PanelTile tile() const { return tile_; }

  /// Every warpgroup of the team gets the outputs.
  __device__ __forceinline__ Outputs<V>& forward() {
    start_first_layer();
    feed_.fetch();
#pragma unroll 1
    for (int layer = 1;; ++layer) {
      finish_with_biases(sums_, V::shape().biases_at(layer - 1) + (4 * panel_size * worker_.panel()));
      activate(layer - 1);
      if (V::shape().most_hidden() == 1 || layer == network_.hidden) break;
      const auto weights = [&](int panel) { return Across(weights_at(layer, worker_.panel(), panel)); };
      start_own_panel(weights);
      if constexpr (V::panels > 1) worker_.meet();
      start_other_panels(layer - 1, weights);
    }
    sum_outputs();
    return outputs_;
  }

  [[nodiscard]] __device__ __forceinline__ float take_loss() {
    return outputs_.take_loss(network_, feed_, tile_, worker_.row());
  }

  __device__ __forceinline__ void backward(PanelGradient<V>& gradient) {
    int layer = V::shape().most_hidden() == 1 ? 0 : network_.hidden - 1;
    gradient.add_output_biases(outputs_);
    Words<1> derivatives = share_derivatives(gradient);
    load_derivatives(layer);
    derivatives.pin_all();
    start_group<T, false, 1>(sums_, derivatives, Down(output_weights_at()));
    gradient.start_output_layer(Down(own_panel(layer)), Down(worker_.memory));
    wait_for<1>(sums_);
#pragma unroll 1
    for (;; --layer) {
      apply_derivatives(layer);
      wait_for_matmuls();
      if (layer == 0) break;
      const auto weights = [&](int panel) { return Down(weights_at(layer, panel, worker_.panel())); };
      start_own_panel(weights);
      worker_.meet();
      start_other_panels(layer + 1, weights);
      wait_for(sums_);
      load_derivatives(layer - 1);
      gradient.start_layer(layer, Down(own_panel(layer + 1)), Down(values(layer - 1)));
    }
    worker_.meet();
    gradient.add_first_layer(Down(own_panel(1)), Down(tile_.inputs_at));
  }

 private:
  [[nodiscard]] __device__ int values(int layer) const {
    return worker_.memory + V::shape().values_at(layer);
  }
  [[nodiscard]] __device__ int own_panel(int layer) const {
    return values(layer) + (worker_.panel() * panel_bytes);
  }
  [[nodiscard]] __device__ int own_band(int layer) const {
    return own_panel(layer) + (worker_.band() * band_bytes);
  }
  [[nodiscard]] __device__ int output_weights_at() const {
    return V::shape().output_weights_at() + (worker_.panel() * band_bytes);
  }
  [[nodiscard]] __device__ static int weights_at(int layer, int of_units, int of_inputs) {
    return V::shape().weights_at(layer) + (((of_inputs * V::panels) + of_units) * panel_bytes);
  }

  template <bool Waits = true, int Pieces>
  __device__ __forceinline__ static void finish_with_biases(Band<Pieces>& sums, int biases_at) {
    Floats<2> biases[Pieces];
#pragma unroll
    for (int piece = 0; piece < Pieces; ++piece)
      biases[piece] = load<2>(in_shared<float>(biases_at) + Lanes<T>::column() + (8 * piece));
    if constexpr (Waits) wait_for(sums);
#pragma unroll
    for (int i = 0; i < 4 * Pieces; ++i) sums.pieces[i / 4][i % 4] += biases[i / 4][i % 2];
  }

  // weights(p) multiplies panel number p of the rows.
  template <class Weights>
  __device__ __forceinline__ void start_own_panel(Weights weights) {
    words_.pin_all();
    start_group<T, false>(sums_, words_, weights(worker_.panel()));
  }
  template <class Weights>
  __device__ __forceinline__ void start_other_panels(int layer, Weights weights) {
#pragma unroll
    for (int i = 1; i < V::panels; ++i) {
      const int panel = worker_.panel() ^ i;
      start_group<T, true>(sums_, Across(values(layer) + (panel * panel_bytes)), weights(panel));
    }
  }

  __device__ __forceinline__ void start_first_layer() {
    Across inputs(tile_.inputs_at);
    Across weights(weights_at(network_.hidden, worker_.panel(), 0));
    start_group<T, false, 1>(sums_, inputs, weights);
#pragma unroll 1
    for (int left = network_.padded[0];; left -= panel_size) {
#pragma unroll
      for (int k = 1; k < panel_size / block_width; ++k) {
        if (k * block_width >= left) return;
        start_group<T, true, 1>(sums_, slab(inputs, k), slab(weights, k));
      }
      if (left == panel_size) return;
      inputs = inputs.moved(panel_bytes);
      weights = weights.moved(V::panels * panel_bytes);
      start_group<T, true, 1>(sums_, inputs, weights);
    }
  }

  // Each panel gives a share of every output. The shares pass through the place of the top layer's gradients.
  __device__ __forceinline__ void sum_outputs() {
    words_.pin_all();
    start_group<T, false>(outputs_, words_, Across(output_weights_at()));
    if constexpr (V::panels == 1) {
      finish_with_biases(outputs_, BlockShape::output_biases_at);
    } else {
      wait_for(outputs_);
      float* shares = in_shared<float>(values(network_.hidden)) + (4 * (threadIdx.x % warpgroup_threads));
      const auto share = [&](int panel, int piece) {
        return shares + (4 * warpgroup_threads * ((2 * panel) + piece));
      };
      outputs_.for_each_piece(network_.outputs, [&](int piece, float (&four)[4]) {
        store(share(worker_.panel(), piece), Floats<4>{four[0], four[1], four[2], four[3]});
      });
      outputs_ = {};
      finish_with_biases<false>(outputs_, BlockShape::output_biases_at);
      worker_.sync_team();
      outputs_.for_each_piece(network_.outputs, [&](int piece, float (&four)[4]) {
#pragma unroll
        for (int panel = 0; panel < V::panels; ++panel) {
          const Floats<4> given = load<4>(share(panel, piece));
#pragma unroll
          for (int i = 0; i < 4; ++i) four[i] += given[i];
        }
      });
    }
  }

  __device__ __forceinline__ void activate(int layer) {
    V::with_activation(network_.activation, [&]<class Formula>(Formula formula) {
      if constexpr (Formula::traits.needs_input) {
        words_.template set_and_store_others<T>(sums_, own_band(layer) + network_.derivatives_gap,
                                                [&](float z) {
                                                  const float value = value_to_keep<T>(formula, z);
                                                  return float2{value, derivative_at<T>(formula, z, value)};
                                                });
      } else {
        words_.set(sums_, [&](float left, float right, uint32_t) {
          if constexpr (std::is_same_v<Formula, math::Relu>) return pack_relu<T>(left, right);
          return pack<T>(value_to_keep<T>(formula, left), value_to_keep<T>(formula, right));
        });
      }
    });
    words_.store_to(own_band(layer));
  }

  // Ahead of a gradient's matmuls, which take all of shared memory's bandwidth.
  __device__ __forceinline__ void load_derivatives(int layer) {
    words_.load_from(own_band(layer) + network_.derivatives_gap);
  }

  // Turns the sums into the layer's gradients.
  __device__ __forceinline__ void apply_derivatives(int layer) {
    V::with_derivative(network_.activation, [&]<class Formula>(Formula formula) {
      words_.set(sums_, [&](float left, float right, uint32_t kept) {
        if constexpr (std::is_same_v<Formula, math::Relu>)
          return where_positive<T>(kept, pack<T>(left, right));
        const float2 pair = unpack<T>(kept);
        if constexpr (Formula::traits.needs_input) {
          return pack<T>(left * pair.x, right * pair.y);
        } else {
          return pack<T>(left * derivative_at<T>(formula, 0, pair.x),
                         right * derivative_at<T>(formula, 0, pair.y));
        }
      });
    });
    words_.store_to(own_band(layer + 1));
  }

  // A matmul sums over all the tile's rows, so they need one scale. The last tile's nearly always serves.
  __device__ __forceinline__ Words<1> share_derivatives(PanelGradient<V>& gradient) {
    Words<1> derivatives{};
    const auto share = [&] {
      derivatives.set(outputs_, [scale = gradient.scale()](float left, float right, uint32_t) {
        return pack<T>(scale * left, scale * right);
      });
      if (worker_.panel() == 0) derivatives.store_to(worker_.memory + (worker_.band() * band_bytes));
      worker_.meet();
    };
    if constexpr (scales_grads<T>) {
      float peak = 0;
      outputs_.for_each_value([&](float derivative) { peak = math::maximum(peak, math::abs(derivative)); });
      const GradScale needed = scale_over_warp(peak);
      auto* exponents = in_shared<uint32_t>(BlockShape::peaks_at) + (worker_.team() * warpgroup_warps);
      if (worker_.panel() == 0 && lane_index() == 0) exponents[worker_.band()] = needed.exponent;
      share();
      if (!gradient.make_room_for({warp_max(exponents[lane_index() % warpgroup_warps])})) return derivatives;
    }
    share();
    return derivatives;
  }

  const PanelNetwork& network_;
  const Worker<V>& worker_;
  const PanelFeed<V>& feed_;
  PanelTile tile_;
  Band<8> sums_{};
  Words<4> words_{};
  Outputs<V> outputs_{};
};

}  // namespace hingefit::cuda::fused
