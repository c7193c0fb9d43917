#include "data/on_demand.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <numeric>

#include "data/binding.hpp"
#include "hingefit/errors.hpp"

namespace hingefit {
namespace {

std::int64_t rows_at_once(const RowProvider& provider) {
  return std::clamp<std::int64_t>((4 << 20) / (provider.inputs + provider.targets), 16, 1 << 17);
}

Table table_with(const RowProvider& provider, std::span<const std::int64_t> rows, std::string source) {
  const auto values =
      std::make_shared<std::vector<float>>(rows.size() * (provider.inputs + provider.targets));
  float* targets = values->data() + (rows.size() * provider.inputs);
  provider.read(rows, values->data(), targets);
  Table table = table_of(MatrixView::row_major(values->data(), std::ssize(rows), provider.inputs),
                         MatrixView::row_major(targets, std::ssize(rows), provider.targets),
                         {.names = provider.names}, std::move(source));
  if (provider.classes) table.columns.back().kind = ColumnKind::category;
  table.layout = "rows made on demand";
  table.storage = {values};
  return table;
}

class OnDemandRows final : public RowSource {
 public:
  OnDemandRows(const Encoding& encoding, const Table& table)
      : RowSource({.rows = table.rows, .inputs = encoding.features(), .targets = encoding.row_targets()}),
        encoding_(&encoding),
        table_(&table) {
    const RowProvider& provider = table.on_demand->provider;
    const Matches matches = match_columns(encoding.schema(), table);
    const auto is_number = [](const ColumnEncoding& input) { return input.kind != ColumnKind::category; };
    if (std::ssize(matches.inputs) != provider.inputs || std::ssize(matches.targets) != provider.targets ||
        !std::ranges::is_sorted(matches.inputs) || !std::ranges::is_sorted(matches.targets) ||
        matches.targets.front() != provider.inputs ||
        !std::ranges::all_of(encoding.schema().inputs, is_number)) {
      throw InputError(table.source +
                       " must have just the training data's inputs and targets, in their order");
    }
  }

  void gather(std::span<const std::int64_t> rows, const RowBuffer& out) const override {
    const RowProvider& provider = table_->on_demand->provider;
    const std::size_t width = provider.inputs + provider.targets;
    const std::size_t most_rows = std::clamp<std::size_t>(4096 / width, 1, 16) * 16;
    thread_local std::vector<float> values;
    values.resize(std::max(values.size(), most_rows * width));
    for (std::int64_t done = 0; done < std::ssize(rows);) {
      const auto part = rows.subspan(done, std::min(most_rows, rows.size() - done));
      const std::span inputs = std::span(values).first(part.size() * provider.inputs);
      float* targets = inputs.data() + inputs.size();
      provider.read(part, inputs.data(), targets);
      if (table_->on_demand->formula == nullptr) check_inputs(part, inputs);
      const RowBuffer rest = out.from(done);
      encoding_->encode_rows(inputs.data(), static_cast<int>(part.size()), rest.inputs, rest.input_stride);
      if (out.targets != nullptr) encode_targets(part, targets, rest);
      done += std::ssize(part);
    }
  }

  [[nodiscard]] std::optional<RowFormula> formula() const override {
    const Schema& schema = encoding_->schema();
    const ColumnEncoding& target = schema.targets.front();
    const bool has_classes = schema.task == Task::classification;
    const bool is_plain = std::ranges::all_of(schema.inputs, &ColumnEncoding::is_plain) &&
                          (has_classes ? target.label_values == std::vector{0.0, 1.0} : target.is_plain());
    if (table_->on_demand->formula == nullptr || !is_plain || shape().targets > 1) return std::nullopt;
    return RowFormula{.task = table_->on_demand->formula,
                      .scaling = encoding_->scaling(),
                      .target_offset = has_classes ? 0 : target.offset,
                      .target_inverse_scale = has_classes ? 1 : target.inverse_scale()};
  }

