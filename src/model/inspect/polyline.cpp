// A network of straight pieces is cut, layer by layer, wherever a unit's sum crosses one of its kinks.

#include <algorithm>
#include <limits>
#include <numeric>

#include "hingefit/inspect.hpp"
#include "kernels/math/activations.hpp"
#include "model/model.hpp"

namespace hingefit {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr std::size_t most_parameters = 4'000'000;
constexpr std::size_t most_pieces = 1'000'000;

/// A straight line in the standardised input.
struct Line {
  double intercept = 0;
  double slope = 0;

  [[nodiscard]] double at(double z) const { return intercept + (slope * z); }
  Line operator-(const Line& other) const { return {intercept - other.intercept, slope - other.slope}; }
  void add(const Line& other, double weight) {
    intercept += weight * other.intercept;
    slope += weight * other.slope;
  }
};

/// A layer's values over an interval of the standardised input.
struct Piece {
  double from = 0;
  double to = 0;
  std::vector<Line> lines{};
};

/// Where a member's output takes a new line.
struct Corner {
  double z;
  Line line;
  int member = 0;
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
  double high = column.limit > 0 ? column.limit : infinity;
  double low = -high;
  if (column.bounds) {
    low = std::max(low, (column.bounds->low - column.offset) / column.scale);
    high = std::max(low, std::min(high, (column.bounds->high - column.offset) / column.scale));
  }
  const std::vector<double> ends = ends_of_parts(cuts, low, high);
  std::vector<Piece> pieces;
  std::vector<float> features(encoding.features());
  std::vector<double> slopes;
  for (std::size_t i = 1; i < ends.size(); ++i) {
    const double z = inside(ends[i - 1], ends[i]);
    const double x = column.offset + (column.scale * z);
    encoding.encode_input(0, x, features.data());
    Piece& piece = pieces.emplace_back(
        Piece{.from = ends[i - 1], .to = ends[i], .lines = std::vector<Line>(features.size())});
    encoding.feature_derivatives(0, x, slopes);
    for (std::size_t k = 0; const double slope : slopes) {
      piece.lines[k] = {features[k] - (slope * column.scale * z), slope * column.scale};
      ++k;
    }
  }
  return pieces;
}

/// A layer's sums, as its inputs change one at a time.
class LayerSums {
 public:
  explicit LayerSums(const LayerWeights& layer) : layer_(layer), inputs_(layer.inputs) {
    for (const float bias : layer.biases) sums_.push_back({.intercept = bias});
  }

  void set(int input, const Line& line) {
    const Line change = line - inputs_[input];
    if (change.intercept == 0 && change.slope == 0) return;
    sloping_ += (line.slope != 0 ? 1 : 0) - (inputs_[input].slope != 0 ? 1 : 0);
    inputs_[input] = line;
    for (std::int64_t unit = 0; unit < layer_.outputs; ++unit) {
      sums_[unit].add(change, layer_.weights[(unit * layer_.inputs) + input]);
      if (sloping_ == 0) sums_[unit].slope = 0;  // Rounding would leave a trace.
    }
  }

  [[nodiscard]] const std::vector<Line>& sums() const { return sums_; }

