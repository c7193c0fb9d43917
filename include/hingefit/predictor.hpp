#pragma once

#include <memory>
#include <span>

#include "hingefit/api.hpp"
#include "hingefit/model.hpp"

namespace hingefit {

/// A model made ready for an inner loop. It runs on the calling thread and allocates nothing per call. Copies
/// are cheap, and any number of threads may use one.
class HINGEFIT_API Predictor {
 public:
  /// With more than one of `threads`, it keeps the others ready and shares large batches with them, which
  /// takes a few small allocations a call.
  explicit Predictor(const Model& model, int threads = 1);

  /// Values in a row, in the order of Model::inputs(). A category is its label if all its labels are numbers,
  /// and otherwise the label's index. NaN is missing.
  [[nodiscard]] int inputs() const;
  /// Values in a result: each target in its own units, each of its quantiles, or each class's probability.
  [[nodiscard]] int outputs() const;

  /// Predicts one row, or several that lie one after another. Throws InputError if the sizes do not match or
  /// an input is infinite.
  void predict(std::span<const float> rows, std::span<float> results) const;
  void predict(std::span<const double> rows, std::span<double> results) const;

  /// One row of a model with one output.
  [[nodiscard]] float operator()(std::span<const float> row) const {
    float result = 0;
    predict(row, {&result, 1});
    return result;
  }
  [[nodiscard]] double operator()(std::span<const double> row) const {
    double result = 0;
    predict(row, {&result, 1});
    return result;
  }

 private:
  class Prepared;
  std::shared_ptr<const Prepared> prepared_;
};

}  // namespace hingefit
