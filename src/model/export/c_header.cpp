// The header's tables are local to its functions, which is what lets CUDA use them on the device too.

#include <fmt/format.h>

#include <algorithm>

#include "data/label_codes.hpp"
#include "hingefit/errors.hpp"
#include "hingefit/export.hpp"
#include "model/export/c_encoder.hpp"
#include "model/export/c_text.hpp"
#include "model/model.hpp"
#include "support/text.hpp"

namespace hingefit {
namespace {

using c_text::literal;
using c_text::table;

// In these, @ stands for the header's name.
constexpr std::string_view opening =
    R"(/* A model exported by hingefit, for C99, C++ and CUDA. It keeps no state and allocates nothing.

   @_predict(inputs, outputs) takes @_inputs values, in the data's own units. NAN is missing, and a date is
   its seconds since 1970. A category is its label if the labels are numbers, and otherwise the label's
   index. It gives @_outputs values: the targets, their quantiles, or each class's probability.
   @_input_name(i), @_output_name(i) and @_label(input, index) give text, or NULL past the end. */
#ifndef HINGEFIT_EXPORT_@
#define HINGEFIT_EXPORT_@

#include <math.h>
#include <stddef.h>

#ifdef __CUDACC__
#define @_FUNCTION static inline __host__ __device__
#else
#define @_FUNCTION static inline
#endif

/* A step of 0 leads to the nearer end. */
@_FUNCTION double @_bound(double x, double low, double high, double step) {
  if (step > 0 && x > high) x -= step * ceil((x - high) / step);
  if (step > 0 && x < low) x += step * ceil((low - x) / step);
  return x < low ? low : x > high ? high : x;
}

/* A limit of 0 is no limit. */
@_FUNCTION float @_standardize(double x, double offset, double gain, double limit) {
  const double z = (x - offset) * gain;
  return (float)(limit == 0 || fabs(z) <= limit ? z : copysign(limit + log1p(fabs(z) - limit), z));
}

@_FUNCTION void @_one_hot(double x, const double* codes, const float* shares, int labels, float* out) {
  int known = 0;
  for (int i = 0; i < labels; ++i) known |= x == codes[i];
  for (int i = 0; i < labels; ++i) out[i] = known ? (float)(x == codes[i]) : shares[i];
}

@_FUNCTION float @_label_index(double x, const double* rising_codes, const int* indices, int labels) {
  int first = 0;
  for (int end = labels; first < end;) {
    const int middle = first + (end - first) / 2;
    if (rising_codes[middle] < x) first = middle + 1;
    else end = middle;
  }
  return first < labels && rising_codes[first] == x ? (float)indices[first] : -1.0f;
}

@_FUNCTION void @_cycle(double x, int missing, double period, float* out) {
  const double angle = missing ? 0 : 6.283185307179586 * (fmod(x, period) / period);
  out[0] = missing ? 0 : (float)sin(angle);
  out[1] = missing ? 0 : (float)cos(angle);
}

/* Returns the share of the ramps that z has climbed. */
@_FUNCTION float @_ramps(float z, const float* knots, int ramps, float* out) {
  double climbed = 0;
  for (int i = 0; i < ramps; ++i) {
    out[i] = fminf(fmaxf((z - knots[i]) / (knots[i + 1] - knots[i]), 0.0f), 1.0f) - 0.5f;
    climbed += (double)(out[i] + 0.5f);
  }
  return (float)climbed / (float)ramps;
}

@_FUNCTION float @_wave(float turns) { return 0.125f * (4 * fabsf(turns - floorf(turns) - 0.5f) - 1); }

/* Returns where the next layer's parameters start. */
@_FUNCTION const float* @_layer(const float* weights, int inputs, int outputs, const float* in, float* out) {
  const float* biases = weights + (ptrdiff_t)inputs * outputs;
  for (int unit = 0; unit < outputs; ++unit, weights += inputs) {
    float sum = biases[unit];
    for (int i = 0; i < inputs; ++i) sum += weights[i] * in[i];
    out[unit] = sum;
  }
  return biases + outputs;
}

)";

constexpr std::string_view add_probabilities = R"(    float largest = last[0];
    double total = 0;
    for (int i = 1; i < @_outputs; ++i) largest = fmaxf(largest, last[i]);
    for (int i = 0; i < @_outputs; ++i) total += exp((double)(last[i] - largest));
    for (int i = 0; i < @_outputs; ++i) outputs[i] += exp((double)(last[i] - largest)) / total / members;
)";

