#pragma once

// Takes a few rows in each block through a network of any shape and back, and leaves their records. At small
// batches a step's time is the instructions that one warp runs in turn, so every layer is shared among all of
// a block's warps, and one short loop serves all the layers.

#include "kernels/cuda/fused/cursor.cuh"
#include "kernels/cuda/fused/spread/arguments.hpp"

namespace hingefit::cuda::fused {

struct SpreadRows : RowArguments {
  static constexpr int max_threads = spread_threads;
  static constexpr int min_blocks = 1;
  static constexpr bool needs_ampere = true;
  static constexpr bool starts_early = true;

  __device__ __forceinline__ void operator()() const {
    const int stage_count = batch.step != nullptr ? (2 * network.depth) - 1 : network.depth;
    copy_in(SpreadNetwork::stages_byte, stages, stage_count * static_cast<int>(sizeof(Stage)));
    int first = static_cast<int>(blockIdx.y) * network.rows;
    int count = 0;
    start_on(batch, *in_shared<Cursor>(0), member(), threadIdx.x == 0, [&](int rows) {
      count = rows;
      sync_block();
      fetch_rows(first, count);
    });
    copy_in(network.parameters_byte, parameters() + network.first_staged,
            4 * (static_cast<int>(state.member_stride) - network.first_staged));

    float sum = 0;
    while (first < count) {
      commit_copies();
      wait_for_copies();
      sync_block();
#pragma unroll 1
      for (int index = 0; index < stage_count; ++index) {
        multiply(in_shared<Stage>(SpreadNetwork::stages_byte)[index]);
        if (index + 1 != network.depth) continue;
        sync_block();
        sum += take_loss(count - first);
      }
      sync_block();
      if (batch.step != nullptr) write_records(first, count);
      first += static_cast<int>(gridDim.y) * network.rows;
      if (first >= count) break;
      sync_block();
      fetch_rows(first, count);
    }
    sum = sum_over_lanes(sum);
    if (lane_index() == 0) *loss.part(member(), (blockIdx.y * warps()) + warp()) = sum;
    commit_copies();
    wait_for_copies();
  }

 private:
  [[nodiscard]] __device__ static int member() { return static_cast<int>(blockIdx.x); }
  [[nodiscard]] __device__ static int warp() { return static_cast<int>(threadIdx.x / warp_size); }
  [[nodiscard]] __device__ static int warps() { return static_cast<int>(blockDim.x / warp_size); }
  [[nodiscard]] __device__ const float* parameters() const {
    return state.parameters + (member() * state.member_stride);
  }
  [[nodiscard]] __device__ const float* parameter(int offset) const {
    return offset < network.first_staged
               ? parameters() + offset
               : in_shared<float>(network.parameters_byte) + (offset - network.first_staged);
  }
  [[nodiscard]] __device__ float* record(int row) const {
    return in_shared<float>(network.records_byte) + (row * network.record_floats);
  }

  __device__ __forceinline__ static void copy_in(int byte, const void* source, int bytes) {
#pragma unroll 2
    for (int i = chunk_bytes * threadIdx.x; i < bytes; i += chunk_bytes * blockDim.x) {
      copy_line_async(in_shared<char>(byte + i), static_cast<const char*>(source) + i);
    }
  }

  // A warp for each row. The last row repeats to fill the tile.
  __device__ __forceinline__ void fetch_rows(int first, int count) const {
    const TrainingRows& data = batch.data;
#pragma unroll 1
    for (int row = warp(); row < network.rows && first < count; row += warps()) {
      const int64_t source = in_shared<Cursor>(0)->row(min(first + row, count - 1));
      const float* inputs = static_cast<const float*>(data.inputs) + (source * data.input_stride);
#pragma unroll 1
      for (int i = lane_index(); i < network.input_quads; i += warp_size)
        copy_async(record(row) + (quad * i), inputs + (quad * i));
      float* targets = record(row) + network.targets_at;
#pragma unroll 1
      for (int i = lane_index(); i < data.target_count; i += warp_size) {
        copy_async<4>(targets + 1 + i, data.targets + (source * data.target_count) + i);
      }
      if (lane_index() > 0) continue;
      store(record(row) + network.one_at, Floats<quad>{1, 0, 0, 0});
      if (data.weights != nullptr) copy_async<4>(targets, data.weights + source);
    }
  }

