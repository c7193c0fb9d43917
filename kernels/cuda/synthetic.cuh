#pragma once

#include "kernels/cuda/synthetic.hpp"
#include "kernels/cuda/vectors.cuh"

namespace hingefit::cuda {

/// Makes synthetic rows, one in each thread.
template <class T>
struct MakeRows : MakeRowsArguments {
  static constexpr int max_threads = 128;
  static constexpr int min_blocks = 8;
  static constexpr size_t shared_bytes = sizeof(math::EpochOrder);

  __device__ void operator()() const {
    const int64_t member = blockIdx.x / blocks_per_step;
    const int64_t place = (int64_t{blockIdx.x % blocks_per_step} * max_threads) + threadIdx.x;
    const int64_t number = row_number(member, place);
    if (number < 0) return;
    const int64_t slot =
        (member * window.member_rows) + window.first_row + (blockIdx.y * window.step_rows) + place;
    Row row{task, scales, task.draws(number), static_cast<T*>(inputs) + (slot * input_stride)};
    targets[slot] = row.scaled(task.inputs, task.target<float>(row));
#pragma unroll 1
    for (int index = task.inputs; index < input_stride; ++index) row.append(index, 0);
  }

 private:
  struct Row {
    math::SyntheticTask task;
    const Affine* scales;
    math::Random draws;
    T* values;
    uint32_t words[4]{};  ///< The last 16 bytes, which are stored together.

    [[nodiscard]] __device__ float uniform(int index) const {
      return static_cast<float>(draws.odd_53_bits(index)) * 0x1p-53F;
    }
    [[nodiscard]] __device__ float scaled(int index, float value) const {
      const Affine scale = scales[index];
      return (scale.factor * value) + scale.shift;
    }
    __device__ float input(int index) {
      const float value = task.input(draws, index);
      append(index, scaled(index, value));
      return value;
    }

    __device__ void append(int index, float value) {
      constexpr int bits = 8 * sizeof(T);
      uint32_t word = __float_as_uint(value);
      if constexpr (!is_fp32<T>) word = pack<T>(value, 0);
#pragma unroll
      for (int i = 0; i < 4; ++i)
        words[i] =
            static_cast<uint32_t>(((uint64_t{i < 3 ? words[(i + 1) % 4] : word} << 32) | words[i]) >> bits);
      if ((index + 1) % unsigned{vector_size<T>} != 0) return;
      *reinterpret_cast<uint4*>(values + index + 1 - vector_size<T>) = {words[0], words[1], words[2],
                                                                        words[3]};
    }
  };

  // Negative past the batch's end.
  [[nodiscard]] __device__ int64_t row_number(int64_t member, int64_t place) const {
    if (window.batches == nullptr) return place < window.step_rows ? place : -1;
    const WindowBatch batch = window.batches[blockIdx.y];
    auto& order = *dynamic_shared<math::EpochOrder>();
    if (threadIdx.x == 0) order = math::EpochOrder(window.batching, window.members[member], batch.epoch);
    sync_block();
    if (place >= batch.positions.count) return -1;
    const int64_t position = batch.positions.first + place;
    return batch.is_held_out ? order.held_out.first + position : order(position);
  }
};

}  // namespace hingefit::cuda
