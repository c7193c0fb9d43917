#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "backend/choice.hpp"
#include "data/encoded_rows.hpp"
#include "data/on_demand.hpp"
#include "hingefit/errors.hpp"
#include "model/intervals.hpp"
#include "model/model.hpp"
#include "support/text.hpp"

namespace hingefit {
namespace {

constexpr std::int64_t most_block_rows = 1 << 16;
constexpr std::int64_t most_block_outputs = 1 << 21;

ValueRange usual_range(const ColumnEncoding& input) {
  if (!input.range) return {.low = -max_magnitude, .high = max_magnitude};
  // Dates that level off are validated a quarter of the way ahead.
  const double ahead = input.range->span() / 4;
  return input.is_forecast() ? ValueRange{input.range->low - ahead, input.range->high + ahead}
                             : input.range->with_margin();
}

/// Refuses infinite inputs, and counts those that training did not prepare the model for.
class Surprises {
 public:
  explicit Surprises(const Encoding& encoding) : schema_(encoding.schema()), counts_(schema_.inputs.size()) {
    for (const ColumnEncoding& input : schema_.inputs) {
      if (input.kind == ColumnKind::category) continue;
      const ValueRange usual = usual_range(input);
      lows_.push_back(std::max(usual.low, -max_magnitude));
      highs_.push_back(std::min(usual.high, max_magnitude));
    }
  }

  void inspect(const Table& table, const EncodedRows& source, RowRange rows) {
    constexpr std::int64_t at_once = 1024;
    for (std::int64_t done = 0; done < rows.count; done += at_once) {
      const RowRange part{.first = rows.first + done, .count = std::min(at_once, rows.count - done)};
      if (!source.are_within(part, lows_, highs_)) look_closely(table, source.binding(), part);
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
      if (const ColumnEncoding& input = schema_.inputs[i]; count.far > 0 && input.range) {
        const std::string figures = input.kind == ColumnKind::number
                                        ? fmt::format(" of {:.7g} to {:.7g}, such as {:.7g}",
                                                      input.range->low, input.range->high, count.first_far)
                                        : "";
        warn(fmt::format("column {} has {} far outside the training range{}; the model {} there",
                         quote(input.name), counted(count.far, "row"), figures,
                         input.bounds ? "levels off" : "extrapolates"));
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
    std::int64_t far = 0;
    double first_far = 0;
  };

  void look_closely(const Table& table, const Binding& binding, RowRange rows) {
    for (std::int64_t row = rows.first; row < rows.first + rows.count; ++row) {
      for (std::size_t i = 0, slot = 0; i < counts_.size(); ++i) {
        const double value = binding.inputs[i][row];
        const bool is_category = schema_.inputs[i].kind == ColumnKind::category;
        Count& count = counts_[i];
        if (std::isnan(value)) {
          ++count.missing;
        } else if (is_category) {
          if (value == unknown_label && count.unknown++ == 0)
            count.first_unknown = binding.inputs[i].column().cells[row];
        } else if (value < lows_[slot] || value > highs_[slot]) {
          check_magnitude(table, binding.inputs[i].column(), row, value);
          if (count.far++ == 0) count.first_far = value;
        }
        slot += is_category ? 0 : 1;
      }
    }
  }

  const Schema& schema_;
  std::vector<Count> counts_;
  std::vector<double> lows_;  ///< Of the usual values, for each input that is not a category.
  std::vector<double> highs_;
};

void decode_block(const ModelData& model, std::span<const float> outputs, Predictions& block) {
  const int members = model.members();
  const int columns = block.columns;
  block.values.resize(block.rows * columns);
  model.encoding.decode_rows(outputs.data(), static_cast<int>(block.rows), members, block.rows * columns,
                             block.values.data());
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
  Surprises surprises(data_->encoding);

  Predictions block{.columns = data_->encoding.outputs()};
  const auto intervals =
      options.interval ? std::optional(Intervals(*data_, *options.interval)) : std::nullopt;
  const std::int64_t outputs_per_row = std::int64_t{members()} * block.columns;
  const std::int64_t block_rows =
      std::clamp<std::int64_t>(most_block_outputs / outputs_per_row, 1, most_block_rows);
  std::vector<float> outputs;
  for_each_part(table, [&](const Table& part, std::int64_t first_row) {
    const EncodedRows source = EncodedRows::for_prediction(data_->encoding, part);
    for (; block.first_row < first_row + part.rows; block.first_row += block.rows) {
      block.rows = std::min(block_rows, first_row + part.rows - block.first_row);
      const RowRange rows{.first = block.first_row - first_row, .count = block.rows};
      const auto predict_block = [&] {
        surprises.inspect(part, source, rows);
        outputs.resize(block.rows * outputs_per_row);
        inference->forward(source, rows, outputs);
        decode_block(*data_, outputs, block);
        if (intervals) intervals->add_to(block, source, rows.first);
      };
      checked_afterwards(predict_block, [&] { table.check_files(); });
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
    all.lower.insert(all.lower.end(), block.lower.begin(), block.lower.end());
    all.upper.insert(all.upper.end(), block.upper.begin(), block.upper.end());
    all.classes.insert(all.classes.end(), block.classes.begin(), block.classes.end());
  };
  predict_blocks(data, append, options);
  return all;
}

EncodedData Model::encode(const Dataset& data) const {
  const Encoding& encoding = data_->encoding;
  EncodedData encoded;
  for_each_part(data.table(), [&](const Table& part, std::int64_t /*first_row*/) {
    const bool has_targets = !match_columns(encoding.schema(), part).targets.empty();
    const EncodedRows rows =
        has_targets ? EncodedRows::for_training(encoding, part) : EncodedRows::for_prediction(encoding, part);
    rows.check_magnitudes();
    const RowShape& shape = rows.shape();
    const std::int64_t first = std::exchange(encoded.rows, encoded.rows + shape.rows);
    encoded.features.resize(encoded.rows * shape.inputs);
    encoded.targets.resize(encoded.rows * shape.targets);
    std::vector<float> weights(shape.weighted ? shape.rows : 0);
    rows.read({.first = 0, .count = shape.rows},
              {encoded.features.data() + (first * shape.inputs), shape.inputs,
               has_targets ? encoded.targets.data() + (first * shape.targets) : nullptr, shape.targets,
               weights.data()});
  });
  data.table().check_files();
  return encoded;
}

Predictions Model::predict(const MatrixView& inputs, const PredictOptions& options) const {
  return predict(Dataset(inputs), options);
}

}  // namespace hingefit