constexpr std::string_view sort_quantiles = R"(  for (int i = 1; i < @_outputs; ++i) {
    const double value = outputs[i];
    int place = i;
    for (; place % quantiles > 0 && value < outputs[place - 1]; --place) outputs[place] = outputs[place - 1];
    outputs[place] = value;
  }
)";

std::string name_function(std::string_view function, const std::vector<std::string>& names) {
  return fmt::format(
      "@_FUNCTION const char* @_{}(int i) {{\n{}  return i >= 0 && i < {} ? names[i] : NULL;\n}}\n\n",
      function, table("const char* const", "names", names), names.size());
}

std::string name_functions(const Schema& schema, const std::vector<std::string>& outputs) {
  std::vector<std::string> inputs;
  std::string labels;
  for (const ColumnEncoding& column : schema.inputs) {
    if (!column.labels.empty()) {
      labels += table("const char* const", fmt::format("labels{}", inputs.size()), column.labels);
      labels += fmt::format("  if (input == {0} && index >= 0 && index < {1}) return labels{0}[index];\n",
                            inputs.size(), column.labels.size());
    }
    inputs.push_back(column.name);
  }
  return name_function("input_name", inputs) + name_function("output_name", outputs) +
         fmt::format("@_FUNCTION const char* @_label(int input, int index) {{\n{}  return NULL;\n}}\n\n",
                     labels.empty() ? "  (void)input;\n  (void)index;\n" : labels);
}

std::string encode_column(const Encoding& encoding, int i) {
  const ColumnEncoding& column = encoding.schema().inputs[i];
  const std::string x = fmt::format("inputs[{}]", i);
  const std::string missing = fmt::format("{}({})", holds_numbers(column) ? "@_is_missing" : "isnan", x);
  const int value = encoding.slots(i).value;
  int next = encoding.slots(i).extras;
  std::string text;
  if (value >= 0) {
    std::string number = column.notation.rounded ? "(double)(float)" + x : x;
    if (column.bounds) {
      number = fmt::format("@_bound({}, {}, {}, {})", number, literal(column.bounds->low),
                           literal(column.bounds->high), literal(column.repeat));
    }
    text += fmt::format("  const double x{} = {};\n", i, number);
    text += fmt::format("  out[{}] = @_standardize({} ? {} : {}, {}, {}, {});\n", value, missing,
                        literal(column.fill), fmt::format("x{}", i), literal(column.offset),
                        literal(column.inverse_scale()), literal(column.limit));
  }
  if (const int labels = column.one_hot_width(); labels > 0) {
    text += table("const double", fmt::format("codes{}", i), label_codes(column));
    text += table("const float", fmt::format("shares{}", i),
                  std::vector<float>(column.label_shares.begin(), column.label_shares.end()));
    text += fmt::format("  @_one_hot({0}, codes{1}, shares{1}, {2}, out + {3});\n", x, i, labels, next);
    next += labels;
  }
  if (column.is_embedded) {
    std::vector<double> codes;
    std::vector<std::int64_t> indices;
    for (const math::LabelCode& label : encoding.input_code(i).labels) {
      codes.push_back(label.code);
      indices.push_back(label.index);
    }
    text += table("const double", fmt::format("codes{}", i), codes) +
            table("const int", fmt::format("indices{}", i), indices);
    text += fmt::format("  out[{0}] = @_label_index({1}, codes{2}, indices{2}, {3});\n", next++, x, i,
                        codes.size());
  }
  for (const double period : column.periods) {
    text += fmt::format("  @_cycle(x{}, {}, {}, out + {});\n", i, missing, literal(period), next);
    next += 2;
  }
  if (column.ramps() > 0) {
    text += table("const float", fmt::format("knots{}", i), column.knots);
    text += column.wave_turns.empty() ? "  " : fmt::format("  const float rank{} = ", i);
    text += fmt::format("@_ramps(out[{}], knots{}, {}, out + {});\n", value, i, column.ramps(), next);
    next += column.ramps();
  }
  for (int phase = 0; phase < math::wave_phases; ++phase) {
    for (const float turns : column.wave_turns)
      text += fmt::format("  out[{}] = @_wave(rank{} * {} + {});\n", next++, i, literal(turns),
                          literal(math::wave_phase(phase)));
  }
  if (column.flags_missing) text += fmt::format("  out[{}] = {} ? 1.0f : 0.0f;\n", next, missing);
  return text;
}

