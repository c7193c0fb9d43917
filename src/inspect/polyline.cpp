// A network of straight pieces is cut, layer by layer, wherever a unit's sum crosses one of its kinks.

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/model.hpp"
#include "hingefit/inspect.hpp"
#include "kernels/math/activations.hpp"

namespace hingefit {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr std::size_t most_parameters = 4'000'000;
constexpr std::size_t most_pieces = 1'000'000;

/// Straight lines over an interval of the standardised input, given at a point inside it.
struct Piece {
  double from = 0;
  double to = 0;
  double anchor = 0;
  std::vector<double> values{};
  std::vector<double> slopes{};

  [[nodiscard]] double at(std::size_t line, double z) const {
    return values[line] + (slopes[line] * (z - anchor));
  }
};

double inside(double from, double to) {
  if (std::isinf(from)) return std::isinf(to) ? 0 : to - std::max(1.0, std::abs(to));
  return std::isinf(to) ? from + std::max(1.0, std::abs(from)) : std::midpoint(from, to);
}

/// The ends of the parts that `cuts` make of an interval.
std::vector<double> ends_of_parts(std::vector<double> cuts, double from, double to) {
  std::erase_if(cuts, [&](double cut) { return std::isnan(cut) || cut <= from || cut >= to; });
  cuts.insert(cuts.end(), {from, to});
  std::ranges::sort(cuts);
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
  return cuts;
}

std::vector<Piece> feature_pieces(const Encoding& encoding) {
  const ColumnEncoding& column = encoding.schema().inputs.front();
  std::vector<double> cuts(column.knots.begin(), column.knots.end());
  for (const float turns : column.wave_turns) {
    // One of the two waves has a corner at each quarter turn.
    for (int quarter = 1; quarter < 4.0 * turns && cuts.size() < most_pieces; ++quarter) {
      const double climbed = quarter / (4.0 * turns) * column.ramps();
      const auto gap = static_cast<std::size_t>(climbed);
      cuts.push_back(std::lerp(double{column.knots[gap]}, double{column.knots[gap + 1]},
                               climbed - static_cast<double>(gap)));
    }
  }
  const double limit = column.limit > 0 ? column.limit : infinity;
  const std::vector<double> ends = ends_of_parts(cuts, -limit, limit);
  std::vector<Piece> pieces;
  std::vector<float> features(encoding.features());
  for (std::size_t i = 1; i < ends.size(); ++i) {
    const double z = inside(ends[i - 1], ends[i]);
    const double x = column.offset + (column.scale * z);
    encoding.encode_input(0, x, features.data());
    pieces.push_back(
        {ends[i - 1], ends[i], z, {features.begin(), features.end()}, encoding.feature_slopes(0, x)});
    for (double& slope : pieces.back().slopes) slope *= column.scale;
  }
  return pieces;
}

/// Adds to `result` the pieces of the output over `in`, which enters the first of `layers`.
void follow(const Piece& in, std::span<const LayerWeights> layers, Activation activation,
            std::vector<Piece>& result) {
  const LayerWeights& layer = layers.front();
  Piece sums{in.from, in.to, in.anchor};
  std::vector<double> cuts;
  for (int unit = 0; unit < layer.outputs; ++unit) {
    const float* weights = &layer.weights[std::int64_t{unit} * layer.inputs];
    const double value =
        std::inner_product(in.values.begin(), in.values.end(), weights, double{layer.biases[unit]});
    const double slope = std::inner_product(in.slopes.begin(), in.slopes.end(), weights, 0.0);
    sums.values.push_back(value);
    sums.slopes.push_back(slope);
    const double kink = activation == Activation::relu ? 0 : 3;
    if (slope != 0)
      cuts.insert(cuts.end(), {in.anchor + ((kink - value) / slope), in.anchor - ((kink + value) / slope)});
  }
  if (layers.size() == 1) return result.push_back(std::move(sums));

  const std::vector<double> ends = ends_of_parts(cuts, in.from, in.to);
  for (std::size_t i = 1; i < ends.size() && result.size() < most_pieces; ++i) {
    Piece part{ends[i - 1], ends[i], inside(ends[i - 1], ends[i])};
    for (int unit = 0; unit < layer.outputs; ++unit) {
      const double sum = sums.at(unit, part.anchor);
      math::with_activation(activation, [&](auto act) {
        part.values.push_back(act.value(sum));
        part.slopes.push_back(act.slope(sum, part.values.back()) * sums.slopes[unit]);
      });
    }
    follow(part, layers.subspan(1), activation, result);
  }
}

bool is_polyline(const Model& model) {
  const Schema& schema = model.data().encoding.schema();
  const bool is_straight = model.widths().size() == 2 || model.activation() == Activation::relu ||
                           model.activation() == Activation::hard_sigmoid;
  return is_straight && schema.task == Task::regression && schema.inputs.size() == 1 &&
         schema.targets.size() == 1 && schema.inputs[0].kind == ColumnKind::number &&
         schema.inputs[0].scale > 0 && model.data().parameters.size() <= most_parameters;
}

}  // namespace

std::optional<Polyline> polyline(const Model& model) {
  if (!is_polyline(model)) return std::nullopt;
  const Encoding& encoding = model.data().encoding;
  const std::vector<Piece> features = feature_pieces(encoding);
  std::vector<std::vector<Piece>> members(model.members());
  std::vector<double> cuts;
  for (int member = 0; member < model.members(); ++member) {
    const std::vector<LayerWeights> layers = model.layers(member);
    for (const Piece& piece : features) follow(piece, layers, model.activation(), members[member]);
    for (const Piece& piece : members[member]) cuts.push_back(piece.from);
    if (cuts.size() >= most_pieces) return std::nullopt;
  }

  const ColumnEncoding& x = encoding.schema().inputs.front();
  const ColumnEncoding& y = encoding.schema().targets.front();
  const std::vector<double> ends = ends_of_parts(cuts, features.front().from, features.back().to);
  Polyline line{.from = x.offset + (x.scale * ends.front()), .to = x.offset + (x.scale * ends.back())};
  for (const double z : std::span(ends).first(ends.size() - 1)) {
    double value = 0;
    double slope = 0;
    for (const std::vector<Piece>& pieces : members) {
      const Piece& piece = *std::ranges::upper_bound(pieces, z, {}, &Piece::to);
      value += piece.at(0, z) / model.members();
      slope += piece.slopes[0] / model.members();
    }
    slope *= y.scale / x.scale;
    if (!line.slopes.empty()) {
      if (slope == line.slopes.back()) continue;
      line.knots.push_back(x.offset + (x.scale * z));
      line.values.push_back(y.offset + (y.scale * value));
    }
    line.slopes.push_back(slope);
  }
  return line;
}

}  // namespace hingefit
