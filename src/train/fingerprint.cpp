#include "train/fingerprint.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "data/column_statistics.hpp"
#include "data/on_demand.hpp"
#include "model/model.hpp"
#include "support/checksum.hpp"
#include "support/ranks.hpp"
#include "support/text.hpp"
#include "train/options.hpp"

namespace hingefit {
namespace {

constexpr const char* data_setting = "data";
constexpr const char* split_setting = "split";
constexpr const char* validation_setting = "--validation";

constexpr std::int64_t rows_to_glance_at = 64;

Fingerprint::Settings given_options(const TrainOptions& options) {
  Fingerprint::Settings settings;
  const auto add = [&]<class T>(const char* name, const std::optional<T>& value) {
    if constexpr (std::is_enum_v<T>) {
      if (value) settings[name] = name_of(*value);
    } else {
      if (value) settings[name] = fmt::to_string(*value);
    }
  };
  add("--preset", std::optional(options.preset));
  add("--task", requested_task(options));
  add("--activation", options.activation);
  add("--output-activation", options.output_activation);
  add("--dropout", options.dropout);
  add("--features", options.features);
  add("--loss", options.loss);
  add("--huber-delta", options.huber_delta);
  add("--optimizer", options.optimizer);
  add("--learning-rate", options.learning_rate);
  add("--schedule", options.schedule);
  add("--warm-up", options.warm_up);
  add("--momentum", options.momentum);
  add("--beta2", options.beta2);
  add("--weight-decay", options.weight_decay);
  add("--batch-size", options.batch_size);
  add("--epochs", options.epochs);
  add("--models", options.models);
  add("--held-out", options.held_out);
  add("--patience", options.patience);
  add("--seed", std::optional(options.seed));
  add("--precision", std::optional(options.compute.precision));
  if (const auto& widths = options.hidden.widths)
    settings["--hidden"] = widths->empty() ? "none" : fmt::to_string(fmt::join(*widths, ","));
  if (!options.quantiles.empty()) settings["--quantiles"] = fmt::to_string(fmt::join(options.quantiles, ","));
  for (const ParameterGroup& group : options.parameter_groups) {
    settings["--parameter-group"] +=
        fmt::format("{}:learning-rate={},weight-decay={} ", group.parameters,
                    group.learning_rate.value_or(NAN), group.weight_decay.value_or(NAN));
  }
  for (const auto& [encoding, columns] : options.encodings) {
    settings["--encoding"] += fmt::format(
        "{}:{}{},levels={},features={},table-bits={},coarsest={},finest={},interpolation={},frequency={} ",
        name_of(encoding.kind), fmt::join(columns, ","), fmt::join(encoding.inputs, ","), encoding.levels,
        encoding.features, encoding.table_bits, encoding.coarsest, fmt::join(encoding.finest, "x"),
        name_of(encoding.interpolation), encoding.frequency);
  }
  if (options.init) {
    const std::vector<float>& parameters = options.init->data().parameters;
    Checksum checksum;
    checksum.add({reinterpret_cast<const char*>(parameters.data()), parameters.size() * sizeof(float)});
    settings["--init"] = "the weights with hash " + checksum.text();
  }
  if (options.effort != Effort::normal) settings["--effort"] = name_of(options.effort);
  if (options.split != Split::random) settings["--split"] = name_of(options.split);
  if (!options.split_column.empty()) settings["--split-column"] = options.split_column;
  if (!options.shuffle) settings["--no-shuffle"] = "set";
  if (!options.scaling) settings["--no-scaling"] = "set";
  return settings;
}

std::string glance_at(const Table& whole) {
  const Table& table = sample_of(whole);
  Checksum checksum;
  for (const Column& column : table.columns) {
    checksum.add(fmt::format("{} {} {}\n", name_of(column.role), name_of(column.kind),
                             fmt::join(column.labels, "\n")));
  }
  checksum.add(fmt::to_string(fmt::join(table.missing, "\n")));
  const std::int64_t count = std::min(table.rows, rows_to_glance_at);
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t row = (table.rows - 1) * i / std::max<std::int64_t>(count - 1, 1);
    table.will_read(row, 1);
    for (const Column& column : table.columns) {
      const double value = column.cells.first != nullptr ? column.cells[row] : 0;
      checksum.add({reinterpret_cast<const char*>(&value), sizeof value});
    }
  }
  return fmt::format("{} rows with hash {}", whole.rows, checksum.text());
}

std::string hash_of(const RowSource& rows) {
  const std::int64_t block = 1 + ((1 << 16) / rows.shape().inputs);
  Checksum checksum;
  for (std::int64_t first = 0; first < rows.shape().rows; first += block) {
    const std::int64_t count = std::min(block, rows.shape().rows - first);
    const DenseRows part = DenseRows::copy_of(rows, {.first = first, .count = count});
    checksum.add({reinterpret_cast<const char*>(part.row(0)), count * part.stride() * sizeof(float)});
  }
  return checksum.text();
}

}  // namespace

void require_same_training(const TrainOptions& options, const Table& table) {
  if (options.communicator == nullptr) return;
  std::string text = "data of " + glance_at(table);
  for (const auto& [name, value] : given_options(options))
    text += fmt::format(", {} {}", name, printable(value));
  if (options.validation) text += ", --validation of " + glance_at(options.validation->table());
  require_agreement(options.communicator, text);
}

Fingerprint::Fingerprint(const TrainOptions& options, const Table& table, const Encoding& encoding,
                         std::uint64_t split_digest, std::uint64_t validation_digest)
    : options_(&options), table_(&table), encoding_(&encoding), settings_(given_options(options)) {
  settings_["--task"] = name_of(encoding.task());
  settings_[data_setting] = fmt::to_string(encoding.data_digest());
  if (!options.split_column.empty()) settings_[split_setting] = fmt::to_string(split_digest);
  if (options.validation)
    settings_[validation_setting] = fmt::format("the rows with hash {:016x}", validation_digest);
}

Fingerprint::Settings Fingerprint::as_in_version_1() const {
  Settings settings = settings_;
  settings[data_setting] = fmt::to_string(chained_digest(sample_of(*table_)));
  settings.erase(split_setting);
  if (options_->validation) {
    settings[validation_setting] =
        "the rows with hash " + hash_of(*encoding_->training_rows(options_->validation->table()));
  }
  return settings;
}

std::optional<std::string> Fingerprint::difference(const Settings& saved, bool is_version_1) const {
  const Settings own = is_version_1 ? as_in_version_1() : settings_;
  const auto shown = [](const Settings& settings, const std::string& name) {
    return settings.contains(name) ? printable(settings.at(name)) : "not given";
  };
  const auto differs = [&](const std::string& name) { return shown(saved, name) != shown(own, name); };
  if (differs(data_setting)) return "on other data";
  for (const Settings* side : {&saved, &own}) {
    for (const auto& [name, value] : *side) {
      if (!name.starts_with("--") || !differs(name)) continue;
      return fmt::format("with other options: {} was {}, and is now {}", printable(name), shown(saved, name),
                         shown(own, name));
    }
  }
  if (differs(split_setting)) return "on other data in the --split-column";
  return std::nullopt;
}

}  // namespace hingefit