 private:
  const LayerWeights& layer_;
  std::vector<Line> inputs_;
  std::vector<Line> sums_;
  int sloping_ = 0;
};

/// Adds the corners of the output over `sums`, which are those of the layer before `layers`. At a kink only
/// one unit changes, so the next layer's sums are updated and not taken afresh.
void follow(const Piece& sums, std::span<const LayerWeights> layers, Activation activation,
            std::vector<Corner>& corners) {
  if (layers.empty()) return corners.push_back({.z = sums.from, .line = sums.lines.front()});
  std::vector<std::pair<double, int>> kinks;
  for (int unit = 0; const Line& sum : sums.lines) {
    const double kink = math::traits_of(activation).kink;
    for (const double z : {(kink - sum.intercept) / sum.slope, (-kink - sum.intercept) / sum.slope}) {
      if (z > sums.from && z < sums.to) kinks.emplace_back(z, unit);
    }
    ++unit;
  }
  std::ranges::sort(kinks);

  LayerSums next(layers.front());
  auto passed = kinks.begin();
  for (double from = sums.from; from < sums.to && corners.size() < most_pieces;) {
    const auto ahead = std::find_if(passed, kinks.end(), [&](const auto& kink) { return kink.first > from; });
    const double to = ahead == kinks.end() ? sums.to : ahead->first;
    const auto update = [&](int unit) {
      const Line& sum = sums.lines[unit];
      const double z = inside(from, to);
      math::with_activation(activation, [&](auto act) {
        const double value = act.value(sum.at(z));
        const double gain = act.derivative(sum.at(z), value);
        next.set(unit, gain == 0 ? Line{.intercept = value}
                                 : Line{act.value(0.0) + (gain * sum.intercept), gain * sum.slope});
      });
    };
    for (int unit = 0; from == sums.from && unit < std::ssize(sums.lines); ++unit) update(unit);
    for (; passed != ahead; ++passed) update(passed->second);
    follow({.from = from, .to = to, .lines = next.sums()}, layers.subspan(1), activation, corners);
    from = to;
  }
}

bool is_polyline(const Model& model) {
  const Schema& schema = model.data().encoding.schema();
  const bool is_straight =
      model.widths().size() == 2 || math::traits_of(model.activation()).is_piecewise_linear();
  return is_straight && model.encodings().empty() && schema.task == Task::regression &&
         schema.inputs.size() == 1 && model.widths().back() == 1 &&
         schema.output_activation == OutputActivation::none && schema.inputs[0].kind == ColumnKind::number &&
         schema.inputs[0].scale > 0 && model.data().parameters.size() <= most_parameters;
}

}  // namespace

std::optional<Polyline> polyline(const Model& model) {
  if (!is_polyline(model)) return std::nullopt;
  const Encoding& encoding = model.data().encoding;
  const std::vector<Piece> features = feature_pieces(encoding);
  if (features.empty()) return std::nullopt;
  std::vector<Corner> corners;
  for (int member = 0; member < model.members(); ++member) {
    const std::vector<LayerWeights> layers = model.layers(member);
    const std::size_t first = corners.size();
    for (const Piece& piece : features) {
      LayerSums sums(layers.front());
      for (int i = 0; const Line& line : piece.lines) sums.set(i++, line);
      follow({piece.from, piece.to, sums.sums()}, std::span(layers).subspan(1), model.activation(), corners);
    }
    if (corners.size() >= most_pieces) return std::nullopt;
    for (Corner& corner : std::span(corners).subspan(first)) corner.member = member;
  }
  std::ranges::sort(corners, {}, [](const Corner& corner) { return std::pair(corner.z, corner.member); });

  const ColumnEncoding& x = encoding.schema().inputs.front();
  const ColumnEncoding& y = encoding.schema().targets.front();
  Polyline line{.from = x.offset + (x.scale * features.front().from),
                .to = x.offset + (x.scale * features.back().to)};
  // The members' mean is one more layer.
  const LayerWeights averaging{
      .inputs = model.members(), .outputs = 1, .weights = std::vector(model.members(), 1.0F), .biases = {0}};
  LayerSums total(averaging);
  for (auto corner = corners.begin(); corner != corners.end();) {
    const double z = corner->z;
    for (; corner != corners.end() && corner->z == z; ++corner) total.set(corner->member, corner->line);
    const double slope = total.sums().front().slope / model.members() * y.scale / x.scale;
    if (!line.slopes.empty()) {
      if (slope == line.slopes.back()) continue;
      line.knots.push_back(x.offset + (x.scale * z));
      line.values.push_back(y.offset + (y.scale * total.sums().front().at(z) / model.members()));
    }
    line.slopes.push_back(slope);
  }
  return line;
}

}  // namespace hingefit
