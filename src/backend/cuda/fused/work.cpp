#include "backend/cuda/fused/work.hpp"

#include <fmt/format.h>

#include "backend/cuda/runtime/sizes.hpp"

namespace hingefit::cuda::fused {

Work work_of(const Problem& problem) {
  const Job* job = problem.job;
  return {.architecture = problem.architecture,
          .precision = is_16_bit(problem.precision) ? problem.precision : Precision::fp32,
          .members = problem.members,
          .rows = job != nullptr ? job->batching.batch_size : prediction_rows(problem),
          .trains = job != nullptr,
          .targets = job != nullptr ? job->loss.terms_per_row(problem.architecture.outputs()) : 0,
          .loss = job != nullptr ? job->loss : math::LossSettings{},
          .wants_input_grads = problem.wants_input_grads,
          .dropout = job != nullptr ? job->dropout : math::Dropout()};
}

std::optional<Refusal> common_obstacle(const Problem& problem, const Gpu& gpu) {
  constexpr std::int64_t most_rows = std::int64_t{1} << 30;
  if (gpu.code_capability < 80)
    return Refusal{"it needs compute capability 8.0 or later, in the GPU and in the build"};
  const Job* job = problem.job;
  if (job != nullptr && job->batching.training_rows + job->members.front().held_out.count > most_rows)
    return Refusal{fmt::format("it takes at most {} rows", most_rows)};
  return std::nullopt;
}

Refusal too_little_shared_memory(int needed_bytes, const Gpu& gpu) {
  return {fmt::format("this network needs {} KiB of shared memory, and the GPU has {}",
                      divide_up(needed_bytes, 1024), gpu.shared_bytes_per_block / 1024)};
}

}  // namespace hingefit::cuda::fused
