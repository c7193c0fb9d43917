#include "model/export/onnx_encoder.hpp"

#include <numbers>

#include "kernels/math/encodings.hpp"

namespace hingefit::onnx {
namespace {

// These follow kernels/math/encodings. A value of one input is [row][1].
class PartNodes {
 public:
  PartNodes(Graph& graph, const ModelData& model, const EncoderPart& part, Value inputs)
      : graph_(graph), model_(model), part_(part), inputs_(std::move(inputs)) {}

  Value features() {
    switch (part_.kind) {
      case EncodingKind::none: return for_each_member(input(0));
      case EncodingKind::frequency: return for_each_member(frequency());
      case EncodingKind::spherical_harmonics: return for_each_member(harmonics());
      case EncodingKind::hash_grid: return grid();
      case EncodingKind::piecewise_linear: return mixture<math::PiecewiseLinear>(ramps());
      case EncodingKind::periodic: return mixture<math::Periodic>(waves());
      case EncodingKind::embedding: return embedding();
    }
    return {};
  }

 private:
  Value of(const char* operation, const Value& a, const Value& b) { return graph_.node(operation, {a, b}); }
  Value of(const char* operation, const Value& a, float b) { return of(operation, a, graph_.scalar(b)); }
  Value joined(const std::vector<Value>& values) { return graph_.node("Concat", values, {{"axis", -1}}); }
  Value clipped(const Value& value, float high) {
    return graph_.node("Clip", {value, graph_.scalar(0.0F), graph_.scalar(high)});
  }
  Value input(int axis) { return graph_.columns(inputs_, {part_.input[axis]}); }
  Value place(int axis) { return of("Mul", of("Sub", input(axis), part_.low[axis]), part_.gain[axis]); }
  Value radians(const Value& turns) {
    return of("Mul", of("Sub", turns, graph_.node("Floor", {turns})), 2 * std::numbers::pi_v<float>);
  }
  [[nodiscard]] float constant(int i) const {
    return model_.architecture.encoder.constants()[part_.first_constant + i];
  }
  Value for_each_member(const Value& value) {
    return of("Expand", value, graph_.constant<std::int64_t>({model_.members(), 1, 1}));
  }

  // As [member][row][column], where index(row, column) is among the part's.
  Value parameters(std::int64_t rows, std::int64_t columns, const auto& index) {
    std::vector<float> values;
    for (int member = 0; member < model_.members(); ++member) {
      const float* own = &model_.member(member)[model_.architecture.layer_parameter_count() + part_.offset];
      for (std::int64_t i = 0; i < rows * columns; ++i)
        values.push_back(own[index(static_cast<int>(i / columns), static_cast<int>(i % columns))]);
    }
    return graph_.constant(values, {model_.members(), rows, columns});
  }

  // Both are [row][corner].
  Value look_up(const Value& entries, const Value& weights) {
    const Value table = parameters(part_.entries, part_.features,
                                   [&](int entry, int k) { return (entry * part_.features) + k; });
    const Value found = graph_.node("Gather", {table, entries}, {{"axis", 1}});
    return graph_.reduce("ReduceSum",
                         of("Mul", found, of("Unsqueeze", weights, graph_.constant<std::int64_t>({2}))), 2,
                         false);
  }

  Value frequency() {
    std::vector<float> rates;
    std::vector<float> shifts;
    for (int level = 0; level < part_.levels; ++level) {
      rates.insert(rates.end(), 2, std::ldexp(0.5F, level));
      shifts.insert(shifts.end(), {0, std::numbers::pi_v<float> / 2});
    }
    return graph_.node(
        "Sin", {of("Add", radians(of("Mul", place(0), graph_.constant(rates))), graph_.constant(shifts))});
  }