  __device__ __forceinline__ void write_records(int first, int count) const {
    // Four warps share a row.
    constexpr int lanes = 4 * warp_size;
#pragma unroll 1
    for (int row = static_cast<int>(threadIdx.x / lanes); row < min(network.rows, count - first);
         row += static_cast<int>(blockDim.x / lanes)) {
      float* target = records.of(member(), first + row);
#pragma unroll 2
      for (int i = quad * (threadIdx.x % lanes); i < records.kept; i += quad * lanes)
        store(target + i, load<quad>(record(row) + i));
    }
  }

  // Waits at one block barrier, before it reads the records.
  __device__ __forceinline__ void multiply(
      std::conditional_t<is_short_of_registers, const Stage&, const Stage> stage) const {
    const int first = (warp() - stage.first_warp) & (warps() - 1);
    if (stage.inner_quads <= thin_quads) {
      sync_block();
#pragma unroll 1
      for (int item = (first * warp_size) + lane_index(); item < stage.items;
           item += static_cast<int>(blockDim.x))
        multiply_thin(stage, item);
      return;
    }
    int item = first;
#pragma unroll 1
    do {
      multiply_shared(stage, item, item == first);
      item += warps();
    } while (item < stage.items);
  }

  // Two neighbouring sums of one row.
  __device__ __forceinline__ void multiply_thin(const Stage& stage, int item) const {
    const int row = stage.across.quotient(item);
    const int column = 2 * (item - (row * stage.across.value));
    const float* weights = parameter(stage.weights);
    Floats<2> sums = starting_pair(stage, column);
#pragma unroll 1
    for (int k = 0; k < quad * stage.inner_quads; k += quad) {
      const Floats<quad> x = load<quad>(record(row) + stage.from_at + k);
      if (stage.biases >= 0) {
#pragma unroll
        for (int n = 0; n < 2; ++n) {
          const Floats<quad> w = load<quad>(weights + ((column + n) * stage.row_stride) + k);
#pragma unroll
          for (int i = 0; i < quad; ++i) sums[n] += x[i] * w[i];
        }
      } else {
#pragma unroll
        for (int i = 0; i < quad; ++i) {
          const Floats<2> w = load<2>(weights + ((k + i) * stage.row_stride) + column);
          sums += Floats<2>{x[i] * w[0], x[i] * w[1]};
        }
      }
    }
    finish(stage, row, column, sums);
  }

