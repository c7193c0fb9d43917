#include <fmt/format.h>

#include <algorithm>

#include "hingefit/inspect.hpp"
#include "model/model.hpp"
#include "support/text.hpp"

namespace hingefit {
namespace {

constexpr std::size_t most_parameters = 400;

/// A layer's input is `gain` times what `text` stands for, plus `shift`.
struct Term {
  std::string text;
  double gain = 1;
  double shift = 0;
};

std::string symbol(const std::string& name) {
  const bool is_word =
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789") ==
      std::string::npos;
  const std::size_t digit = name.find_first_of("0123456789");
  const bool looks_like_a_unit = name.starts_with('h') && digit == 1;
  const bool is_clear = is_word && digit != 0 && !looks_like_a_unit;
  return is_clear ? name : '"' + printable(name) + '"';
}

Term value_term(const ColumnEncoding& column) {
  // Far from 0, a folded offset would cancel all the digits that are shown.
  if (std::abs(column.offset) > 100 * column.scale) {
    return {.text = fmt::format("({} {} {:.15g})", symbol(column.name), column.offset < 0 ? '+' : '-',
                                std::abs(column.offset)),
            .gain = column.inverse_scale()};
  }
  return {symbol(column.name), column.inverse_scale(), -column.offset * column.inverse_scale()};
}

std::vector<Term> feature_terms(const Encoding& encoding) {
  std::vector<Term> terms(encoding.features());
  for (int i = 0; const ColumnEncoding& column : encoding.schema().inputs) {
    const std::string name = symbol(column.name);
    auto [value, next] = encoding.slots(i++);
    if (value >= 0) terms[value] = value_term(column);
    for (int label = 0; label < column.one_hot_width(); ++label)
      terms[next++] = {fmt::format("[{} is \"{}\"]", name, printable(column.labels[label]))};
    for (const double period : column.periods) {
      for (const char* function : {"sin", "cos"})
        terms[next++] = {fmt::format("{}(2 pi {} / {})", function, name, period)};
    }
    if (column.flags_missing) terms[next] = {fmt::format("[{} is missing]", name)};
  }
  return terms;
}

/// `offset` plus `scale` times one unit's sum.
std::string unit_sum(const LayerWeights& layer, int unit, const std::vector<Term>& terms, double offset,
                     double scale) {
  double constant = offset + (scale * layer.biases[unit]);
  std::string text;
  for (int i = 0; i < layer.inputs; ++i) {
    const double weight = scale * layer.weights[(std::int64_t{unit} * layer.inputs) + i];
    const double factor = weight * terms[i].gain;
    constant += weight * terms[i].shift;
    if (factor != 0)
      text += fmt::format(" {} {:.7g} * {}", factor < 0 ? '-' : '+', std::abs(factor), terms[i].text);
  }
  const bool is_far = std::abs(offset) > 100 * scale;
  return fmt::format("{:.{}g}{}", constant, is_far ? 15 : 7, text);
}

void add_network(const Model& model, const std::vector<LayerWeights>& layers,
                 std::vector<std::string>& lines) {
  const Encoding& encoding = model.data().encoding;
  std::string function(name_of(model.activation()));
  std::ranges::replace(function, '-', '_');
  std::vector<Term> terms = feature_terms(encoding);
  int units = 0;
  for (const LayerWeights& layer : std::span(layers).first(layers.size() - 1)) {
    std::vector<Term> next;
    for (int unit = 0; unit < layer.outputs; ++unit) {
      next.push_back({fmt::format("h{}", ++units)});
      lines.push_back(
          fmt::format("{} = {}({})", next.back().text, function, unit_sum(layer, unit, terms, 0, 1)));
    }
    terms = std::move(next);
  }
  const std::vector<std::string> names = model.output_names();
  for (int i = 0; i < encoding.outputs(); ++i) {
    if (model.task() == Task::classification) {
      lines.push_back(fmt::format("logit(\"{}\") = {}", printable(model.labels()[i]),
                                  unit_sum(layers.back(), i, terms, 0, 1)));
    } else {
      const ColumnEncoding& target = encoding.target_of(i);
      const std::string value =
          model.output_activation() == OutputActivation::none
              ? unit_sum(layers.back(), i, terms, target.offset, target.scale)
              : fmt::format("{:.7g} * {}({})", target.scale, name_of(model.output_activation()),
                            unit_sum(layers.back(), i, terms, 0, 1));
      lines.push_back(fmt::format("{} = {}", symbol(names[i]), value));
    }
  }
}

/// The mean of linear members is linear.
LayerWeights mean_layer(const Model& model) {
  LayerWeights mean = model.layers().front();
  for (int member = 1; member < model.members(); ++member) {
    const LayerWeights own = model.layers(member).front();
    const auto blend = [&](float so_far, float value) {
      return so_far + ((value - so_far) / static_cast<float>(member + 1));
    };
    std::ranges::transform(mean.weights, own.weights, mean.weights.begin(), blend);
    std::ranges::transform(mean.biases, own.biases, mean.biases.begin(), blend);
  }
  return mean;
}

void add_conditions(const Schema& schema, std::vector<std::string>& lines) {
  for (const ColumnEncoding& column : schema.inputs) {
    const std::string name = symbol(column.name);
    if (column.kind == ColumnKind::date || column.kind == ColumnKind::time)
      lines.push_back(fmt::format("where {} is in seconds since {}", name,
                                  column.kind == ColumnKind::date ? "1970" : "midnight"));
    if (column.bounds) {
      const std::string steps = column.repeat > 0 ? fmt::format(", in steps of {}", column.repeat) : "";
      lines.push_back(fmt::format("where {} is first brought within {:.10g} to {:.10g}{}", name,
                                  column.bounds->low, column.bounds->high, steps));
    }
    if (column.limit > 0) {
      lines.push_back(fmt::format("where {} beyond {:.7g} to {:.7g} counts only logarithmically", name,
                                  column.offset - (column.limit * column.scale),
                                  column.offset + (column.limit * column.scale)));
    }
    if (column.flags_missing && column.kind != ColumnKind::category)
      lines.push_back(fmt::format("where a missing {} counts as {:.10g}", name, column.fill));
  }
}

}  // namespace

std::vector<std::string> formula(const Model& model) {
  const ModelData& data = model.data();
  const Schema& schema = data.encoding.schema();
  const bool is_one_line = model.widths().size() == 2 && model.task() == Task::regression &&
                           model.output_activation() == OutputActivation::none;
  const std::size_t size = is_one_line ? data.member(0).size() : data.parameters.size();
  if (size > most_parameters || data.architecture.encoder ||
      std::ranges::any_of(schema.inputs, &ColumnEncoding::ramps))
    return {};

  std::vector<std::string> lines;
  if (is_one_line) add_network(model, {mean_layer(model)}, lines);
  for (int member = 0; member < model.members() && !is_one_line; ++member) {
    if (model.members() > 1)
      lines.push_back(fmt::format("member {} of {}, which are averaged:", member + 1, model.members()));
    add_network(model, model.layers(member), lines);
  }
  if (model.task() == Task::classification)
    lines.emplace_back("where the probabilities are the softmax of the logits");
  if (model.quantiles().size() > 1) lines.emplace_back("where each target's quantiles are then sorted");
  add_conditions(schema, lines);
  return lines;
}

}  // namespace hingefit
