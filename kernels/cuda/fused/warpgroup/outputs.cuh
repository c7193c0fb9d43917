#pragma once

#include "kernels/cuda/fused/warpgroup/feed.cuh"

namespace hingefit::cuda::fused {

/// Up to 16 outputs for each of a warp's rows. A lane has two rows, and shares each with three neighbours.
template <class V>
struct Outputs : Band<2> {
  using T = typename V::T;

  /// Calls visit(number, four floats) for the pieces that `count` outputs reach.
  template <class Visit>
  __device__ __forceinline__ void for_each_piece(int count, Visit visit) {
    visit(0, pieces[0]);
    if (count > 8) visit(1, pieces[1]);
  }

  /// Calls visit(line, column, value) for this lane's values in them.
  template <class Visit>
  __device__ __forceinline__ void for_each(int count, Visit visit) {
    for_each_piece(count, [&](int piece, float (&four)[4]) {
#pragma unroll
      for (int i = 0; i < 4; ++i) visit(i / 2, (8 * piece) + Lanes<T>::column() + (i % 2), four[i]);
    });
  }

  /// Replaces each output by the loss's derivative there, and returns this lane's part of the loss.
  __device__ __forceinline__ float take_loss(const PanelNetwork& network, const PanelFeed<V>& feed,
                                             PanelTile tile, int row) {
    const int count = network.outputs;
    const float weights[2]{feed.weight(tile, row), feed.weight(tile, row + 8)};
    float loss = 0;
    const auto take = [&](auto term_of) {
      for_each(count, [&](int line, int column, float& value) {
        const math::LossTerm<float> term = term_of(line, min(column, count - 1), value);
        loss += column < count ? weights[line] * term.value : 0;
        value = column < count ? weights[line] * term.derivative : 0;
      });
    };
    const auto regress = [&](Loss kind) {
      take([&](int line, int column, float value) {
        return math::regression_term(kind, value - feed.target(tile, column, row + (8 * line)),
                                     network.huber_delta);
      });
    };
    if (network.loss == Loss::mse) {
      regress(Loss::mse);
    } else if (network.loss != Loss::cross_entropy) {
      regress(network.loss);
    } else {
      const Floats<2> largest = along_rows(
          count, -INFINITY, [](int, float value) { return value; },
          [](float a, float b) { return math::maximum(a, b); });
      const Floats<2> total = along_rows(
          count, 0, [&](int line, float value) { return math::exp(value - largest[line]); },
          [](float a, float b) { return a + b; });
      take([&](int line, int column, float value) {
        const bool is_target = feed.target(tile, 0, row + (8 * line)) == static_cast<float>(column);
        return math::cross_entropy_term(value - largest[line], total[line], is_target ? 1.0F : 0.0F);
      });
    }
    return loss;
  }

 private:
  template <class Term, class Combine>
  __device__ __forceinline__ Floats<2> along_rows(int count, float nothing, Term term, Combine combine) {
    Floats<2> results{nothing, nothing};
    for_each(count, [&](int line, int column, float value) {
      if (column < count) results[line] = combine(results[line], term(line, value));
    });
#pragma unroll
    for (float& result : results.at) {
      result = combine(result, shuffle_xor(result, Lanes<T>::across_0));
      result = combine(result, shuffle_xor(result, Lanes<T>::across_1));
    }
    return results;
  }
};

}  // namespace hingefit::cuda::fused