 private:
  [[noreturn]] void refuse(std::int64_t row, std::string_view what, float value) const {
    throw InputError(fmt::format("{}: row {} has {}: {}", table_->source, row + 1, what, value));
  }

  void check_inputs(std::span<const std::int64_t> rows, std::span<const float> inputs) const {
    const auto is_infinite = [](float value) { return std::abs(value) > FLT_MAX; };
    if (std::ranges::count_if(inputs, is_infinite) == 0) return;
    const auto fault = std::ranges::find_if(inputs, is_infinite);
    refuse(rows[(fault - inputs.begin()) / table_->on_demand->provider.inputs], "an infinite input", *fault);
  }

  void encode_targets(std::span<const std::int64_t> rows, const float* targets, const RowBuffer& out) const {
    const bool has_classes = encoding_->task() == Task::classification;
    const auto count = static_cast<int>(encoding_->schema().targets.size());
    for (int t = 0; t < count; ++t) {
      const ColumnEncoding& column = encoding_->schema().targets[t];
      const std::vector<double>& labels = column.label_values;
      for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
        const float value = targets[(i * count) + t];
        if (!std::isfinite(value)) refuse(rows[i], "a target that is not finite", value);
        const auto label = std::ranges::lower_bound(labels, value);
        if (has_classes && (label == labels.end() || *label != value)) {
          refuse(rows[i], "a class that is too rare to be in the sample of rows", value);
        }
        out.targets[(i * out.target_stride) + t] =
            has_classes ? static_cast<float>(label - labels.begin()) : column.encode_value(value);
      }
    }
    encoding_->repeat_targets(out.targets, std::ssize(rows), out.target_stride);
  }

  const Encoding* encoding_;
  const Table* table_;
};

}  // namespace

Table on_demand_table(RowProvider provider, const std::string& source, const math::SyntheticTask* formula) {
  if (!provider.read) throw OptionError("RowProvider::read is not set");
  if (provider.rows < 1 || provider.rows > std::int64_t{1} << 56 || provider.inputs < 1 ||
      provider.targets < 1 || provider.inputs > max_columns - provider.targets) {
    throw OptionError(fmt::format("a RowProvider cannot have {} rows of {} inputs and {} targets",
                                  provider.rows, provider.inputs, provider.targets));
  }
  std::vector<std::int64_t> rows(std::min(provider.rows, rows_at_once(provider)));
  const math::Permutation order(provider.rows, math::Random(0));
  for (std::int64_t i = 0; i < std::ssize(rows); ++i) rows[i] = order(i);
  std::ranges::sort(rows);
  Table sample = table_with(provider, rows, source);
  if (sample.rows == provider.rows) return sample;

  Table table = sample;
  table.rows = provider.rows;
  for (Column& column : table.columns) column.cells = {};
  sample.source = "a sample of " + source;
  table.on_demand = std::make_shared<OnDemand>(
      OnDemand{.provider = std::move(provider), .formula = formula, .sample = std::move(sample)});
  return table;
}

void for_each_part(const Table& table, const std::function<void(const Table&, std::int64_t)>& use) {
  if (!table.on_demand) return use(table, 0);
  std::vector<std::int64_t> rows(rows_at_once(table.on_demand->provider));
  for (std::int64_t first = 0; first < table.rows; first += std::ssize(rows)) {
    rows.resize(std::min(std::ssize(rows), table.rows - first));
    std::iota(rows.begin(), rows.end(), first);
    use(table_with(table.on_demand->provider, rows, fmt::format("{}, after row {}", table.source, first)),
        first);
  }
}

std::unique_ptr<RowSource> encoded_on_demand(const Encoding& encoding, const Table& table) {
  return std::make_unique<OnDemandRows>(encoding, table);
}

Dataset rows_on_demand(RowProvider provider) {
  return Dataset(std::make_shared<Table>(on_demand_table(std::move(provider), "the data")));
}

}  // namespace hingefit
