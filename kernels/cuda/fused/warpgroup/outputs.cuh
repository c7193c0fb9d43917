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
    const auto take_just = [&](auto formula) {
      take([&](int line, int column, float value) {
        return formula.term(value, feed.target(tile, column, row + (8 * line)), 0.0F);
      });
    };
    if (network.loss.is_just(Loss::mse)) {
      take_just(math::Mse{});
    } else if (network.loss.is_just(math::GivenGradient::id)) {
      take_just(math::GivenGradient{});
    } else if (network.loss.classifies()) {
      const math::Softmax<float> softmaxes[2]{softmax_of(0, count), softmax_of(1, count)};
      take([&](int line, int column, float value) {
        const bool is_target = feed.target(tile, 0, row + (8 * line)) == static_cast<float>(column);
        return softmaxes[line].term(value, is_target ? 1.0F : 0.0F);
      });
    } else {
      in_turn([&](int line, int column, float value) {
        if (column >= count) return 0.0F;
        const float weight = line == 0 ? weights[0] : weights[1];
        const auto term = loss_term(network.loss, column, value, feed.target(tile, column, row + (8 * line)));
        loss += weight * term.value;
        return weight * term.derivative;
      });
    }
    return loss;
  }

 private:
  // Replaces each value by change(line, column, value), of which there is one copy: the values move past it.
  template <class Change>
  __device__ __forceinline__ void in_turn(Change change) {
#pragma unroll 1
    for (int i = 0; i < 8; ++i) {
      const float changed = change(i / 2 % 2, (i / 4 * 8) + Lanes<T>::column() + (i % 2), pieces[0][0]);
#pragma unroll
      for (int k = 0; k < 7; ++k) pieces[k / 4][k % 4] = pieces[(k + 1) / 4][(k + 1) % 4];
      pieces[1][3] = changed;
    }
  }

  __device__ __forceinline__ math::Softmax<float> softmax_of(int own_line, int count) {
    return math::Softmax<float>::of(
        [&](auto visit) {
          for_each(count, [&](int line, int column, float value) {
            if (line == own_line && column < count) visit(value);
          });
        },
        [](float value, auto combine) {
          value = combine(value, shuffle_xor(value, Lanes<T>::across_0));
          return combine(value, shuffle_xor(value, Lanes<T>::across_1));
        });
  }
};

}  // namespace hingefit::cuda::fused
