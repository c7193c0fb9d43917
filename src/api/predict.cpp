#include <fmt/core.h>

#include <algorithm>

#include "core/encoded_rows.hpp"
#include "core/model.hpp"
#include "core/on_demand.hpp"
#include "core/text.hpp"
#include "engine/choice.hpp"
#include "hingefit/errors.hpp"

namespace hingefit {
namespace {

constexpr std::int64_t most_block_rows = 1 << 16;
constexpr std::int64_t most_block_outputs = 1 << 21;

/// Refuses infinite inputs, and counts those that training did not prepare the model for.
class Surprises {
 public:
  explicit Surprises(const Schema& schema) : schema_(schema), counts_(schema.inputs.size()) {}

  void inspect(const Table& table, const Binding& binding, RowRange rows) {
    for (std::int64_t row = rows.first; row < rows.first + rows.count; ++row) {
      for (std::size_t i = 0; i < counts_.size(); ++i) {
        const double value = binding.inputs[i][row];
        if (std::isnan(value)) {
          ++counts_[i].missing;
        } else if (schema_.inputs[i].kind != ColumnKind::category) {
          check_magnitude(table, binding.inputs[i].column(), row, value);
        } else if (value == BoundColumn::unknown_label && counts_[i].unknown++ == 0) {
          counts_[i].first_unknown = binding.inputs[i].column().cells[row];
        }
      }
    }
  }

  void report(const Binding& binding, const Warn& warn) const {
    for (std::size_t i = 0; warn && i < counts_.size(); ++i) {
      const Count& count = counts_[i];
      const Column& column = binding.inputs[i].column();
      if (count.missing > 0 && !schema_.inputs[i].flags_missing) {
        warn(fmt::format("column {} is missing in {}, as it never was in training; its average stands in",
                         quote(column.name), counted(count.missing, "row")));
      }
      if (count.unknown > 0) {
        const double cell = count.first_unknown;
        warn(fmt::format(
            "column {} has a label that training never saw in {}, such as {}; the average label stands in",
            quote(column.name), counted(count.unknown, "row"),
            column.labels.empty() ? fmt::format("{}", cell)
                                  : quote(column.labels[static_cast<std::size_t>(cell)])));
      }
    }
  }

 private:
  struct Count {
    std::int64_t missing = 0;
    std::int64_t unknown = 0;
    double first_unknown = 0;
  };

  const Schema& schema_;
  std::vector<Count> counts_;
};

/// Split conformal prediction: a new error is as likely to take any rank among the held-out ones.
std::vector<double> margins_for(const ModelData& model, double share) {
  if (std::isnan(share) || share <= 0 || share >= 1)
    throw OptionError(fmt::format("--interval is {}; it must be between 0 and 1, such as 0.9", share));
  if (model.encoding.task() != Task::regression)
    throw OptionError("--interval is for numbers; classes have --probabilities");
  if (model.errors.empty()) throw OptionError("--interval needs a model that was trained with held-out rows");
  const int targets = model.encoding.outputs();
  const std::int64_t count = std::ssize(model.errors) / targets;
  const auto rank = static_cast<std::int64_t>(std::ceil((share * static_cast<double>(count + 1)) - 1e-9));
  if (rank > count) {
    throw OptionError(
        fmt::format("--interval {} is more than the model's {} held-out errors can vouch for", share, count));
  }
  std::vector<double> margins(targets);
  for (int t = 0; t < targets; ++t) {
    margins[t] =
        model.errors[(t * count) + std::max<std::int64_t>(rank, 1) - 1] * model.encoding.target_scale(t);
  }
  return margins;
}

void decode_block(const ModelData& model, std::span<const float> outputs, Predictions& block) {
  const int members = model.members();
  const int columns = block.columns;
  block.values.resize(block.rows * columns);
  for (std::int64_t row = 0; row < block.rows; ++row) {
    model.encoding.decode_row(&outputs[row * columns], members, block.rows * columns,
                              &block.values[row * columns]);
  }
  if (model.encoding.task() != Task::classification) return;
  block.classes.resize(block.rows);
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const double* first = &block.values[row * columns];
    block.classes[row] = static_cast<int>(std::max_element(first, first + columns) - first);
  }
}

}  // namespace

void Model::predict_blocks(const Dataset& data, const std::function<void(const Predictions&)>& use,
                           const PredictOptions& options) const {
  const Table& table = data.table();
  const Binding binding(data_->encoding.schema(), sample_of(table), false);
  const Networks networks{.architecture = data_->architecture, .parameters = data_->parameters};
  const auto inference =
      make_inference(networks, compute_for_prediction(networks, table.rows, options.compute));
  Surprises surprises(data_->encoding.schema());

  Predictions block{.columns = data_->encoding.outputs()};
  if (options.interval) block.margins = margins_for(*data_, *options.interval);
  const std::int64_t outputs_per_row = std::int64_t{members()} * block.columns;
  const std::int64_t block_rows =
      std::clamp<std::int64_t>(most_block_outputs / outputs_per_row, 1, most_block_rows);
  std::vector<float> outputs;
  for_each_part(table, [&](const Table& part, std::int64_t first_row) {
    const EncodedRows source = EncodedRows::for_prediction(data_->encoding, part);
    for (; block.first_row < first_row + part.rows; block.first_row += block.rows) {
      block.rows = std::min(block_rows, first_row + part.rows - block.first_row);
      const RowRange rows{.first = block.first_row - first_row, .count = block.rows};
      if (!source.is_ordinary(rows)) surprises.inspect(part, source.binding(), rows);
      outputs.resize(block.rows * outputs_per_row);
      inference->forward(source, rows, outputs);
      decode_block(*data_, outputs, block);
      const auto fault =
          std::ranges::find_if_not(block.values, [](double value) { return std::isfinite(value); });
      if (fault != block.values.end()) {
        throw InputError(fmt::format(
            "{}: row {} lies so far from the training data that its prediction overflows", table.source,
            block.first_row + ((fault - block.values.begin()) / block.columns) + 1));
      }
      use(block);
    }
  });
  surprises.report(binding, options.on_warning);
}

Predictions Model::predict(const Dataset& data, const PredictOptions& options) const {
  Predictions all{.rows = data.rows(), .columns = data_->encoding.outputs()};
  all.values.reserve(all.rows * all.columns);
  if (task() == Task::classification) all.classes.reserve(all.rows);
  const auto append = [&](const Predictions& block) {
    all.values.insert(all.values.end(), block.values.begin(), block.values.end());
    all.margins = block.margins;
    all.classes.insert(all.classes.end(), block.classes.begin(), block.classes.end());
  };
  predict_blocks(data, append, options);
  return all;
}

Predictions Model::predict(const MatrixView& inputs, const PredictOptions& options) const {
  return predict(Dataset(inputs), options);
}

}  // namespace hingefit