std::string encode_function(const Encoding& encoding) {
  std::string text = "@_FUNCTION int @_is_missing(double x) { return isnan(x)";
  for (const double number : encoding.missing().numbers())
    text += fmt::format(" || x == {}", literal(number));
  text += "; }\n\n@_FUNCTION void @_encode(const double* inputs, float* out) {\n";
  for (int i = 0; i < std::ssize(encoding.schema().inputs); ++i) text += encode_column(encoding, i);
  return text + "}\n\n";
}

std::string predict_function(const ModelData& model) {
  const std::vector<Layer> layers = model.architecture.layers();
  std::string text = fmt::format("@_FUNCTION float @_activation(float z) {{ return {}; }}\n\n",
                                 math::traits_of(model.architecture.activation).c_expression);
  const math::OutputCode& code = model.encoding.output_code();
  if (!code.classifies) {
    text += fmt::format("@_FUNCTION float @_output_activation(float z) {{ return {}; }}\n\n",
                        math::traits_of(code.activation).c_expression);
  }
  const Encoder& encoder = model.architecture.encoder;
  if (encoder) text += c_text::encoder_functions(encoder);
  text += "@_FUNCTION void @_predict(const double* inputs, double* outputs) {\n";
  text += table("const float", "parameters", model.parameters);
  text += fmt::format("  const int members = {};\n  const float* next = parameters;\n  float features[{}];\n",
                      model.members(), model.encoding.features());
  text += "  @_encode(inputs, features);\n  for (int i = 0; i < @_outputs; ++i) outputs[i] = 0;\n";
  text += "  for (int member = 0; member < members; ++member) {\n";
  std::string in = encoder ? "embedded" : "features";
  if (encoder) {
    text += fmt::format("    float embedded[{}];\n    @_embed(next + {}, features, embedded);\n",
                        encoder.features(), model.architecture.layer_parameter_count());
  }
  for (std::size_t k = 0; k < layers.size(); ++k) {
    const bool is_last = k + 1 == layers.size();
    const std::string out = is_last ? "last" : fmt::format("hidden{}", k);
    text += fmt::format("    float {0}[{1}];\n    next = @_layer(next, {2}, {1}, {3}, {0});\n", out,
                        layers[k].outputs, layers[k].inputs, in);
    if (!is_last)
      text += fmt::format("    for (int i = 0; i < {1}; ++i) {0}[i] = @_activation({0}[i]);\n", out,
                          layers[k].outputs);
    in = out;
  }
  if (encoder) text += fmt::format("    next += {};\n", encoder.parameter_count());
  if (model.encoding.task() == Task::classification) return text.append(add_probabilities) + "  }\n}\n";
  text +=
      "    for (int i = 0; i < @_outputs; ++i) outputs[i] += (double)@_output_activation(last[i]) / "
      "members;\n  }\n";
  if (code.quantiles > 1)
    text += fmt::format("  const int quantiles = {};\n{}", code.quantiles, sort_quantiles);
  for (int i = 0; i < code.outputs; ++i) {
    const ColumnEncoding& target = model.encoding.target_of(i);
    text += fmt::format("  outputs[{0}] = {1} + {2} * outputs[{0}];\n", i, literal(target.offset),
                        literal(target.scale));
  }
  return text + "}\n";
}

bool is_identifier(std::string_view name) {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  return name.find_first_of(letters) == 0 &&
         name.find_first_not_of(std::string(letters) + "0123456789_") == std::string_view::npos;
}

}  // namespace

std::string export_c(const Model& model, std::string_view name) {
  if (!is_identifier(name))
    throw OptionError(
        fmt::format("--name is {}; it must be a letter, and then letters, digits or _", quote(name)));
  const Encoding& encoding = model.data().encoding;
  const std::string pattern =
      fmt::format("{}enum {{ @_inputs = {}, @_outputs = {} }};\n\n{}{}{}\n#undef @_FUNCTION\n#endif\n",
                  opening, encoding.schema().inputs.size(), encoding.outputs(),
                  name_functions(encoding.schema(), model.output_names()), encode_function(encoding),
                  predict_function(model.data()));
  std::string text;
  for (const char letter : pattern) letter == '@' ? text += name : text += letter;
  return text;
}

}  // namespace hingefit
