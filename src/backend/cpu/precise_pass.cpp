#include "backend/cpu/precise_pass.hpp"

#include <algorithm>
#include <numeric>

#include "backend/cpu/plan.hpp"

namespace hingefit::cpu {
namespace {

constexpr std::int64_t block_rows = 512;
constexpr std::int64_t most_parts = 64;
constexpr std::int64_t least_work_for_a_part = 150'000;  // Rows times parameters.

}  // namespace

PrecisePass::PrecisePass(const Job& job, const RowSource& source, int threads)
    : job_(job),
      source_(&source),
      part_rows_(
          round_up(std::max({source.shape().rows / most_parts,
                             least_work_for_a_part / job.architecture.parameter_count(), std::int64_t{128}}),
                   PreciseRows::tile_rows)),
      pool_(static_cast<int>(
          std::min<std::int64_t>(thread_allowance(threads), divide_up(source.shape().rows, part_rows_)))) {
  const std::vector<int>& widths = job.architecture.widths;
  RowShape shape = source.shape();
  shape.rows = block_rows;
  for (int thread = 0; thread < pool_.size(); ++thread) {
    scratch_.emplace_back(PreciseRows::scratch_size(std::reduce(widths.begin(), widths.end()),
                                                    job.architecture.parameter_count()));
    blocks_.emplace_back(shape);
  }
}

EngineInfo PrecisePass::info() const {
  EngineInfo info = engine_info(*supported_kernels().front(), pool_.size(), "rows across the lanes");
  info.precision = Precision::fp64;
  return info;
}

double PrecisePass::mean_over(std::initializer_list<RowRange> ranges, std::span<const double> parameters,
                              std::span<double> gradient) {
  std::size_t count = 0;
  std::int64_t terms = 0;
  for (const RowRange range : ranges) {
    terms += range.count * source_->shape().targets;
    for (std::int64_t done = 0; done < range.count; done += part_rows_) {
      if (parts_.size() == count) parts_.emplace_back();
      parts_[count++].rows = {range.first + done, std::min(part_rows_, range.count - done)};
    }
  }
  pool_.run(1, static_cast<int>(count), [&](std::int64_t /*phase*/, int index, int thread) {
    Part& part = parts_[index];
    DenseRows& block = blocks_[thread];
    part.loss = 0;
    part.gradient.assign(gradient.size(), 0.0);
    for (std::int64_t done = 0; done < part.rows.count; done += block_rows) {
      const std::int64_t rows = std::min(block_rows, part.rows.count - done);
      block.copy(*source_, {part.rows.first + done, rows}, 0);
      part.loss += supported_kernels().front()->precise_pass(
          {job_.architecture.widths, job_.architecture.activation, &job_.loss, block.row(0), block.stride(),
           rows, block.shape().weighted, scratch_[thread].data()},
          parameters.data(), gradient.empty() ? nullptr : part.gradient.data());
    }
  });
  const double share = 1 / static_cast<double>(terms);
  double loss = 0;
  std::ranges::fill(gradient, 0.0);
  for (const Part& part : std::span(parts_).first(count)) {
    loss += share * part.loss;
    for (std::size_t i = 0; i < gradient.size(); ++i) gradient[i] += share * part.gradient[i];
  }
  return loss;
}

double PrecisePass::training_loss(RowRange held_out, std::span<const double> parameters,
                                  std::span<double> gradient) {
  const std::int64_t before = std::min(held_out.first, job_.batching.training_rows);
  return mean_over({{0, before}, {before + held_out.count, job_.batching.training_rows - before}}, parameters,
                   gradient);
}

double PrecisePass::held_out_loss(RowRange held_out, std::span<const double> parameters) {
  return mean_over({held_out}, parameters, {});
}

}  // namespace hingefit::cpu
