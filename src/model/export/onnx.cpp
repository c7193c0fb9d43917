#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numbers>

#include "data/label_codes.hpp"
#include "hingefit/errors.hpp"
#include "hingefit/export.hpp"
#include "hingefit/text.hpp"
#include "model/export/onnx_encoder.hpp"
#include "model/model.hpp"

namespace hingefit {
namespace {

using onnx::Graph;
using onnx::Type;
using onnx::Value;

/// Protocol buffers end at 2 GiB.
constexpr std::size_t most_parameters = 500'000'000;

/// Whether rounding to float32 would move a value by a noticeable share of its deviation.
bool is_too_fine_for_floats(const ColumnEncoding& column) {
  return (column.scale > 0 && std::abs(column.offset) > 500 * column.scale) ||
         std::abs(column.offset) + column.scale > 1e30 || (column.scale > 0 && column.scale < 1e-30);
}

Type input_type(const Schema& schema) {
  const auto needs_doubles = [](const ColumnEncoding& column) {
    if (column.kind == ColumnKind::date) return true;
    return (!column.notation.rounded && is_too_fine_for_floats(column)) ||
           std::ranges::any_of(label_numbers(column), [](double value) { return std::abs(value) > 1 << 24; });
  };
  return std::ranges::any_of(schema.inputs, needs_doubles) ? Type::float64 : Type::float32;
}

/// The nodes from the inputs to the features. Like Encoding, they standardise in double and then round.
class Preprocessing {
 public:
  Preprocessing(Graph& graph, const Encoding& encoding, const Value& inputs, Type type)
      : graph_(graph), encoding_(encoding), type_(type), inputs_(graph.cast(inputs, Type::float64)) {}

  Value features() {
    const std::vector<ColumnEncoding>& columns = encoding_.schema().inputs;
    std::vector<Value> parts;
    std::vector<std::int64_t> numbers;
    for (int i = 0; i < std::ssize(columns); ++i) {
      if (encoding_.slots(i).value >= 0) numbers.push_back(i);
    }
    if (!numbers.empty()) parts.push_back(standardize(numbers));
    for (int i = 0; i < std::ssize(columns); ++i) {
      const ColumnEncoding& column = columns[i];
      if (column.extra_features() == 0) continue;
      const Value value = graph_.columns(inputs_, {i});
      const Value present = holds_numbers(column) ? is_present(value) : graph_.node("Equal", {value, value});
      if (column.one_hot_width() > 0) parts.push_back(one_hot(column, value));
      if (column.is_embedded) parts.push_back(label_index(encoding_.input_code(i).labels, value));
      if (!column.periods.empty()) parts.push_back(cycles(column, bounded(value, {i}), present));
      if (column.ramps() > 0)
        add_bends(column, graph_.columns(parts.front(), {encoding_.slots(i).value}), parts);
      if (column.flags_missing) parts.push_back(graph_.cast(graph_.node("Not", {present}), Type::float32));
    }
    return graph_.node("Concat", parts, {{"axis", 1}});
  }

 private:
  Value equals(const Value& values, std::vector<double> codes) {
    for (double& code : codes) code = type_ == Type::float32 ? static_cast<float>(code) : code;
    return graph_.node("Equal", {values, graph_.constant(codes)});
  }

  Value is_present(const Value& values) {
    Value present = graph_.node("Equal", {values, values});
    for (const double missing : encoding_.missing().numbers())
      present = graph_.node("And", {present, graph_.node("Not", {equals(values, {missing})})});
    return present;
  }

  /// Rounds the columns that are rounded when they are read from text.
  Value as_read(const Value& values, const std::vector<std::int64_t>& numbers) {
    if (type_ == Type::float32) return values;
    std::vector<std::int64_t> flags(numbers.size());
    for (std::size_t i = 0; i < flags.size(); ++i)
      flags[i] = encoding_.schema().inputs[numbers[i]].notation.rounded ? 1 : 0;
    const Value rounded = graph_.cast(graph_.cast(values, Type::float32), Type::float64);
    return graph_.node("Where", {graph_.cast(graph_.constant(flags), Type::boolean), rounded, values});
  }

