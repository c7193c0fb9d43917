#pragma once

// Every engine estimates its work in clocks, so that the planner can rank them. The constants are fitted to
// timings of random jobs on an H100, to which most estimates come within 15%. Those for split floats,
// NarrowPass, cuda-tiled and for other GPUs' tensor cores come from counts of instructions and published
// rates.

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>

#include "backend/cuda/runtime/gpu.hpp"
#include "backend/cuda/runtime/sizes.hpp"

namespace hingefit::cuda {

inline constexpr double launch_clocks = 3000;
inline constexpr double barrier_clocks = 100;  // with the pipelines' refill after it
inline constexpr double memory_latency = 900;
// For each multiprocessor and clock.
inline constexpr double cache_bytes = 32;
inline constexpr double shared_memory_bytes = 128;
/// What DeepPass was found to take, over the sum of its parts' costs. cuda-tiled is made of the same parts.
inline constexpr double deep_slack = 1.56;
/// The most rows in one block's sum: tensor cores round their sums down, and a float stops growing.
inline constexpr int longest_run = 1 << 17;

/// How a kernel of ours multiplies.
enum class Arithmetic : std::uint8_t { multiply_adds, split_floats, sixteen_bits };

inline Arithmetic arithmetic_of(Precision precision, int tensor_cores) {
  if (is_16_bit(precision)) return Arithmetic::sixteen_bits;
  return tensor_cores != 0 ? Arithmetic::split_floats : Arithmetic::multiply_adds;
}

inline std::string kernel_name(std::string_view family, Arithmetic arithmetic) {
  return std::string(family) + (arithmetic == Arithmetic::sixteen_bits   ? " 16-bit"
                                : arithmetic == Arithmetic::split_floats ? " split"
                                                                         : " fp32");
}

inline bool is_for_data_centres(const Gpu& gpu) {
  return gpu.compute_capability == 80 || (gpu.compute_capability >= 90 && gpu.compute_capability < 110);
}

/// For each multiprocessor and clock.
inline double memory_bytes(const Gpu& gpu) { return is_for_data_centres(gpu) ? 12 : 4; }

/// Between a tensor core's 16 x 8 x 16 matmuls.
inline double mma_clocks(const Gpu& gpu) {
  if (!is_for_data_centres(gpu)) return 32;
  return gpu.compute_capability == 80 ? 8 : 6.4;
}

/// Work has two limits: how long it occupies the multiprocessor, and how long its slowest warp takes alone.
struct Cost {
  double busy = 0;
  double path = 0;

  /// `total` items, of which one warp does up to `in_turn`.
  void add(Cost item, double total, double in_turn) {
    busy += item.busy * total;
    path += item.path * in_turn;
  }
  [[nodiscard]] double clocks(double side_by_side) const { return std::hypot(busy * side_by_side, path); }
};

/// The activation or the derivative of 32 x 16 values, and their loads and stores.
inline constexpr Cost block_of_values{.busy = 20, .path = 110};
inline constexpr Cost latency{.busy = 0, .path = 1};

/// A 32 x 16 x 16 matmul within a tile that is `blocks` wide. Narrow tiles read more for each matmul.
inline Cost block_matmul(Arithmetic arithmetic, int blocks, const Gpu& gpu) {
  const double reads = (2.0 + blocks) / blocks;
  // Estimates are scaled up for waits, most of which a slow tensor core hides.
  const double mma = mma_clocks(gpu) / (is_for_data_centres(gpu) ? 1 : 1.6);
  if (arithmetic == Arithmetic::multiply_adds) return {.busy = 66 + (6 * reads), .path = 270 + (40 * reads)};
  if (arithmetic == Arithmetic::sixteen_bits)
    return {.busy = 1.2 * std::max(mma, 4 * reads), .path = (4 * mma) + (12 * reads)};
  return {.busy = 1.2 * std::max(4 * mma, 11 + (10 * reads)), .path = (16 * mma) + (50 * reads)};
}

/// The blocks that a multiprocessor has room for. `most_warps` is what its registers allow.
inline int blocks_at_once(int warps, int most_warps, int shared_bytes, const Gpu& gpu) {
  constexpr int reserved_bytes = 1024;
  constexpr int most_blocks = 4;  // each reserves all 16 barriers
  const int room = gpu.shared_bytes_per_multiprocessor / (shared_bytes + reserved_bytes);
  return std::clamp(std::min(room, most_warps / warps), 1, most_blocks);
}

/// Blocks go through the multiprocessors in waves.
inline double in_waves(Cost block, std::int64_t blocks, int warps, int most_warps, int shared_bytes,
                       const Gpu& gpu) {
  const auto each = divide_up(blocks, gpu.multiprocessors);
  const auto at_once = std::min<std::int64_t>(blocks_at_once(warps, most_warps, shared_bytes, gpu), each);
  return static_cast<double>(divide_up(each, at_once)) * block.clocks(static_cast<double>(at_once));
}

/// SumAndUpdate, on the parameters of all the members.
inline double update_clocks(double parts, double parameters, const Gpu& gpu) {
  return launch_clocks + (4 * (parts + 7) * parameters / (cache_bytes * gpu.multiprocessors));
}

/// Kernels of cuBLAS's, and those of ours that stand between them.
inline double library_clocks(double launches, double flops, double bytes, Precision precision,
                             const Gpu& gpu) {
  const double tensor_flops = mma_clocks(gpu) < 8 ? 2800 : 14'000 / mma_clocks(gpu);
  const double peak_flops = is_16_bit(precision)           ? tensor_flops
                            : precision == Precision::tf32 ? tensor_flops / 2
                                                           : 150;
  return (1.2 * launches * launch_clocks) +
         (((flops / peak_flops) + (bytes / memory_bytes(gpu))) / gpu.multiprocessors);
}

}  // namespace hingefit::cuda
