#include "model/model_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <nlohmann/json.hpp>

#include "hingefit/errors.hpp"
#include "support/tensor_file.hpp"

namespace hingefit {
namespace {

using Json = nlohmann::json;

/// A later version may add keys. It raises this number if a release that ignored them would predict wrongly.
constexpr TensorFormat model_format{.name = "hingefit model", .version = 2};

void require(bool condition, const char* subject) {
  if (!condition) throw std::invalid_argument(subject);
}

template <class Choice>
Choice choice_in(const Json& json, const char* key) {
  const auto choice = choice_named<Choice>(json.at(key).get_ref<const std::string&>());
  require(choice.has_value(), key);
  return *choice;
}

int count_in(const Json& json, int most, const char* subject) {
  const auto count = json.get_ref<const std::uint64_t&>();
  require(count <= static_cast<std::uint64_t>(most), subject);
  return static_cast<int>(count);
}

template <class T>
void read_if_there(const Json& json, const char* key, T& value) {
  if (json.contains(key)) json.at(key).get_to(value);
}

std::optional<ValueRange> range_in(const Json& json, const char* key) {
  if (!json.contains(key)) return std::nullopt;
  const ValueRange range{.low = json.at(key).at(0), .high = json.at(key).at(1)};
  require(range.span() > 0 && std::isfinite(range.span()), key);
  return range;
}

Json describe(const ColumnEncoding& column) {
  Json json{{"name", column.name}, {"position", column.position}, {"kind", name_of(column.kind)}};
  if (column.kind == ColumnKind::category) {
    json["labels"] = column.labels;
    json["label_shares"] = column.label_shares;
  } else {
    json["offset"] = column.offset;
    json["scale"] = column.scale;
    json["fill"] = column.fill;
  }
  if (!column.label_values.empty()) json["label_values"] = column.label_values;
  if (!column.periods.empty()) json["periods"] = column.periods;
  if (column.limit > 0) json["limit"] = column.limit;
  if (!column.knots.empty()) json["knots"] = column.knots;
  if (!column.wave_turns.empty()) json["wave_turns"] = column.wave_turns;
  if (column.range) json["range"] = {column.range->low, column.range->high};
  if (column.bounds) json["bounds"] = {column.bounds->low, column.bounds->high};
  if (column.repeat > 0) json["repeat"] = column.repeat;
  if (column.is_embedded) json["embedded"] = true;
  if (column.flags_missing) json["flags_missing"] = true;
  const Notation& notation = column.notation;
  if (notation.decimal_mark) json["decimal_mark"] = std::string(1, *notation.decimal_mark);
  if (notation.date_order) json["date_order"] = name_of(*notation.date_order);
  if (!notation.unit.empty()) json["unit"] = notation.unit;
  if (notation.rounded) json["float32"] = true;
  if (notation.dash_is_missing) json["dash_is_missing"] = true;
  if (notation.na_is_label) json["na_is_label"] = true;
  if (notation.clock) json["clock"] = name_of(*notation.clock);
  if (column.kind == ColumnKind::date) json["first_year"] = notation.first_year;
  return json;
}

ColumnEncoding parse_column(const Json& json, int width) {
  ColumnEncoding column{.name = json.at("name"),
                        .position = count_in(json.at("position"), width - 1, "position"),
                        .kind = choice_in<ColumnKind>(json, "kind")};
  if (column.kind == ColumnKind::category) {
    json.at("labels").get_to(column.labels);
    json.at("label_shares").get_to(column.label_shares);
    read_if_there(json, "label_values", column.label_values);
    read_if_there(json, "embedded", column.is_embedded);
  } else {
    json.at("offset").get_to(column.offset);
    json.at("scale").get_to(column.scale);
    json.at("fill").get_to(column.fill);
    read_if_there(json, "periods", column.periods);
    read_if_there(json, "limit", column.limit);
    read_if_there(json, "knots", column.knots);
    read_if_there(json, "wave_turns", column.wave_turns);
    read_if_there(json, "repeat", column.repeat);
    column.range = range_in(json, "range");
    column.bounds = range_in(json, "bounds");
  }
  read_if_there(json, "dash_is_missing", column.notation.dash_is_missing);
  read_if_there(json, "na_is_label", column.notation.na_is_label);
  if (json.contains("clock")) column.notation.clock = choice_in<DateClock>(json, "clock");
  if (json.contains("first_year"))
    column.notation.first_year = count_in(json.at("first_year"), 9999, "first_year");
  read_if_there(json, "flags_missing", column.flags_missing);
  read_if_there(json, "unit", column.notation.unit);
  read_if_there(json, "float32", column.notation.rounded);
  if (json.contains("decimal_mark"))
    column.notation.decimal_mark = json.at("decimal_mark") == "," ? ',' : '.';
  if (json.contains("date_order")) column.notation.date_order = choice_in<DateOrder>(json, "date_order");

  const std::size_t labels = column.labels.size();
  require(column.kind != ColumnKind::text, "kind");
  require(labels <= max_labels && column.label_shares.size() == labels &&
              (column.label_values.empty() || column.label_values.size() == labels),
          "labels");
  require(std::ranges::all_of(column.label_shares, [](double share) { return share >= 0 && share <= 1; }),
          "label_shares");
  require(column.scale >= 0 && std::isfinite(column.inverse_scale()), "scale");
  require(column.periods.size() <= 64 &&
              std::ranges::all_of(column.periods, [](double period) { return period > 0; }),
          "periods");
  require(column.limit >= 0, "limit");
  require(column.repeat == 0 || (column.repeat >= 1 && column.bounds), "repeat");
  require(column.knots.size() != 1 && column.knots.size() <= 4096 &&
              std::ranges::all_of(column.knots, [](float knot) { return std::abs(knot) < 1e30F; }) &&
              std::ranges::adjacent_find(column.knots, std::greater_equal()) == column.knots.end(),
          "knots");
  require(column.wave_turns.size() <= (column.knots.empty() ? 0 : 64) &&
              std::ranges::all_of(column.wave_turns, [](float turns) { return turns > 0 && turns <= 1e6F; }),
          "wave_turns");
  return column;
}

Json describe(const Schema& schema) {
  Json json{{"task", name_of(schema.task)},
            {"columns", schema.width},
            {"named", schema.named},
            {"missing", schema.missing}};
  if (schema.output_activation != OutputActivation::none)
    json["output_activation"] = name_of(schema.output_activation);
  if (!schema.quantiles.empty()) json["quantiles"] = schema.quantiles;
  if (schema.loss) json["loss"] = name_of(*schema.loss);
  if (schema.image) json["image"] = {schema.image->width, schema.image->height};
  for (const ColumnEncoding& input : schema.inputs) json["inputs"].push_back(describe(input));
  for (const ColumnEncoding& target : schema.targets) json["targets"].push_back(describe(target));
  return json;
}

Schema parse_schema(const Json& json) {
  Schema schema{.task = choice_in<Task>(json, "task"),
                .width = count_in(json.at("columns"), max_columns, "columns"),
                .named = json.at("named")};
  json.at("missing").get_to(schema.missing);
  require(schema.width > 0 && schema.missing.size() <= max_missing_spellings, "columns");
  std::vector<bool> taken(schema.width);
  const auto parse_columns = [&](const char* key, std::vector<ColumnEncoding>& columns) {
    for (const Json& column : json.at(key)) {
      columns.push_back(parse_column(column, schema.width));
      require(!taken[columns.back().position], "position");
      taken[columns.back().position] = true;
    }
    require(!columns.empty() && std::ranges::is_sorted(columns, {}, &ColumnEncoding::position), key);
  };
  parse_columns("inputs", schema.inputs);
  parse_columns("targets", schema.targets);
  const bool classifies = schema.task == Task::classification;
  for (const ColumnEncoding& target : schema.targets) {
    require(classifies ? target.labels.size() > 1 && schema.targets.size() == 1
                       : target.kind == ColumnKind::number,
            "targets");
  }
  if (json.contains("output_activation"))
    schema.output_activation = choice_in<OutputActivation>(json, "output_activation");
  if (json.contains("loss")) schema.loss = choice_in<Loss>(json, "loss");
  if (json.contains("image"))
    schema.image = {count_in(json.at("image").at(0), INT_MAX, "image"),
                    count_in(json.at("image").at(1), INT_MAX, "image")};
  read_if_there(json, "quantiles", schema.quantiles);
  require(
      are_quantile_levels(schema.quantiles) && schema.quantiles.empty() == (schema.loss != Loss::quantile),
      "quantiles");
  require(schema.loss != Loss::cross_entropy &&
              (!classifies || (!schema.loss && schema.output_activation == OutputActivation::none)),
          "loss");
  return schema;
}

// Calls use(key, field) for each setting that a kind may lack.
void for_each_setting(auto& encoding, const auto& use) {
  use("inputs", encoding.inputs);
  use("low", encoding.low);
  use("high", encoding.high);
  use("levels", encoding.levels);
  use("features", encoding.features);
  use("table_bits", encoding.table_bits);
  use("coarsest", encoding.coarsest);
  use("finest", encoding.finest);
  use("knots", encoding.knots);
  use("frequency", encoding.frequency);
  use("labels", encoding.labels);
}

Json describe(const InputEncoding& encoding) {
  Json json{{"kind", name_of(encoding.kind)}};
  if (encoding.kind == EncodingKind::hash_grid) json["interpolation"] = name_of(encoding.interpolation);
  for_each_setting(encoding, [&]<class T>(const char* key, const T& value) {
    if (value != T()) json[key] = value;
  });
  return json;
}

InputEncoding parse_encoding(const Json& json) {
  InputEncoding encoding{.kind = choice_in<EncodingKind>(json, "kind")};
  if (json.contains("interpolation"))
    encoding.interpolation = choice_in<Interpolation>(json, "interpolation");
  for_each_setting(encoding, [&]<class T>(const char* key, T& value) {
    if (!json.contains(key)) return;
    if constexpr (std::same_as<T, int>) {
      value = count_in(json.at(key), INT_MAX, key);
    } else if constexpr (std::same_as<T, std::vector<int>>) {
      for (const Json& item : json.at(key)) value.push_back(count_in(item, INT_MAX, key));
    } else {
      json.at(key).get_to(value);
    }
  });
  return encoding;
}

std::vector<ParameterTensor> parts_of(const Architecture& architecture, int members) {
  std::vector<ParameterTensor> parts = architecture.tensors();
  for (ParameterTensor& part : parts) {
    if (members > 1) part.shape.insert(part.shape.begin(), members);
  }
  return parts;
}

constexpr const char* errors_name = "held_out_errors";
constexpr const char* forecast_name = "forecast_errors";

std::vector<float> parse_errors(const Tensor& tensor, const Encoding& encoding) {
  require(encoding.task() == Task::regression && !tensor.doubles && tensor.shape.size() == 2 &&
              tensor.shape[0] == encoding.outputs() && tensor.shape[1] > 0,
          errors_name);
  std::vector<float> errors(tensor.bytes.size() / sizeof(float));
  std::memcpy(errors.data(), tensor.bytes.data(), tensor.bytes.size());
  require(std::ranges::all_of(errors, [](float error) { return error >= 0 && std::isfinite(error); }),
          errors_name);
  return errors;
}

/// Evenly thinned and rounded, since it is only for drawing.
std::string describe(const std::vector<LossPoint>& history) {
  constexpr std::size_t most_points = 200;
  const bool has_few_checks =
      std::ranges::count_if(history, [](const LossPoint& point) { return point.held_out.has_value(); }) <= 64;
  // A history that was read from a file is short enough to be written whole.
  const std::size_t every = history.size() <= most_points ? 1 : 1 + (history.size() / 128);
  std::string text;
  for (std::size_t i = 0; i < history.size(); ++i) {
    const LossPoint& point = history[i];
    const bool is_kept = i % every == 0 || i + 1 == history.size() || (has_few_checks && point.held_out);
    if (!is_kept || !std::isfinite(point.training + point.held_out.value_or(0))) continue;
    text += fmt::format("{}[{},{:.4g}{}]", text.empty() ? "" : ",", point.epoch, point.training,
                        point.held_out ? fmt::format(",{:.4g}", *point.held_out) : "");
  }
  return "[" + text + "]";
}

std::vector<LossPoint> parse_history(const Json& points) {
  std::vector<LossPoint> history;
  for (const Json& point : points) {
    require(point.at(0).is_number_integer(), "history");
    history.push_back({.epoch = point.at(0).get<std::int64_t>(), .training = point.at(1).get<double>()});
    if (point.size() > 2) history.back().held_out = point.at(2).get<double>();
  }
  return history;
}

std::vector<float> parse_parameters(const TensorFile& contents, const Architecture& architecture, int members,
                                    const std::string& prefix) {
  // The shapes are checked first, so that the file's own size bounds the memory.
  const std::vector<ParameterTensor> parts = parts_of(architecture, members);
  std::size_t bytes = 0;
  for (const ParameterTensor& part : parts) {
    const Tensor& tensor = contents.tensors.at(prefix + part.name);
    require(!tensor.doubles && tensor.shape == part.shape, "a tensor's shape");
    bytes += tensor.bytes.size();
  }
  std::vector<float> parameters(bytes / sizeof(float));
  const std::int64_t stride = architecture.parameter_count();
  for (const ParameterTensor& part : parts) {
    const char* values = contents.tensors.at(prefix + part.name).bytes.data();
    const std::size_t size = part.count * sizeof(float);
    for (int member = 0; member < members; ++member) {
      std::memcpy(&parameters[(member * stride) + part.offset], values + (member * size), size);
    }
  }
  require(std::ranges::all_of(parameters, [](float value) { return std::isfinite(value); }), "a weight");
  return parameters;
}

// Returns the values, which the contents only view.
std::vector<std::vector<float>> add_parameters(TensorFile& contents, const Architecture& architecture,
                                               std::span<const float> parameters, const std::string& prefix) {
  const std::int64_t stride = architecture.parameter_count();
  const auto members = static_cast<int>(std::ssize(parameters) / stride);
  const std::vector<ParameterTensor> parts = parts_of(architecture, members);
  std::vector<std::vector<float>> values(parts.size());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    for (int member = 0; member < members; ++member) {
      const float* first = &parameters[(member * stride) + parts[i].offset];
      values[i].insert(values[i].end(), first, first + parts[i].count);
    }
    contents.tensors[prefix + parts[i].name] = Tensor::of(values[i], parts[i].shape);
  }
  return values;
}

Json describe(const Architecture& architecture, std::size_t parameters) {
  return {{"widths", architecture.widths},
          {"activation", name_of(architecture.activation)},
          {"members", parameters / architecture.parameter_count()}};
}

Architecture parse_layers(const Json& network) {
  Architecture architecture{.activation = choice_in<Activation>(network, "activation")};
  for (const Json& width : network.at("widths"))
    architecture.widths.push_back(count_in(width, max_width, "widths"));
  return architecture;
}

Spread parse_spread(const TensorFile& contents, const Json& network, const Encoding& encoding) {
  Spread spread{.architecture = parse_layers(network),
                .least = network.at("bounds").at(0),
                .most = network.at("bounds").at(1)};
  const int members = count_in(network.at("members"), max_members, "members");
  check_size(spread.architecture, members);
  require(spread.architecture.inputs() == Spread::inputs_for(encoding) &&
              spread.architecture.outputs() == encoding.outputs() && spread.least > -100 &&
              spread.least <= spread.most && spread.most < 100,
          "spread");
  spread.parameters = parse_parameters(contents, spread.architecture, members, "spread.");
  return spread;
}

ModelData parse_model(const TensorFile& contents) {
  const Json network = Json::parse(contents.metadata.at("network"));
  Schema schema = parse_schema(Json::parse(contents.metadata.at("encoding")));
  if (contents.metadata.at("version") == "1") {
    // It was trained with any dashes as missing values.
    for (ColumnEncoding& input : schema.inputs) input.notation.dash_is_missing = input.flags_missing;
  }
  ModelData model{.encoding = Encoding(std::move(schema)), .architecture = parse_layers(network)};
  Architecture& architecture = model.architecture;
  const int members = count_in(network.at("members"), max_members, "members");
  std::vector<InputEncoding> encodings;
  for (const Json& encoding : network.value("encodings", Json::array()))
    encodings.push_back(parse_encoding(encoding));
  architecture.encoder = Encoder(model.encoding.features(), encodings);
  check_size(architecture, members);
  require(architecture.widths.front() ==
                  (architecture.encoder ? architecture.encoder.features() : model.encoding.features()) &&
              architecture.outputs() == model.encoding.outputs(),
          "widths");

  model.parameters = parse_parameters(contents, architecture, members, "");
  if (network.contains("spread")) model.spread = parse_spread(contents, network.at("spread"), model.encoding);
  if (contents.tensors.contains(errors_name))
    model.errors = parse_errors(contents.tensors.at(errors_name), model.encoding);
  if (contents.tensors.contains(forecast_name)) {
    model.forecast.errors = parse_errors(contents.tensors.at(forecast_name), model.encoding);
    network.at("forecast_growth").get_to(model.forecast.growth);
    require(std::ssize(model.forecast.growth) == model.encoding.outputs() &&
                std::ranges::min(model.forecast.growth) >= 0,
            "forecast_growth");
  }
  if (contents.metadata.contains("history"))
    model.history = parse_history(Json::parse(contents.metadata.at("history")));
  return model;
}

}  // namespace

