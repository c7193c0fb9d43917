// A model that keeps learning from a stream: a sensor's response drifts, and the model follows it.

#include <cmath>
#include <cstdio>
#include <hingefit/hingefit.hpp>
#include <random>
#include <vector>

namespace {

class Sensor {
 public:
  /// The rows are valid until the next call.
  hingefit::Dataset read(int rows, float drift) {
    values_.clear();
    for (int row = 0; row < rows; ++row) {
      const float volts = volts_(random_);
      values_.insert(values_.end(), {volts, (20 * std::sqrt(volts)) + (drift * volts)});
    }
    return hingefit::Dataset(hingefit::MatrixView::row_major(values_.data(), rows, 2),
                             {.names = {"volts", "degrees"}});
  }

 private:
  std::minstd_rand random_;
  std::uniform_real_distribution<float> volts_{1, 5};
  std::vector<float> values_;
};

}  // namespace

int main() {
  Sensor sensor;
  // The first rows fix the columns and their scaling. Model::load() would do as well.
  const hingefit::Model first =
      hingefit::train(
          sensor.read(256, 0),
          {.preset = hingefit::Preset::plain, .hidden = {16}, .learning_rate = 0.01, .epochs = 20})
          .model;

  hingefit::Trainer trainer(first, {.learning_rate = 0.003});
  constexpr int batches = 500;
  constexpr float drift = 3;
  for (int batch = 1; batch <= batches; ++batch) trainer.step(sensor.read(16, drift * batch / batches));

  const hingefit::Dataset latest = sensor.read(256, drift);
  const double stale = *first.evaluate(latest).rmse;
  const double fresh = *trainer.model().evaluate(latest).rmse;
  std::printf(
      "error after the drift: %.2f degrees for the first model, %.2f for the one that kept learning\n", stale,
      fresh);
  return fresh < stale / 10 ? 0 : 1;
}
