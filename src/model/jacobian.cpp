#include <fmt/format.h>

#include <algorithm>

#include "backend/reference/network.hpp"
#include "hingefit/errors.hpp"
#include "model/model.hpp"

namespace hingefit {
namespace {

/// The derivatives of one member's value for `output` by its last layer's values.
std::vector<double> decoding_derivatives(const Encoding& encoding, std::span<const double> last, int output) {
  std::vector<double> derivatives(last.size(), 0.0);
  if (encoding.task() == Task::regression) {
    derivatives[output] = encoding.target_scale(output);
    return derivatives;
  }
  const std::vector<float> logits(last.begin(), last.end());
  encoding.decode_row(logits.data(), 1, 0, derivatives.data());
  const double probability = derivatives[output];
  for (double& derivative : derivatives) derivative *= -probability;
  derivatives[output] += probability;
  return derivatives;
}

}  // namespace

std::vector<double> Model::jacobian(std::span<const double> row) const {
  const Encoding& encoding = data_->encoding;
  const auto inputs = static_cast<int>(encoding.schema().inputs.size());
  if (std::ssize(row) != inputs)
    throw InputError(fmt::format("the model takes {} values a row, but {} were passed", inputs, row.size()));
  std::vector<float> features(encoding.features());
  std::vector<std::vector<double>> feature_derivatives(inputs);
  for (int i = 0; i < inputs; ++i) {
    if (std::isinf(row[i])) throw InputError(fmt::format("input {} is infinite", i + 1));
    if (encoding.slots(i).value >= 0 && !encoding.missing().contains(row[i]))
      feature_derivatives[i] = encoding.feature_derivatives(i, row[i]);
  }
  encoding.encode_rows(row.data(), 1, features.data(), 0);

  std::vector<double> result(static_cast<std::size_t>(encoding.outputs()) * inputs, 0.0);
  reference::Network network(data_->architecture);
  const int count = members();
  for (int member = 0; member < count; ++member) {
    const std::span<const float> own = data_->member(member);
    const std::vector<double> parameters(own.begin(), own.end());
    const std::span<const double> last = network.forward(parameters, features);
    for (int output = 0; output < encoding.outputs(); ++output) {
      const std::vector<double> gradient =
          network.input_gradient(parameters, decoding_derivatives(encoding, last, output));
      for (int i = 0; i < inputs; ++i) {
        const Encoding::Slots& slots = encoding.slots(i);
        for (int k = 0; k < std::ssize(feature_derivatives[i]); ++k) {
          result[(std::int64_t{output} * inputs) + i] +=
              gradient[k == 0 ? slots.value : slots.extras + k - 1] * feature_derivatives[i][k] / count;
        }
      }
    }
  }
  return result;
}

}  // namespace hingefit
