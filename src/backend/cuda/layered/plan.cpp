#include "backend/cuda/layered/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "backend/cuda/layered/gradients.hpp"
#include "backend/cuda/plan/estimates.hpp"
#include "backend/cuda/runtime/sizes.hpp"
#include "kernels/cuda/layered/arguments.hpp"

namespace hingefit::cuda::layered {
namespace {

// The most rows whose values, `copies` floats for each unit, fit in `bytes`. It also keeps every matrix
// under 2^31 values.
std::int64_t rows_within(std::int64_t bytes, const Architecture& architecture, int members, int copies) {
  std::int64_t units = 0;
  for (const int width : architecture.widths) units += round_up(width, padding);
  return std::clamp<std::int64_t>(bytes / (units * copies * 4 * members), 1,
                                  (std::int64_t{1} << 30) / units + 1);
}

bool head_fits(const Architecture& architecture, Precision precision) {
  const std::vector<int>& widths = architecture.widths;
  return widths.size() > 2 && architecture.outputs() <= narrow_outputs &&
         round_up(widths[widths.size() - 2], padding) * bytes_per_value(precision) <= 16 * block_threads;
}

double estimate(const Problem& problem, Precision precision, const Gpu& gpu) {
  const Architecture& architecture = problem.architecture;
  const bool trains = problem.job != nullptr;
  const auto batch =
      static_cast<double>(trains ? problem.job->batching.batch_size : prediction_rows(problem));
  const auto layers = static_cast<double>(architecture.widths.size() - 1);
  const auto parameters = static_cast<double>(architecture.parameter_count());
  const double units = std::reduce(architecture.widths.begin() + 1, architecture.widths.end(), 0.0);
  // How often each value passes through global memory.
  const double values =
      trains ? (4.0 * architecture.inputs()) + (10 * units) : architecture.inputs() + (4 * units);
  const double bytes = (values * batch * bytes_per_value(precision)) + (trains ? 30 * parameters : 0);
  const double flops = batch * (trains ? architecture.training_flops_per_row() : 2 * parameters);
  // A small matmul in fp32 takes as long as its inner index.
  const double in_turn =
      precision != Precision::fp32 ? 0 : (35 * units) + (trains ? 16 * layers * std::min(batch, 1024.0) : 0);
  return in_turn + library_clocks((trains ? 4.5 : 2) * layers, flops * problem.members,
                                  bytes * problem.members, precision, gpu);
}

}  // namespace

PlanOrRefusal plan(const Problem& problem, const Gpu& gpu) {
  Plan plan{.precision = problem.precision, .summary = "cuBLAS matmuls with fused kernels between them"};
  if (gpu.code_capability < 80 && (plan.precision == Precision::tf32 || plan.precision == Precision::bf16)) {
    plan.summary += fmt::format(", in fp32 because the GPU has no {}", name_of(plan.precision));
    plan.precision = Precision::fp32;
  }
  plan.kernel = plan.precision == Precision::tf32 ? "layered tf32"
                                                  : kernel_name("layered", arithmetic_of(plan.precision, 0));
  plan.clocks = gpu.calibration.apply(plan.kernel, estimate(problem, plan.precision, gpu));
  plan.piece_rows = forward_piece_rows(problem.architecture, problem.members);
  if (problem.job == nullptr) return plan;

  const std::int64_t batch = problem.job->batching.batch_size;
  const auto fewest = static_cast<int>(
      divide_up(batch, rows_within(gpu.memory_bytes / 4, problem.architecture, problem.members, 3)));
  const int pieces = plan.choose(problem.tuning, "pieces", fewest, {fewest, 2 * fewest, 4 * fewest});

  const int splits =
      weight_gradient_splits({.inputs = 1, .outputs = 1}, divide_up(batch, pieces), problem.members, gpu);
  const int splits_taken =
      plan.choose(problem.tuning, "splits", splits,
                  splits < 8 ? std::vector{1, 2, 4} : std::vector{1, splits / 4, splits / 2});
  plan.piece_rows = static_cast<int>(round_up(divide_up(batch, pieces), 8L * splits_taken));

  // The kernels at the top keep the last hidden layer to themselves, where dropout cannot reach it.
  const bool drops_out = problem.job->dropout.is_on();
  const bool head = !drops_out && head_fits(problem.architecture, plan.precision);
  const bool has_head =
      plan.choose(problem.tuning, "narrow_head", head && problem.architecture.outputs() == 1 ? 1 : 0,
                  head ? std::vector{0, 1} : std::vector{0}) != 0;
  const bool is_thin = !has_head && !drops_out && problem.architecture.widths.size() > 2 &&
                       problem.architecture.outputs() <= thin_outputs;
  plan.choose(problem.tuning, "thin_backward", is_thin ? 1 : 0, {0});
  plan.choose(problem.tuning, "blocks_per_sm", 4, {2, 6, 12});
  return plan;
}

int planned_splits(const Layer& layer, int members, const Plan& plan, const Gpu& gpu) {
  // The plan's choice has already taken the rows into account.
  return std::min(plan["splits"], weight_gradient_splits(layer, INT64_MAX, members, gpu));
}

int forward_piece_rows(const Architecture& architecture, int members) {
  constexpr std::int64_t bytes = std::int64_t{128} << 20;
  return static_cast<int>(std::min<std::int64_t>(rows_within(bytes, architecture, members, 1), 1 << 15));
}

}  // namespace hingefit::cuda::layered
