#pragma once

#include "kernels/cuda/fused/spread/arguments.hpp"
#include "kernels/cuda/update.cuh"

namespace hingefit::cuda::fused {

/// Ends a step as SumAndUpdate does, but works the gradient out from the records: a block has a tile of a
/// tensor, and its threads share out the rows.
struct MultiplyAndUpdate : MatmulArguments {
  static constexpr int max_threads = update_threads;
  static constexpr int min_blocks = is_short_of_registers ? 2 : 3;
  static constexpr bool starts_early = true;
  static constexpr size_t shared_bytes = (1 + quad) * max_threads * sizeof(Floats<quad>);

  struct Factors {
    Floats<quad> grads;
    Floats<quad> inputs;
  };

  __device__ void operator()() const {
    const int member = static_cast<int>(blockIdx.x / (piece_count + 1));
    const int index = static_cast<int>(blockIdx.x % (piece_count + 1));
    if (index == piece_count) return record_loss(update, member);

    const MatmulPiece& piece = pieces[index];
    const int thread = static_cast<int>(threadIdx.x);
    const int lanes = 1 << piece.lane_bits;
    const int sharer = thread >> piece.lane_bits;
    const int row = quad * ((thread & (lanes - 1)) >> piece.across_bits);
    const int column = quad * (thread & ((1 << piece.across_bits) - 1));
    // The first four sharers end up with a row each of their lanes' squares.
    const bool owner = sharer < quad && row + sharer < piece.rows && column < piece.columns;
    QuadUpdate<float> own(update, member, piece.offset + ((row + sharer) * piece.row_stride) + column,
                          piece.rates, owner);
    const int count =
        row < piece.rows && column < piece.columns ? static_cast<int>(update.step->positions.count) : 0;
    follow_previous_kernel();

    Floats<quad> square[quad]{};
    const float* first = records.of(member, 0);
    read_and_use<4>(
        sharer, count, max_threads >> piece.lane_bits,
        [&](int place) {
          const float* record = first + (place * records.kept);
          return Factors{load<quad>(record + piece.grads_at + row),
                         load<quad>(record + piece.inputs_at + column)};
        },
        [&](const Factors& of_row, int) {
#pragma unroll
          for (int i = 0; i < quad * quad; ++i)
            square[i / quad][i % quad] += of_row.grads[i / quad] * of_row.inputs[i % quad];
        });

    float* squares = dynamic_shared<float>() + (quad * max_threads);
#pragma unroll
    for (int i = 0; i < quad; ++i)
      store(squares + (quad * ((((quad * sharer) + i) * lanes) + (thread & (lanes - 1)))), square[i]);
    sync_block();
    Floats<quad> gradient{};
#pragma unroll
    for (int i = 0; i < quad; ++i) gradient += load<quad>(squares + (quad * ((i * max_threads) + thread)));
    gradient = sum_down_columns(gradient, quad * lanes);
    if (owner) own.finish(gradient, piece.columns - column);
  }
};

}  // namespace hingefit::cuda::fused