  // Lanes share out the inner index of 4 x 4 sums. Neighbouring lanes read neighbouring weights either way.
  __device__ __forceinline__ void multiply_shared(const Stage& stage, int item, bool waits) const {
    const bool forward = stage.biases >= 0;
    const int sharers = 1 << stage.sharer_bits;
    const int column_bits = 5 - stage.sharer_bits;
    const int sharer = forward ? lane_index() & (sharers - 1) : lane_index() >> column_bits;
    const int of_warp = forward ? lane_index() >> stage.sharer_bits : lane_index() & ((1 << column_bits) - 1);
    const int row_quad = stage.across.quotient(item);
    const int column_quad = ((item - (row_quad * stage.across.value)) << column_bits) + of_warp;
    const bool exists = column_quad < stage.outer_quads && item < stage.items;
    const int column = (quad * column_quad) + ((sharer & 4) / 2);
    const Floats<2> start = exists ? starting_pair(stage, column) : Floats<2>{};

    // The weights are asked for two turns ahead.
    const int inner_gap = forward ? 1 : stage.row_stride;
    const int step = quad * sharers;
    const float* weights = parameter(stage.weights) +
                           (quad * ((column_quad * (forward ? stage.row_stride : 1)) + (sharer * inner_gap)));
    const float* values = record(quad * row_quad) + stage.from_at + (quad * sharer);
    int left = exists ? quad * (stage.inner_quads - sharer) : 0;
    Floats<quad> ahead[2][quad]{};
    const auto ask = [&](Floats<quad>(&w)[quad], bool is_needed) {
#pragma unroll
      for (int i = 0; i < quad; ++i) {
        if (is_needed) w[i] = load<quad>(weights + (i * stage.row_stride));
      }
      weights += step * inner_gap;
    };
    ask(ahead[0], left > 0);
    ask(ahead[1], left > step);
    if (waits) sync_block();
    if (item >= stage.items) return;

    Floats<quad * quad> sums{};
    const auto add_matmuls = [&](auto weight_of) {
#pragma unroll 1
      for (;;) {
#pragma unroll
        for (Floats<quad>(&w)[quad] : ahead) {
          if (left <= 0) return;
#pragma unroll
          for (int row = 0; row < quad; ++row) {
            const Floats<quad> x = load<quad>(values + (row * network.record_floats));
#pragma unroll
            for (int i = 0; i < quad * quad; ++i)
              sums[(quad * row) + (i % quad)] += x[i / quad] * weight_of(w, i % quad, i / quad);
          }
          ask(w, left > 2 * step);
          values += step;
          left -= step;
        }
      }
    };
    if (forward) {
      add_matmuls([](auto& w, int n, int k) { return w[n][k]; });
    } else {
      add_matmuls([](auto& w, int n, int k) { return w[k][n]; });
    }

    const int mask = forward ? 1 : 1 << column_bits;
    Floats<2> pair = fold(fold(fold(sums, mask), 2 * mask), 4 * mask);
#pragma unroll 1
    for (int further = 8; further < sharers; further *= 2) {
      pair += Floats<2>{shuffle_xor(pair[0], further * mask), shuffle_xor(pair[1], further * mask)};
    }
    pair += start;
    if (exists && sharer < 8)
      finish(stage, (quad * row_quad) + (2 * (sharer & 1)) + ((sharer & 2) / 2), column, pair);
  }

  [[nodiscard]] __device__ __forceinline__ Floats<2> starting_pair(const Stage& stage, int column) const {
    return stage.biases >= 0 ? load<2>(parameter(stage.biases) + column) : Floats<2>{};
  }

  __device__ __forceinline__ void finish(const Stage& stage, int row, int column, Floats<2> sums) const {
    float* own = record(row) + column;
    if (stage.derivatives_at >= 0) {
      Floats<2> derivatives;
      math::with_activation(network.activation, [&](auto formula) {
#pragma unroll
        for (int i = 0; i < 2; ++i) {
          const float value = value_to_keep<float>(formula, sums[i]);
          derivatives[i] = derivative_at<float>(formula, sums[i], value);
          sums[i] = value;
        }
      });
      store(own + stage.derivatives_at, derivatives);
    } else if (stage.biases < 0) {
      const Floats<2> derivatives = load<2>(own + stage.to_at);
      sums = {sums[0] * derivatives[0], sums[1] * derivatives[1]};
    }
    store(own + stage.to_at, sums);
  }

  // A warp for each row replaces its outputs by the loss's derivatives. Returns this lane's part of the loss.
  [[nodiscard]] __device__ __forceinline__ float take_loss(int rows) const {
    float sum = 0;
#pragma unroll 1
    for (int row = warp(); row < network.rows; row += warps()) {
      float* outputs = record(row) + network.outputs_at;
      const float* targets = record(row) + network.targets_at + 1;
      const float given = batch.data.weights != nullptr ? targets[-1] : 1;
      const float weight = row < rows ? given : 0;
      const auto take = [&](auto term_of) {
#pragma unroll 1
        for (int i = lane_index(); i < network.outputs; i += warp_size) {
          const math::LossTerm<float> term = term_of(i);
          sum += weight * term.value;
          outputs[i] = weight * term.derivative;
        }
      };
      if (!network.loss.classifies()) {
        take([&](int i) { return loss_term(network.loss, i, outputs[i], targets[i]); });
        continue;
      }
      const auto softmax =
          shared_softmax(network.outputs, lane_index(), warp_size, [&](int i) { return outputs[i]; });
      take(
          [&](int i) { return softmax.term(outputs[i], static_cast<float>(i) == targets[0] ? 1.0F : 0.0F); });
    }
    return sum;
  }
};

}  // namespace hingefit::cuda::fused
