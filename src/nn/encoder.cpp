#include "nn/encoder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numbers>

#include "kernels/math/encodings.hpp"
#include "nn/architecture.hpp"
#include "nn/encoding_settings.hpp"

namespace hingefit {
namespace {

// The first leaves neighbours along that axis in one cache line.
constexpr std::array<std::uint32_t, math::max_part_inputs> hash_primes{1, 2654435761, 805459861, 3674653429};
constexpr std::size_t most_parts = (1 << 16) - 1;

void add_harmonic_constants(int degrees, std::vector<float>& constants) {
  double first = 0.5 * std::numbers::inv_sqrtpi;
  for (int order = 0; order < degrees; ++order) {
    const double m = order;
    if (order > 0) first *= -std::sqrt((2 * m + 1) / (order == 1 ? 1 : 2 * m));
    constants.push_back(static_cast<float>(first));
    const auto a = [&](double l) { return std::sqrt((4 * l * l - 1) / (l * l - m * m)); };
    for (int degree = order; degree < degrees; ++degree) {
      constants.push_back(static_cast<float>(a(degree + 1)));
      constants.push_back(static_cast<float>(degree == order ? 0 : a(degree + 1) / a(degree)));
    }
  }
}

void add_ramp_constants(const InputEncoding& encoding, std::size_t input, std::vector<float>& constants) {
  const auto knot = [&](int i) {
    return encoding.knots.empty() ? std::lerp(encoding.low[input], encoding.high[input],
                                              static_cast<double>(i) / encoding.levels)
                                  : encoding.knots[i];
  };
  for (int i = 0; i < encoding.levels; ++i) {
    constants.push_back(static_cast<float>(knot(i)));
    constants.push_back(static_cast<float>(1 / (knot(i + 1) - knot(i))));
  }
}

// The geometric series, rounded up. pow() differs between machines, on which a model must mean the same.
int cells_at(int level, int last_level, int coarsest, int finest) {
  if (level == last_level || finest <= coarsest) return finest;
  const auto is_enough = [&](int cells) {
    double ratio = 1;
    for (int i = 0; i < last_level; ++i)
      ratio *= static_cast<double>(cells) / (i < level ? finest : coarsest);
    return ratio > 1 - 1e-9;
  };
  int cells = finest;
  for (int step = 1 << 20; step > 0; step /= 2)
    cells -= cells - step >= coarsest && is_enough(cells - step) ? step : 0;
  return cells;
}

}  // namespace

void Encoder::Layout::add(EncoderPart part, std::int64_t parameters) {
  if (parameters > max_parameters - parameter_count) {
    throw OptionError(fmt::format("the encoding {} is too large: a network has at most {} parameters",
                                  name_of(part.kind), max_parameters));
  }
  if (parts.size() == most_parts || part.features > max_width - features) {
    throw OptionError(
        fmt::format("the encodings are too many: they have at most {} inputs and levels, and {} features",
                    most_parts, max_width));
  }
  part.first_feature = features;
  part.offset = parameter_count;
  part.count = static_cast<int>(parameters);
  parts.push_back(part);
  features += part.features;
  parameter_count += parameters;
}

void Encoder::Layout::add_levels(const InputEncoding& grid, EncoderPart part) {
  const double most_entries = 1 << grid.table_bits;
  part.is_smooth = grid.interpolation == Interpolation::smoothstep;
  for (int level = 0; level < grid.levels; ++level) {
    double corners = 1;
    for (int axis = 0; axis < part.inputs; ++axis) {
      const int cells = cells_at(level, grid.levels - 1, grid.coarsest, grid.finest[axis]);
      part.cells[axis] = static_cast<float>(cells);
      part.stride[axis] = static_cast<std::uint32_t>(std::min(corners, most_entries));
      corners *= cells + 1;
    }
    part.is_hashed = corners > most_entries;
    if (part.is_hashed) std::ranges::copy(hash_primes, part.stride);
    part.entries = static_cast<std::uint32_t>(std::min(corners, most_entries));
    add(part, std::int64_t{part.entries} * part.features);
  }
}

void Encoder::Layout::add_parts(const InputEncoding& encoding) {
  const std::size_t together = math::traits_of(encoding.kind).most_inputs > 0 ? encoding.inputs.size() : 1;
  for (std::size_t first = 0; first < encoding.inputs.size(); first += together) {
    EncoderPart part{.kind = encoding.kind,
                     .encoding = static_cast<int>(encodings.size()),
                     .inputs = static_cast<int>(together),
                     .features = std::max(encoding.features, 1),
                     .levels = encoding.levels,
                     .first_constant = static_cast<int>(constants.size()),
                     .entries = static_cast<std::uint32_t>(encoding.labels)};
    for (std::size_t axis = 0; axis < together; ++axis) {
      part.input[axis] = encoding.inputs[first + axis];
      if (encoding.low.empty()) continue;
      part.low[axis] = static_cast<float>(encoding.low[first + axis]);
      part.gain[axis] = static_cast<float>(1 / (encoding.high[first + axis] - encoding.low[first + axis]));
    }
    std::int64_t parameters = std::int64_t{encoding.labels} * encoding.features;
    switch (encoding.kind) {
      case EncodingKind::hash_grid: return add_levels(encoding, part);
      case EncodingKind::frequency: part.features = 2 * part.levels; break;
      case EncodingKind::spherical_harmonics:
        part.features = part.levels * part.levels;
        add_harmonic_constants(part.levels, constants);
        break;
      case EncodingKind::piecewise_linear:
        ++part.features;
        parameters = math::PiecewiseLinear::first_of_level(part, part.levels);
        add_ramp_constants(encoding, first, constants);
        break;
      case EncodingKind::periodic:
        ++part.features;
        parameters = math::Periodic::first_of_level(part, part.levels);
        break;
      case EncodingKind::none:
      case EncodingKind::embedding: break;
    }
    add(part, parameters);
  }
}

Encoder::Encoder(int inputs, std::span<const InputEncoding> encodings) {
  if (encodings.empty()) return;
  check_size({.widths = {inputs, 1}}, 1);
  auto made = std::make_shared<Layout>();
  made->inputs = inputs;
  std::vector<bool> is_taken(inputs);
  for (const InputEncoding& given : encodings) {
    InputEncoding encoding = completed(given, inputs);
    for (const int input : encoding.inputs) is_taken[input] = true;
    const std::int64_t offset = made->parameter_count;
    made->add_parts(encoding);
    if (const std::int64_t count = made->parameter_count - offset; count > 0) {
      const std::int64_t width =
          math::traits_of(encoding.kind).is_table ? encoding.features : made->parts.back().count;
      made->tensors.push_back(
          {fmt::format("encodings.{}", made->encodings.size()), {count / width, width}, offset, count});
    }
    made->encodings.push_back(std::move(encoding));
  }
  for (int input = 0; input < inputs; ++input) {
    if (!is_taken[input]) made->add_parts({.inputs = {input}});
  }
  // Inputs that all stay as they are, and in their order, need no encoder.
  const auto is_in_place = [](const EncoderPart& part) {
    return part.kind == EncodingKind::none && part.input[0] == part.first_feature;
  };
  if (!std::ranges::all_of(made->parts, is_in_place)) layout_ = std::move(made);
}

const Encoder::Layout& Encoder::layout() const {
  static const Layout none;
  return layout_ ? *layout_ : none;
}

std::size_t Encoder::tensor_of(const EncoderPart& part) const {
  return std::ranges::upper_bound(tensors(), part.offset, {}, &ParameterTensor::offset) - tensors().begin() -
         1;
}

double Encoder::work_per_row() const {
  // A value from a table takes as long as a few vectors of multiply-adds.
  constexpr int per_lookup = 32;
  constexpr int per_function = 24;
  double work = 0;
  for (const EncoderPart& part : parts()) {
    const int corners = part.kind == EncodingKind::hash_grid ? 1 << part.inputs : 1;
    work += math::traits_of(part.kind).is_table
                ? per_lookup * corners * part.features
                : (per_function * part.levels) + part.count + (4 * part.features);
  }
  return work;
}

}  // namespace hingefit