  Value bounded(const Value& values, const std::vector<std::int64_t>& numbers) {
    std::vector<double> lows;
    std::vector<double> highs;
    std::vector<double> steps;
    for (const std::int64_t i : numbers) {
      const ColumnEncoding& column = encoding_.schema().inputs[i];
      lows.push_back(column.bounds ? column.bounds->low : -max_magnitude);
      highs.push_back(column.bounds ? column.bounds->high : max_magnitude);
      steps.push_back(column.repeat);
    }
    if (std::ranges::min(highs) == max_magnitude) return values;
    const auto clamped = [&] {
      return graph_.node("Min",
                         {graph_.node("Max", {values, graph_.constant(lows)}), graph_.constant(highs)});
    };
    if (std::ranges::max(steps) == 0) return clamped();
    // What is left of the distance, after whole steps, is taken from the far side of one step.
    std::vector<double> divisors = steps;
    for (double& divisor : divisors) divisor = std::max(divisor, 1.0);
    const Value nearest = clamped();
    const Value excess = graph_.node("Sub", {values, nearest});
    const Value rest = graph_.node("Mod", {excess, graph_.constant(divisors)}, {{"fmod", 1}});
    const Value whole_step = graph_.node("Mul", {graph_.node("Sign", {rest}), graph_.constant(divisors)});
    const Value repeats = graph_.node("Sign", {graph_.constant(steps)});
    return graph_.node("Add",
                       {nearest, graph_.node("Mul", {repeats, graph_.node("Sub", {rest, whole_step})})});
  }

  Value standardize(const std::vector<std::int64_t>& numbers) {
    constexpr double no_limit = 1e300;
    std::vector<double> fills;
    std::vector<double> offsets;
    std::vector<double> gains;
    std::vector<double> limits;
    for (const std::int64_t i : numbers) {
      const ColumnEncoding& column = encoding_.schema().inputs[i];
      fills.push_back(column.fill);
      offsets.push_back(column.offset);
      gains.push_back(column.inverse_scale());
      limits.push_back(column.limit > 0 ? column.limit : no_limit);
    }
    const Value values = graph_.columns(inputs_, numbers);
    const Value filled = graph_.node(
        "Where", {is_present(values), bounded(as_read(values, numbers), numbers), graph_.constant(fills)});
    Value z =
        graph_.node("Mul", {graph_.node("Sub", {filled, graph_.constant(offsets)}), graph_.constant(gains)});
    if (std::ranges::min(limits) < no_limit) {
      const Value size = graph_.node("Abs", {z});
      const Value within = graph_.node("Min", {size, graph_.constant(limits)});
      const Value beyond = graph_.node("Add", {graph_.node("Sub", {size, within}), graph_.scalar(1.0)});
      z = graph_.node("Mul",
                      {graph_.node("Sign", {z}), graph_.node("Add", {within, graph_.node("Log", {beyond})})});
    }
    return graph_.cast(z, Type::float32);
  }

  Value one_hot(const ColumnEncoding& column, const Value& value) {
    const Value hits = graph_.cast(equals(value, label_codes(column)), Type::float32);
    const Value unknown =
        graph_.node("Sub", {graph_.scalar(1.0F), graph_.reduce("ReduceMax", hits, 1, true)});
    const std::vector<float> shares(column.label_shares.begin(), column.label_shares.end());
    return graph_.node("Add", {hits, graph_.node("Mul", {unknown, graph_.constant(shares)})});
  }

  // A binary search, since there may be a million labels.
  Value label_index(std::span<const math::LabelCode> labels, const Value& value) {
    std::vector<double> codes;
    std::vector<float> indices;
    for (const math::LabelCode& label : labels) {
      codes.push_back(type_ == Type::float32 ? static_cast<float>(label.code) : label.code);
      indices.push_back(static_cast<float>(label.index));
    }
    codes.resize(std::bit_ceil(codes.size()), codes.back());
    indices.resize(codes.size(), indices.back());
    const Value rising = graph_.constant(codes);
    Value found = graph_.scalar<std::int64_t>(0);
    for (auto step = std::ssize(codes) / 2; step > 0; step /= 2) {
      const Value next = graph_.node("Add", {found, graph_.scalar<std::int64_t>(step)});
      found = graph_.node("Where",
                          {graph_.node("Less", {value, graph_.node("Gather", {rising, next})}), found, next});
    }
    return graph_.node("Where",
                       {graph_.node("Equal", {value, graph_.node("Gather", {rising, found})}),
                        graph_.node("Gather", {graph_.constant(indices), found}), graph_.scalar(-1.0F)});
  }

