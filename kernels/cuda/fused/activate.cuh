#pragma once

// Activations and their derivatives on a tile. `own` is a lane's first value in a matrix under the tile.

#include "kernels/cuda/fused/tile.cuh"

namespace hingefit::cuda::fused {

/// The short cut for ReLU in 16 bits, forward or back. Says whether it applied.
template <Filter filter, class T, int Size>
__device__ __forceinline__ bool store_if_relu(Tile<T, Size>& tile, int blocks, Activation activation,
                                              Matrix<T> matrix) {
  if constexpr (!is_fp32<T>) {
    if (activation == Activation::relu) {
      tile.template store_to<filter>(matrix, blocks);
      return true;
    }
  }
  return false;
}

/// Replaces sums by values. Stores the derivatives in own() if they do not follow from the values.
template <class T, int Size, class Own>
__device__ __forceinline__ void activate(Tile<T, Size>& tile, int blocks, Activation activation, Own own) {
  math::with_activation(activation, [&]<class Formula>(Formula formula) {
    tile.for_each_pair(blocks, [&](Place place, float& left, float& right) {
      const Floats<2> a{value_to_keep<T>(formula, left), value_to_keep<T>(formula, right)};
      if constexpr (Formula::traits.needs_input) {
        store(own().at(place.row, place.column),
              Floats<2>{derivative_at<T>(formula, left, a[0]), derivative_at<T>(formula, right, a[1])});
      }
      left = a[0];
      right = a[1];
    });
  });
}

/// Calls use(place, left, right, derivatives) for each pair. They are in own() if activate() stored them, and
/// otherwise follow from values_at(place, left, right).
template <class T, int Size, class Own, class ValuesAt, class Use>
__device__ __forceinline__ void with_derivatives(Tile<T, Size>& tile, int blocks, Activation activation,
                                                 Own own, ValuesAt values_at, Use use) {
  math::with_derivative(activation, [&]<class Formula>(Formula formula) {
    tile.for_each_pair(blocks, [&](Place place, float& left, float& right) {
      if constexpr (Formula::traits.needs_input) {
        use(place, left, right, load<2>(own().at(place.row, place.column)));
      } else {
        const Floats<2> a = values_at(place, left, right);
        use(place, left, right,
            Floats<2>{derivative_at<T>(formula, 0, a[0]), derivative_at<T>(formula, 0, a[1])});
      }
    });
  });
}

/// Takes the gradients of values to those of their sums.
template <class T, int Size, class Own>
__device__ __forceinline__ void apply_derivatives(Tile<T, Size>& tile, int blocks, Activation activation,
                                                  Own own, Matrix<T> own_values) {
  with_derivatives(
      tile, blocks, activation, own,
      [&](Place place, float, float) { return load<2>(own_values.at(place.row, place.column)); },
      [](Place, float& left, float& right, Floats<2> derivatives) {
        left *= derivatives[0];
        right *= derivatives[1];
      });
}

}  // namespace hingefit::cuda::fused