  Value harmonics() {
    const auto coordinate = [&](int axis) { return of("Sub", of("Mul", place(axis), 2), 1); };
    const Value x = coordinate(0);
    const Value y = coordinate(1);
    const Value z = coordinate(2);
    const Value zero = of("Mul", x, 0);
    std::vector<Value> values(part_.features);
    Value real = of("Add", zero, 1);
    Value imaginary = zero;
    for (int m = 0, next = 0; m < part_.levels; ++m) {
      Value factor = of("Add", zero, constant(next++));
      Value before = zero;
      for (int l = m; l < part_.levels; ++l, next += 2) {
        values[(l * (l + 1)) + m] = of("Mul", factor, real);
        if (m > 0) values[(l * (l + 1)) - m] = of("Mul", factor, imaginary);
        const Value last = of("Mul", of("Mul", z, constant(next)), factor);
        before = std::exchange(factor, of("Sub", last, of("Mul", before, constant(next + 1))));
      }
      const Value turned = of("Sub", of("Mul", real, x), of("Mul", imaginary, y));
      const Value across = of("Mul", real, y);
      imaginary = of("Add", across, of("Mul", imaginary, x));
      real = turned;
    }
    return joined(values);
  }

  Value grid() {
    Value entries;
    Value weights;
    for (int axis = 0; axis < part_.inputs; ++axis) {
      const Value position = of("Mul", clipped(place(axis), 1), part_.cells[axis]);
      const Value cell = clipped(graph_.node("Floor", {position}), part_.cells[axis] - 1);
      Value rise = of("Sub", position, cell);
      if (part_.is_smooth) {
        const Value square = of("Mul", rise, rise);
        rise = of("Mul", square, of("Add", of("Mul", rise, -2), 3));
      }
      std::vector<float> ends(1U << part_.inputs);
      std::vector<float> signs(ends.size());
      std::vector<float> starts(ends.size());
      for (std::size_t corner = 0; corner < ends.size(); ++corner) {
        ends[corner] = static_cast<float>((corner >> axis) & 1);
        starts[corner] = 1 - ends[corner];
        signs[corner] = ends[corner] - starts[corner];
      }
      const Value coordinates = graph_.cast(of("Add", cell, graph_.constant(ends)), Type::int64);
      const Value terms = of("Mul", coordinates, graph_.scalar<std::int64_t>(part_.stride[axis]));
      const Value slopes = of("Mul", rise, graph_.constant(signs));
      const Value shares = of("Add", slopes, graph_.constant(starts));
      entries = axis == 0 ? terms : of(part_.is_hashed ? "BitwiseXor" : "Add", entries, terms);
      weights = axis == 0 ? shares : of("Mul", weights, shares);
    }
    if (part_.is_hashed) entries = of("Mod", entries, graph_.scalar<std::int64_t>(part_.entries));
    return look_up(entries, weights);
  }

  Value embedding() {
    const Value given = input(0);
    const Value label = clipped(graph_.node("Floor", {given}), static_cast<float>(part_.entries - 1));
    const Value entries = graph_.cast(label, Type::int64);
    return look_up(entries, graph_.cast(of("Equal", label, given), Type::float32));
  }

  Value ramps() {
    std::vector<float> starts(part_.levels);
    std::vector<float> slopes(part_.levels);
    for (int level = 0; level < part_.levels; ++level) {
      starts[level] = constant(2 * level);
      slopes[level] = constant((2 * level) + 1);
    }
    const Value x = input(0);
    const Value past = of("Sub", x, graph_.constant(starts));
    return of("Sub", clipped(of("Mul", past, graph_.constant(slopes)), 1), 0.5F);
  }

  Value waves() {
    const auto own = [&](int which) {
      return parameters(1, part_.levels,
                        [&](int, int level) { return math::Periodic::first_of_level(part_, level) + which; });
    };
    const Value rates = own(0);
    const Value turns = of("Mul", place(0), rates);
    return graph_.node("Sin", {radians(of("Add", turns, own(1)))});
  }

  template <class Formula>
  Value mixture(const Value& functions) {
    const Value weights = parameters(part_.levels, part_.features - 1, [&](int level, int k) {
      return Formula::first_of_level(part_, level) + Formula::own_parameters + k;
    });
    const Value scale = parameters(1, 1, [](int, int) { return 0; });
    return joined({of("Mul", input(0), scale), of("MatMul", functions, weights)});
  }

  Graph& graph_;
  const ModelData& model_;
  const EncoderPart& part_;
  Value inputs_;
};

}  // namespace

Value add_encoders(Graph& graph, const ModelData& model, const Value& inputs) {
  std::vector<Value> features;
  for (const EncoderPart& part : model.architecture.encoder.parts())
    features.push_back(PartNodes(graph, model, part, inputs).features());
  return graph.node("Concat", features, {{"axis", 2}});
}

}  // namespace hingefit::onnx