  Value cycles(const ColumnEncoding& column, const Value& value, const Value& present) {
    std::vector<double> periods;
    std::vector<double> rates;
    std::vector<double> shifts;
    for (const double period : column.periods) {
      periods.insert(periods.end(), 2, period);
      rates.insert(rates.end(), 2, 2 * std::numbers::pi / period);
      shifts.insert(shifts.end(), {0, std::numbers::pi / 2});
    }
    const Value within = graph_.node("Mod", {value, graph_.constant(periods)}, {{"fmod", 1}});
    const Value angles =
        graph_.node("Add", {graph_.node("Mul", {within, graph_.constant(rates)}), graph_.constant(shifts)});
    return graph_.cast(graph_.node("Where", {present, graph_.node("Sin", {angles}), graph_.scalar(0.0)}),
                       Type::float32);
  }

  // Waves magnify rounding, so these are the operations of kernels/math/features.hpp, in their order.
  void add_bends(const ColumnEncoding& column, const Value& z, std::vector<Value>& parts) {
    const std::vector<float> lows(column.knots.begin(), column.knots.end() - 1);
    std::vector<float> gaps(lows.size());
    for (std::size_t i = 0; i < gaps.size(); ++i) gaps[i] = column.knots[i + 1] - lows[i];
    const Value half = graph_.scalar(0.5F);
    const Value rises =
        graph_.node("Div", {graph_.node("Sub", {z, graph_.constant(lows)}), graph_.constant(gaps)});
    const Value ramps =
        graph_.node("Sub", {graph_.node("Clip", {rises, graph_.scalar(0.0F), graph_.scalar(1.0F)}), half});
    parts.push_back(ramps);
    if (column.wave_turns.empty()) return;

    const Value passed = graph_.node(
        "ReduceSum",
        {graph_.cast(graph_.node("Add", {ramps, half}), Type::float64), graph_.constant<std::int64_t>({1})});
    const Value rank = graph_.node(
        "Div", {graph_.cast(passed, Type::float32), graph_.scalar(static_cast<float>(column.ramps()))});
    const Value unshifted = graph_.node("Mul", {rank, graph_.constant(column.wave_turns)});
    for (int phase = 0; phase < math::wave_phases; ++phase) {
      const Value turns = graph_.node("Add", {unshifted, graph_.scalar(math::wave_phase(phase))});
      const Value part = graph_.node("Sub", {turns, graph_.node("Floor", {turns})});
      const Value distance = graph_.node("Abs", {graph_.node("Sub", {part, half})});
      parts.push_back(
          graph_.node("Sub", {graph_.node("Mul", {distance, graph_.scalar(4 * math::wave_amplitude)}),
                              graph_.scalar(math::wave_amplitude)}));
    }
  }

