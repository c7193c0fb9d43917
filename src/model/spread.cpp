#include "model/spread.hpp"

#include <algorithm>

#include "backend/choice.hpp"

namespace hingefit {
namespace {

constexpr int most_features = 256;
constexpr float furthest = 5;

}  // namespace

int Spread::inputs_for(const Encoding& encoding) {
  return std::min(encoding.features(), most_features) + encoding.outputs();
}

DenseRows Spread::inputs_of(const Encoding& encoding, const DenseRows& features,
                            std::span<const float> predictions) {
  const int outputs = encoding.outputs();
  const int taken = inputs_for(encoding) - outputs;
  std::vector<int> indices;
  for (int i = 0; const ColumnEncoding& column : encoding.schema().inputs) {
    if (const int slot = encoding.slots(i++).extras; column.is_embedded && slot < taken)
      indices.push_back(slot);
  }
  DenseRows inputs({.rows = features.shape().rows, .inputs = taken + outputs});
  const auto limited = [](float value) { return math::softly_limited(value, furthest); };
  for (std::int64_t row = 0; row < features.shape().rows; ++row) {
    float* next = std::transform(features.row(row), features.row(row) + taken, inputs.row(row), limited);
    std::ranges::transform(predictions.subspan(row * outputs, outputs), next, limited);
    for (const int slot : indices) inputs.row(row)[slot] = 0;
  }
  return inputs;
}

std::vector<double> Spread::sizes(const RowSource& inputs, RowRange rows) const {
  const Networks networks{architecture, parameters};
  std::vector<double> sizes(rows.count * architecture.outputs());
  std::vector<float> logarithms(networks.members() * sizes.size());
  make_inference(networks, {.device = Device::cpu(), .threads = 1})->forward(inputs, rows, logarithms);
  for (std::size_t i = 0; i < logarithms.size(); ++i)
    sizes[i % sizes.size()] += static_cast<double>(logarithms[i]) / networks.members();
  for (double& size : sizes) size = std::exp(std::clamp<double>(size, least, most));
  return sizes;
}

}  // namespace hingefit
