#pragma once

#include <vector>

#include "data/encoding.hpp"
#include "hingefit/model.hpp"  // IWYU pragma: export
#include "model/spread.hpp"
#include "nn/architecture.hpp"

namespace hingefit {

/// A point of the loss curves, as in EpochReport.
struct LossPoint {
  std::int64_t epoch = 0;
  double training = 0;
  std::optional<double> held_out{};
};

/// How errors grow for rows that are dated outside the training data.
struct ForecastErrors {
  /// As ModelData::errors, but of rows predicted ahead, each over 1 + growth x the seconds ahead.
  std::vector<float> errors{};
  std::vector<double> growth{};  ///< For each target.
};

struct JacobianWorkers;

struct ModelData {
  Encoding encoding;
  Architecture architecture;      ///< From encoding.features() to encoding.outputs().
  std::vector<float> parameters;  ///< [member][parameter]
  /// [target][rank]: the sizes of errors on held-out rows, standardised and rising. Empty if none are known.
  std::vector<float> errors{};
  std::vector<LossPoint> history{};  ///< Empty if the weights have changed since train().
  ForecastErrors forecast{};         ///< Empty if none are known.
  std::optional<Spread> spread{};    ///< If there is one, each of `errors` is over its row's spread.
  std::shared_ptr<JacobianWorkers> jacobian_workers{};  ///< make_model() gives each model its own.

  [[nodiscard]] int members() const {
    return static_cast<int>(std::ssize(parameters) / architecture.parameter_count());
  }
  [[nodiscard]] std::span<const float> member(int index) const {
    const std::int64_t count = architecture.parameter_count();
    return std::span(parameters).subspan(index * count, count);
  }
};

Model make_model(ModelData data);

/// Throws DivergenceError unless the parameters are finite.
Model trained_model(Encoding encoding, const Architecture& architecture, std::vector<float> parameters);

/// Throws OptionError unless there is such a member.
void check_member(int member, int members);

}  // namespace hingefit
