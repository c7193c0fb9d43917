#pragma once

// Prediction and training for data that never leaves a GPU.
//
// Pointers are device memory, row-major and packed, in the data's own units. Each call queues its work behind
// what is already on `stream`, and what is queued there afterwards sees the results. It neither copies to the
// host nor waits, though the first call of each object also sets up libraries and graphs. The stream must not
// be under capture. One thread at a time may use an object.
//
// A row is as for a Predictor: a category is its code, a date its seconds since 1970, which need doubles, and
// NaN is missing. Values are not checked.

#include <cstdint>
#include <memory>

#include "hingefit/api.hpp"
#include "hingefit/model.hpp"
#include "hingefit/trainer.hpp"

namespace hingefit {

class HINGEFIT_API DevicePredictor {
 public:
  explicit DevicePredictor(const Model& model, const Compute& compute = {.device = Device::cuda()});
  DevicePredictor(DevicePredictor&&) noexcept;
  DevicePredictor& operator=(DevicePredictor&&) noexcept;
  ~DevicePredictor();

  /// A row of `results` holds each of Model::output_names().
  void predict(const float* inputs, std::int64_t rows, float* results, CudaStream stream);
  void predict(const double* inputs, std::int64_t rows, float* results, CudaStream stream);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

class HINGEFIT_API DeviceTrainer {
 public:
  /// `options.compute.device` must be a GPU. A step costs up to what one of `most_rows` does.
  DeviceTrainer(const Model& model, std::int64_t most_rows,
                const TrainerOptions& options = {.compute = {.device = Device::cuda()}});
  DeviceTrainer(DeviceTrainer&&) noexcept;
  DeviceTrainer& operator=(DeviceTrainer&&) noexcept;
  ~DeviceTrainer();

  /// One step of the optimiser. A class is given as its index in Model::labels(). If `losses` is set, it gets
  /// each member's loss from before the step, on standardised targets.
  void step(const float* inputs, const float* targets, std::int64_t rows, CudaStream stream,
            double* losses = nullptr);
  void step(const double* inputs, const float* targets, std::int64_t rows, CudaStream stream,
            double* losses = nullptr);

  /// For the steps that follow.
  void set_learning_rate(double rate);

  /// Waits for the steps, and copies the weights. The host has not seen the rows, so the model has no
  /// training range and never levels off. Throws DivergenceError if they are no longer finite.
  [[nodiscard]] Model model() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hingefit
