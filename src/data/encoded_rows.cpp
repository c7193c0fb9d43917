#include "data/encoded_rows.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <limits>

#include "data/column_blocks.hpp"
#include "data/on_demand.hpp"
#include "hingefit/errors.hpp"
#include "kernels/cpu/kernels.hpp"
#include "support/ranks.hpp"
#include "support/text.hpp"

namespace hingefit {
namespace {

/// The hot loop of training on numbers.
template <Real T>
void gather_run(const ColumnRun& run, const Scaling scaling, std::span<const std::int64_t> rows, float* out,
                std::int64_t out_stride) {
  cpu::standardize(cpu::Gather<T>{.from = static_cast<const T*>(run.cells.first),
                                  .from_stride = run.cells.stride,
                                  .columns = run.count,
                                  .rows = rows,
                                  .to = out,
                                  .to_stride = out_stride},
                   scaling);
}

template <Real T>
bool all_within(const ColumnRun& run, RowRange rows, const double* lows, const double* highs) {
  // Rows that lie end to end are taken several at a time, so that short ones fill the vectors too.
  const std::int64_t together =
      run.cells.stride == run.count ? std::min<std::int64_t>(divide_up(128, run.count), rows.count) : 1;
  constexpr double largest = std::numeric_limits<T>::max();
  std::vector<T> ends(2 * together * run.count);
  T* const low = ends.data();
  T* const high = low + (together * run.count);
  for (std::int64_t i = 0; i < together * run.count; ++i) {
    low[i] = i < run.count ? static_cast<T>(std::clamp(lows[i], -largest, largest)) : low[i - run.count];
    high[i] = i < run.count ? static_cast<T>(std::clamp(highs[i], -largest, largest)) : high[i - run.count];
  }
  int faults = 0;
  for (std::int64_t done = 0; done < rows.count; done += together) {
    const T* values = static_cast<const T*>(run.cells.first) + ((rows.first + done) * run.cells.stride);
    const std::int64_t count = std::min(together, rows.count - done) * run.count;
    for (std::int64_t i = 0; i < count; ++i)
      faults |= (values[i] >= low[i] ? 0 : 1) | (values[i] <= high[i] ? 0 : 1);
  }
  return faults == 0;
}

std::int64_t value_size(const Cells& cells) { return cells.doubles ? sizeof(double) : sizeof(float); }

const char* address(const Cells& cells, std::int64_t row) {
  return static_cast<const char*>(cells.first) + (row * cells.stride * value_size(cells));
}

bool continues(const ColumnRun& run, const Cells& cells, int slot) {
  return lies_after(cells, run.cells, run.count) && slot == run.slot + run.count;
}

std::vector<std::int64_t> rows_where(RowRange rows, int threads, const auto& holds) {
  ThreadPool pool(threads_for_values(rows.count, thread_allowance(threads)));
  std::vector<std::vector<std::int64_t>> found(pool.size());
  for_each_index(pool, found.size(), [&](std::size_t index) {
    const RowRange part = part_of(rows, static_cast<int>(index), pool.size());
    for (std::int64_t row = part.first; row < part.first + part.count; ++row) {
      if (holds(row)) found[index].push_back(row);
    }
  });
  std::vector<std::int64_t> all;
  for (const std::vector<std::int64_t>& part : found) all.insert(all.end(), part.begin(), part.end());
  return all;
}

}  // namespace

EncodedRows::EncodedRows(RowShape shape, const Encoding& encoding, const Table& table, Binding binding)
    : RowSource(shape), encoding_(&encoding), table_(&table), binding_(std::move(binding)) {
  for (int i = 0; i < std::ssize(binding_.inputs); ++i) {
    const BoundColumn& input = binding_.inputs[i];
    if (!input.is_direct() || !encoding.schema().inputs[i].is_plain()) other_inputs_.push_back(i);
    if (!input.is_direct()) continue;
    const int slot = encoding.slots(i).value;
    if (runs_.empty() || !continues(runs_.back(), input.column().cells, slot)) {
      runs_.push_back({.cells = input.column().cells, .slot = slot});
    }
    ++runs_.back().count;
  }
}

EncodedRows EncodedRows::for_prediction(const Encoding& encoding, const Table& table) {
  return {{.rows = table.rows, .inputs = encoding.features()},
          encoding,
          table,
          Binding(encoding.schema(), table, false)};
}

EncodedRows EncodedRows::for_training(const Encoding& encoding, const Table& table, Communicator* ranks,
                                      int threads, Rules rules) {
  Binding binding(encoding.schema(), table, true);
  const std::vector<int> weighted = table.with_role(ColumnRole::weight);
  const Column* weights = weighted.empty() ? nullptr : &table.columns[weighted[0]];

  std::vector<std::int64_t> gaps;
  double total_weight = 0;
  const bool has_classes = encoding.task() == Task::classification;
  const auto is_lacking = [&](double target) { return std::isnan(target) || (has_classes && target < 0); };
  const WeightlessRows weightless(table, rules);
  read_own_part(ranks, table.rows, [&](RowRange own) {
    gaps = rows_where(own, threads, [&](std::int64_t row) {
      return weightless.contains(row) || std::ranges::any_of(binding.targets, [&](const BoundColumn& target) {
               return is_lacking(target[row]);
             });
    });
    auto gap = gaps.begin();
    for (std::int64_t row = own.first; weights != nullptr && row < own.first + own.count; ++row) {
      if (gap != gaps.end() && *gap == row) {
        ++gap;
      } else {
        total_weight += checked_weight(table, *weights, row);
      }
    }
  });
  gaps = joined(ranks, std::move(gaps));
  for (std::int64_t i = 0; i < std::ssize(gaps); ++i) gaps[i] -= i;
  total_weight = summed(ranks, std::vector{total_weight}).front();
  if (weights != nullptr && !std::isnormal(total_weight)) {
    throw InputError(fmt::format("{}: the weights in column {} add up to {}", table.source,
                                 quote(weights->name), total_weight));
  }

  const RowShape shape{.rows = table.rows - std::ssize(gaps),
                       .inputs = encoding.features(),
                       .targets = encoding.row_targets(),
                       .weighted = weights != nullptr,
                       .block_bits = table.block_bits()};
  EncodedRows result(shape, encoding, table, std::move(binding));
  result.gaps_ = std::move(gaps);
  if (weights != nullptr) {
    result.weights_ = weights->cells;
    result.inverse_mean_weight_ = static_cast<double>(shape.rows) / total_weight;
  }
  return result;
}

EncodedRows EncodedRows::in_encoding(const Encoding& encoding) const {
  RowShape new_shape = shape();
  new_shape.inputs = encoding.features();
  EncodedRows result(new_shape, encoding, *table_, Binding(encoding.schema(), *table_, true));
  result.gaps_ = gaps_;
  result.weights_ = weights_;
  result.inverse_mean_weight_ = inverse_mean_weight_;
  return result;
}

void EncodedRows::will_read(RowRange rows) const {
  const std::int64_t end = std::min(rows.first + rows.count, shape().rows);
  if (shape().block_bits == 0 || rows.first >= end) return;
  const std::int64_t first = table_row(rows.first);
  table_->will_read(first, table_row(end - 1) + 1 - first);
}

bool EncodedRows::are_within(RowRange rows, std::span<const double> lows,
                             std::span<const double> highs) const {
  return std::ranges::all_of(binding_.inputs, &BoundColumn::is_direct) &&
         std::ranges::all_of(runs_, [&](const ColumnRun& run) {
           const auto test = run.cells.doubles ? all_within<double> : all_within<float>;
           return test(run, rows, &lows[run.slot], &highs[run.slot]);
         });
}

void EncodedRows::check_magnitudes(Communicator* ranks) const {
  const std::vector lows(binding_.inputs.size(), -max_magnitude);
  const std::vector highs(binding_.inputs.size(), max_magnitude);
  read_own_part(ranks, table_->rows, [&](RowRange own) {
    const std::span<const BoundColumn> inputs =
        std::span(binding_.inputs).first(are_within(own, lows, highs) ? 0 : binding_.inputs.size());
    for (std::int64_t row = own.first; row < own.first + own.count; ++row) {
      for (const std::span<const BoundColumn> columns : {inputs, std::span(binding_.targets)}) {
        for (const BoundColumn& column : columns) {
          if (!std::isnan(column[row])) check_magnitude(*table_, column.column(), row, column[row]);
        }
      }
    }
  });
}

std::uint64_t EncodedRows::digest(Communicator* ranks) const {
  const RowRange own = own_part(ranks, {.first = 0, .count = shape().rows});
  std::uint64_t sum = 0;
  std::vector<double> values;
  for (std::int64_t i = own.first; i < own.first + own.count; ++i) {
    const std::int64_t row = table_row(i);
    values.assign(1, shape().weighted ? weights_[row] : 1);
    for (const std::vector<BoundColumn>* columns : {&binding_.inputs, &binding_.targets}) {
      for (const BoundColumn& column : *columns) values.push_back(column[row]);
    }
    sum += XXH3_64bits_withSeed(values.data(), values.size() * sizeof(double), i);
  }
  return summed(ranks, std::vector{sum}).front();
}

std::int64_t EncodedRows::table_row(std::int64_t row) const {
  return row + (std::ranges::upper_bound(gaps_, row) - gaps_.begin());
}

void EncodedRows::gather(std::span<const std::int64_t> rows, const RowBuffer& out) const {
  if (gaps_.empty()) {
    gather_table_rows(rows, out);
    return;
  }
  std::array<std::int64_t, 64> mapped{};
  for (std::size_t done = 0; done < rows.size(); done += mapped.size()) {
    const std::span part = rows.subspan(done, std::min(mapped.size(), rows.size() - done));
    std::ranges::transform(part, mapped.begin(), [&](std::int64_t row) { return table_row(row); });
    gather_table_rows(std::span(mapped).first(part.size()), out.from(static_cast<std::int64_t>(done)));
  }
}

void EncodedRows::gather_table_rows(std::span<const std::int64_t> rows, const RowBuffer& out) const {
  for (const ColumnRun& run : runs_) {
    const auto gather = run.cells.doubles ? gather_run<double> : gather_run<float>;
    gather(run, encoding_->scaling().from(run.slot), rows, out.inputs + run.slot, out.input_stride);
  }
  encoding_->clamp_values(out.inputs, std::ssize(rows), out.input_stride);
  for (const int input : other_inputs_) {
    const math::InputCode code = encoding_->input_code(input);
    for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
      code.encode(binding_.inputs[input][rows[i]], [own = out.inputs + (i * out.input_stride)](
                                                       int slot, float feature) { own[slot] = feature; });
    }
  }
  if (out.targets == nullptr) return;
  for (int t = 0; t < std::ssize(binding_.targets); ++t) {
    const BoundColumn& target = binding_.targets[t];
    const double offset = encoding_->schema().targets[t].offset;
    const double inverse_scale = encoding_->schema().targets[t].inverse_scale();
    const auto write = [&](const auto& values) {
      for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
        out.targets[(i * out.target_stride) + t] = standardized(values[rows[i]], offset, inverse_scale);
      }
    };
    target.is_direct() ? write(Cells(target.column().cells)) : write(target);
    // Only a file that has changed can hold an unknown class here. That is reported after the steps.
    for (std::int64_t i = 0; encoding_->task() == Task::classification && i < std::ssize(rows); ++i)
      out.targets[i * out.target_stride] = std::max(0.0F, out.targets[i * out.target_stride]);
    const ColumnEncoding& column = encoding_->schema().targets[t];
    for (std::int64_t i = 0; column.limit > 0 && i < std::ssize(rows); ++i) {
      out.targets[(i * out.target_stride) + t] = column.encode_value(target[rows[i]]);
    }
  }
  encoding_->repeat_targets(out.targets, std::ssize(rows), out.target_stride);
  if (!shape().weighted) return;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    out.weights[i] = static_cast<float>(weights_[rows[i]] * inverse_mean_weight_);
  }
}

void EncodedRows::prefetch(std::span<const std::int64_t> rows) const {
  // The processor has too few buffers for many scattered columns.
  constexpr std::size_t most_runs = 4;
  const auto prefetch_cells = [&](const Cells cells, int columns) {
    const std::int64_t bytes = columns * value_size(cells);
    if (gaps_.empty()) {
      for (const std::int64_t row : rows) prefetch_row(address(cells, row), bytes);
    } else {
      for (const std::int64_t row : rows) prefetch_row(address(cells, table_row(row)), bytes);
    }
  };
  for (const ColumnRun& run : std::span(runs_).first(std::min(runs_.size(), most_runs))) {
    prefetch_cells(run.cells, run.count);
  }
  if (shape().targets > 0) prefetch_cells(binding_.targets[0].column().cells, 1);
}

std::unique_ptr<RowSource> Encoding::training_rows(const Table& table) const {
  if (table.on_demand) return encoded_on_demand(*this, table);
  return std::make_unique<EncodedRows>(EncodedRows::for_training(*this, table));
}

}  // namespace hingefit