  Graph& graph_;
  const Encoding& encoding_;
  Type type_;
  Value inputs_;
};

Value activate(Graph& graph, auto activation, const Value& z) {
  return math::with_activation(activation, [&](auto formula) -> Value { return formula.onnx(graph, z); });
}

/// Each row of `values` is groups of `count`.
Value sort_groups(Graph& graph, const Value& values, std::int64_t outputs, std::int64_t count) {
  const auto reshape = [&](const Value& tensor, const std::vector<std::int64_t>& shape) {
    return graph.node("Reshape", {tensor, graph.constant(shape)});
  };
  return reshape(graph.sorted(reshape(values, {-1, count}), count), {-1, outputs});
}

/// The last layer's values, as [member][row][output].
Value add_networks(Graph& graph, const ModelData& model, Value values) {
  const std::int64_t members = model.members();
  if (model.architecture.encoder) values = onnx::add_encoders(graph, model, values);
  for (const Layer& layer : model.architecture.layers()) {
    if (layer.weight_offset > 0) values = activate(graph, model.architecture.activation, values);
    std::vector<float> transposed;
    std::vector<float> biases;
    for (int member = 0; member < members; ++member) {
      const float* own = model.member(member).data();
      for (int i = 0; i < layer.inputs; ++i) {
        for (std::int64_t unit = 0; unit < layer.outputs; ++unit)
          transposed.push_back(own[layer.weight_offset + (unit * layer.inputs) + i]);
      }
      biases.insert(biases.end(), own + layer.bias_offset(), own + layer.end());
    }
    values =
        graph.node("MatMul", {values, graph.constant(transposed, {members, layer.inputs, layer.outputs})});
    values = graph.node("Add", {values, graph.constant(biases, {members, 1, layer.outputs})});
  }
  return values;
}

void add_outputs(Graph& graph, const Encoding& encoding, const Value& last) {
  const auto mean = [&](const Value& values, const Value& name) {
    return graph.reduce("ReduceMean", values, 0, false, name);
  };
  const std::vector<ColumnEncoding>& targets = encoding.schema().targets;
  if (encoding.task() == Task::classification) {
    const Value probabilities = mean(graph.node("Softmax", {last}, {{"axis", 2}}), "predictions");
    graph.output(probabilities, Type::float32, {encoding.outputs()});
    std::vector<std::string> labels = targets.front().labels;
    for (std::string& label : labels) label = printable(label);
    const Value best = graph.node("ArgMax", {probabilities}, {{"axis", 1}, {"keepdims", 0}});
    graph.output(graph.node("Gather", {graph.constant(labels), best}, {}, "labels"), Type::string, {});
    return;
  }
  std::vector<double> scales;
  std::vector<double> offsets;
  for (int i = 0; i < encoding.outputs(); ++i) {
    scales.push_back(encoding.target_of(i).scale);
    offsets.push_back(encoding.target_of(i).offset);
  }
  const math::OutputCode& code = encoding.output_code();
  Value means = mean(activate(graph, code.activation, last), {});
  if (code.quantiles > 1) means = sort_groups(graph, means, code.outputs, code.quantiles);
  const Value scaled = graph.node("Mul", {graph.cast(means, Type::float64), graph.constant(scales)});
  const Type type = std::ranges::any_of(targets, is_too_fine_for_floats) ? Type::float64 : Type::float32;
  graph.output(graph.cast(graph.node("Add", {scaled, graph.constant(offsets)}), type, "predictions"), type,
               {encoding.outputs()});
}

std::vector<std::pair<std::string, std::string>> names_in(const Schema& schema) {
  std::vector<std::pair<std::string, std::string>> names;
  for (const auto* columns : {&schema.inputs, &schema.targets}) {
    for (std::size_t i = 0; i < columns->size(); ++i) {
      const ColumnEncoding& column = (*columns)[i];
      const std::string key = fmt::format("{}.{}", columns == &schema.inputs ? "input" : "target", i);
      names.emplace_back(key, printable(column.name));
      for (std::size_t k = 0; k < column.labels.size(); ++k)
        names.emplace_back(fmt::format("{}.label.{}", key, k), printable(column.labels[k]));
    }
  }
  for (std::size_t i = 0; i < schema.quantiles.size(); ++i)
    names.emplace_back(fmt::format("quantile.{}", i), fmt::to_string(schema.quantiles[i]));
  return names;
}

}  // namespace

std::string export_onnx(const Model& model) {
  const ModelData& data = model.data();
  if (data.parameters.size() > most_parameters) {
    throw OptionError(fmt::format("the model has {} parameters, and an ONNX file holds {}",
                                  data.parameters.size(), most_parameters));
  }
  const Schema& schema = data.encoding.schema();
  Graph graph(std::ranges::any_of(data.architecture.encoder.parts(), &EncoderPart::is_hashed));
  const Type type = input_type(schema);
  graph.input("inputs", type, {std::ssize(schema.inputs)});
  const Value features = Preprocessing(graph, data.encoding, "inputs", type).features();
  add_outputs(graph, data.encoding, add_networks(graph, data, features));
  return graph.model(names_in(schema));
}

}  // namespace hingefit