void write_model(const ModelData& model, const ByteSink& write) {
  const Architecture& architecture = model.architecture;
  Json network = describe(architecture, model.parameters.size());
  if (const std::optional<Spread>& spread = model.spread) {
    network["spread"] = describe(spread->architecture, spread->parameters.size());
    network["spread"]["bounds"] = {spread->least, spread->most};
  }
  for (const InputEncoding& encoding : architecture.encoder.encodings())
    network["encodings"].push_back(describe(encoding));
  if (!model.forecast.growth.empty()) network["forecast_growth"] = model.forecast.growth;
  TensorFile contents{
      .metadata = {{"network", network.dump()}, {"encoding", describe(model.encoding.schema()).dump()}}};
  if (!model.history.empty()) contents.metadata["history"] = describe(model.history);
  const auto values = add_parameters(contents, architecture, model.parameters, "");
  std::vector<std::vector<float>> of_spread;
  if (model.spread)
    of_spread = add_parameters(contents, model.spread->architecture, model.spread->parameters, "spread.");
  const auto add_errors = [&](const char* name, const std::vector<float>& errors) {
    const std::int64_t targets = model.encoding.outputs();
    if (!errors.empty()) contents.tensors[name] = Tensor::of(errors, {targets, std::ssize(errors) / targets});
  };
  add_errors(errors_name, model.errors);
  add_errors(forecast_name, model.forecast.errors);
  write_tensor_file(contents, model_format, write);
}

ModelData read_model(const InputFile& file) {
  const TensorFile contents = read_tensor_file(file, model_format);
  const auto fault = [&](std::string_view what) {
    return InputError(fmt::format("{} is not a valid model: {}", file.name(), what));
  };
  try {
    return checked_afterwards([&] { return parse_model(contents); }, [&] { file.check_unchanged(); });
  } catch (const Json::exception&) {
    throw fault("its description cannot be read");
  } catch (const std::out_of_range&) {
    throw fault("a part is lacking");
  } catch (const std::invalid_argument& error) {
    throw fault(fmt::format("{} is wrong", error.what()));
  } catch (const Error& error) {
    throw fault(error.what());
  }
}

}  // namespace hingefit
