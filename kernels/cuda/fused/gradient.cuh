#pragma once

// A team's sum of the weights' gradient over its tiles of rows. Each layer's gradient is cut into tiles of
// 32 x 32, which are dealt to the team's warps in turn. A warp keeps its first `Slots` in registers until the
// end; any others it adds to memory that no other thread touches.

#include "kernels/cuda/fused/matmul.cuh"
#include "kernels/cuda/fused/sums.cuh"
#include "kernels/cuda/fused/team.cuh"

namespace hingefit::cuda::fused {

template <class T, int Slots>
class Gradient {
 public:
  /// With slots, `part` is the block's part of the gradient in global memory. Without, sums go to shared.
  __device__ explicit Gradient(const Team& team, float* part = nullptr) : team_(team), part_(part) {}

  __device__ void end_tile() { fresh_ = false; }

  /// dW += factor DT X, and db += factor times the sums down D.
  __device__ __forceinline__ void add(const StagedLayer& layer, Matrix<T> grads, Matrix<T> inputs, int rows,
                                      float factor) {
    for_each_own_tile(layer, [&](const Spot& spot) {
      // Asked for ahead of the matmul, which hides the wait.
      Square total{};
      if (spot.slot >= Slots && !fresh_) read(layer, spot, total);

      Square square;
      const auto matmul = [&](auto&& row_sums) {
        const auto a = down(grads.from(0, spot.row));
        const auto b = down(inputs.from(0, spot.column));
        if (spot.bands == 2) {
          multiply<2, slabs_at_once>(square, spot.blocks, a, b, rows, FromZero{}, row_sums);
        } else {
          multiply<1, slabs_at_once>(square, spot.blocks, a, b, rows, FromZero{}, row_sums);
        }
      };
      if (rows == 0) {
        square = {};
      } else if (spot.column > 0) {
        matmul(NoRowSums{});
      } else {
        RowSums biases;
        matmul(biases);
        if (own_row<T>() < spot.bands * block_width) {
          copy_of(layer.biases.sums, team_.index)[spot.row + own_row<T>()] +=
              factor * own_line<T>(biases.lines());
        }
      }

      const auto add_to = [&](Square& sum) {
#pragma unroll
        for (int i = 0; i < 32; ++i) value(sum, i) += factor * value(square, i);
      };
      if (spot.slot < Slots) {
        with_slot(spot.slot, add_to);
      } else {
        add_to(total);
        write(layer, spot, total);
      }
    });
  }

  /// Adds up the teams' registers and stores them. The whole block calls it.
  __device__ __forceinline__ void store_slots(const StagedNetwork& network) {
    const int tiles = network.layers[network.matmuls - 1].end_tile;
    add_to_first_team(team_, [&](auto visit) {
#pragma unroll
      for (int slot = 0; slot < Slots; ++slot) {
        if (slot * team_.size() < tiles) for_each_piece(kept_[slot], visit);
      }
    });
    if (team_.index > 0) return;
#pragma unroll 1
    for (int index = 0; index < network.matmuls; ++index) {
      const StagedLayer& layer = network.layers[index];
      for_each_own_tile(layer, [&](const Spot& spot) {
        Square square{};
        with_slot(spot.slot, [&](const Square& kept) { square = kept; });
        if (spot.slot < Slots) write(layer, spot, square);
      });
    }
  }

 private:
  using Square = Tile<T, 2>;
  static constexpr int slabs_at_once = is_fp32<T> ? 1 : 2;

  struct Spot {
    int slot;
    int row;
    int column;
    int bands;
    int blocks;  ///< None in a wide first layer, of whose gradient only the biases' is made here.
  };

  __device__ static float& value(Square& square, int i) { return square.pieces[i / 16][i / 4 % 4][i % 4]; }

  template <class Use>
  __device__ __forceinline__ void for_each_own_tile(const StagedLayer& layer, Use use) const {
    const int warps = team_.size();  // a power of two
#pragma unroll 1
    for (int index = (team_.warp - layer.first_tile) & (warps - 1); index < layer.end_tile - layer.first_tile;
         index += warps) {
      const int row = layer.tiles_across.quotient(index);
      const int column = index - (row * layer.tiles_across.value);
      use(Spot{.slot = team_.layout.warps.quotient(layer.first_tile + index),
               .row = 2 * block_width * row,
               .column = 2 * block_width * column,
               .bands = min(2, layer.output_blocks - (2 * row)),
               .blocks = min(2, layer.input_blocks - (2 * column))});
    }
  }

  // Registers have no run-time index, so each slot has its own branch.
  template <class Use>
  __device__ __forceinline__ void with_slot(int slot, Use use) {
#pragma unroll
    for (int i = 0; i < Slots; ++i) {
      if (i == slot) use(kept_[i]);
    }
  }

  // Calls use(address, left, right) for each of this lane's pairs that the layer has.
  template <class Use>
  __device__ __forceinline__ void in_memory(const StagedLayer& layer, const Spot& spot, Square& square,
                                            Use use) const {
    if (spot.blocks == 0) return;
    const int stride = layer.weights.sums.row_stride;
    float* sums = Slots > 0 ? part_ + layer.weights.partial : copy_of(layer.weights.sums, team_.index);
    sums += ((spot.row + Lanes<T>::row()) * stride) + spot.column + Lanes<T>::column();
    square.for_each_pair(spot.blocks, [&](Place place, float& left, float& right) {
      if (place.line < 2 || spot.bands == 2) use(sums + (place.row * stride) + place.column, left, right);
    });
  }
  __device__ __forceinline__ void read(const StagedLayer& layer, const Spot& spot, Square& square) const {
    in_memory(layer, spot, square, [](const float* at, float& left, float& right) {
      const Floats<2> pair = load<2>(at);
      left = pair[0];
      right = pair[1];
    });
  }
  __device__ __forceinline__ void write(const StagedLayer& layer, const Spot& spot, Square& square) const {
    in_memory(layer, spot, square,
              [](float* at, float left, float right) { store(at, Floats<2>{left, right}); });
  }

  const Team& team_;
  float* part_;
  bool fresh_ = true;
  Square kept_[Slots > 0 ? Slots : 1]{};
};

}  // namespace hingefit::cuda::fused
