#include "model/model.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "hingefit/errors.hpp"
#include "model/jacobian_worker.hpp"

namespace hingefit {
namespace {

std::vector<ColumnInfo> describe(const std::vector<ColumnEncoding>& columns, ColumnRole role) {
  std::vector<ColumnInfo> result;
  result.reserve(columns.size());
  for (const ColumnEncoding& column : columns) {
    result.push_back({.name = column.name, .kind = column.kind, .role = role, .labels = column.labels});
  }
  return result;
}

}  // namespace

void check_member(int member, int members) {
  if (member < 0 || member >= members)
    throw OptionError(fmt::format("there is no member {}; they count from 0 to {}", member, members - 1));
}

Task Model::task() const { return data_->encoding.task(); }
std::vector<ColumnInfo> Model::inputs() const {
  return describe(data_->encoding.schema().inputs, ColumnRole::input);
}
std::vector<ColumnInfo> Model::targets() const {
  return describe(data_->encoding.schema().targets, ColumnRole::target);
}
const std::vector<std::string>& Model::labels() const { return data_->encoding.schema().targets[0].labels; }
const std::vector<int>& Model::widths() const { return data_->architecture.widths; }
const std::vector<InputEncoding>& Model::encodings() const { return data_->architecture.encoder.encodings(); }
std::optional<ImageSize> Model::image_size() const { return data_->encoding.schema().image; }
Activation Model::activation() const { return data_->architecture.activation; }
OutputActivation Model::output_activation() const { return data_->encoding.schema().output_activation; }
const std::vector<double>& Model::quantiles() const { return data_->encoding.schema().quantiles; }
std::vector<std::string> Model::output_names() const {
  std::vector<std::string> names = labels();
  for (const ColumnEncoding& target : data_->encoding.schema().targets) {
    if (task() == Task::regression && quantiles().empty()) names.push_back(target.name);
    for (const double level : quantiles()) names.push_back(fmt::format("{}_q{}", target.name, level));
  }
  return names;
}
int Model::members() const { return data_->members(); }

std::vector<LayerWeights> Model::layers(int member) const {
  check_member(member, members());
  const float* values = data_->member(member).data();
  std::vector<LayerWeights> result;
  for (const Layer& layer : data_->architecture.layers()) {
    result.push_back({.inputs = layer.inputs,
                      .outputs = layer.outputs,
                      .weights = {values + layer.weight_offset, values + layer.bias_offset()},
                      .biases = {values + layer.bias_offset(), values + layer.end()}});
  }
  return result;
}

Model Model::with_layers(std::span<const LayerWeights> layers, int member) const {
  check_member(member, members());
  const std::vector<Layer> shapes = data_->architecture.layers();
  if (layers.size() != shapes.size())
    throw InputError(fmt::format("the model has {} layers, but {} were given", shapes.size(), layers.size()));
  std::vector<float> parameters = data_->parameters;
  float* next = &parameters[member * data_->architecture.parameter_count()];
  for (std::size_t k = 0; k < shapes.size(); ++k) {
    const Layer& shape = shapes[k];
    const LayerWeights& layer = layers[k];
    if (layer.inputs != shape.inputs || layer.outputs != shape.outputs ||
        std::ssize(layer.weights) != shape.weight_count() || std::ssize(layer.biases) != shape.outputs) {
      throw InputError(fmt::format("layer {0} must have {1} x {2} weights and {1} biases", k, shape.outputs,
                                   shape.inputs));
    }
    next = std::ranges::copy(layer.biases, std::ranges::copy(layer.weights, next).out).out;
  }
  if (!std::ranges::all_of(parameters, [](float value) { return std::isfinite(value); }))
    throw InputError("a weight or a bias is not finite");
  return make_model({.encoding = data_->encoding,
                     .architecture = data_->architecture,
                     .parameters = std::move(parameters)});
}

Model make_model(ModelData data) {
  data.jacobian_workers = std::make_shared<JacobianWorkers>();
  return Model(std::make_shared<const ModelData>(std::move(data)));
}

Model trained_model(Encoding encoding, const Architecture& architecture, std::vector<float> parameters) {
  if (!std::ranges::all_of(parameters, [](float value) { return std::isfinite(value); }))
    throw DivergenceError(
        "training diverged: a weight is not finite; check the rows, or try a lower learning rate");
  return make_model(
      {.encoding = std::move(encoding), .architecture = architecture, .parameters = std::move(parameters)});
}

}  // namespace hingefit
