#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hingefit/api.hpp"
#include "hingefit/dataset.hpp"
#include "hingefit/model.hpp"
#include "hingefit/train_options.hpp"

namespace hingefit {

/// The settings that a training used: the caller's, and the preset's for the rest.
struct Recipe {
  std::vector<int> hidden{};
  Activation activation = Activation::relu;
  OutputActivation output_activation = OutputActivation::none;
  Features features = Features::plain;
  std::vector<InputEncoding> encodings{};  ///< As in Model::encodings().
  Loss loss = Loss::mse;
  double huber_delta = 1;
  std::vector<double> quantiles{};
  Optimizer optimizer = Optimizer::adam;
  double learning_rate = 1e-3;
  Schedule schedule = Schedule::constant;
  double warm_up = 0;
  double momentum = 0;
  double beta2 = 0.999;
  double weight_decay = 0;
  std::vector<ParameterGroup> parameter_groups{};
  double dropout = 0;
  std::int64_t batch_size = 1;
  std::int64_t epochs = 0;
  int models = 1;
  /// If above 0, an epoch has `noisy_copies` of each row, with noise of this deviation on its features.
  double input_noise = 0;
  int noisy_copies = 1;
  std::int64_t held_out_rows = 0;  ///< Per member.
  std::optional<std::int64_t> patience{};
};

/// A recipe that the auto preset tried. All are scored on the same rows.
struct Candidate {
  Recipe recipe{};
  double held_out_loss = 0;
};

enum class Ending : std::uint8_t { completed, stopped_early, cancelled };

struct TrainReport {
  EngineInfo engine{};
  Recipe recipe{};
  Ending ending = Ending::completed;
  std::int64_t rows = 0;  ///< Training and held-out rows together.
  std::int64_t steps = 0;
  std::int64_t resumed_steps = 0;  ///< Those of `steps` that a checkpoint already held.
  std::int64_t epochs = 0;
  double seconds = 0;
  /// The epoch whose weights were returned, where there are held-out rows; the latest over the members.
  std::optional<std::int64_t> best_epoch{};
  std::optional<double> first_loss{};     ///< Of the first batch.
  std::optional<double> training_loss{};  ///< Of the returned model, on up to 20,000 of its training rows.
  std::optional<double> held_out_loss{};  ///< Of the weights that were returned.
  std::int64_t judged_rows = 0;           ///< How many different rows that loss is from.
  std::vector<EpochReport> history{};     ///< Thinned evenly to about 2,000 epochs.
  std::vector<Candidate> candidates{};
  std::vector<std::string> warnings{};
  /// From the auto preset, for each of Model::inputs(): its share of the rise in held-out loss when each
  /// input in turn is shuffled among the rows. Empty if that was not measured.
  std::vector<double> importances{};
};

struct TrainResult {
  Model model;
  TrainReport report;
};

struct TaskChoice {
  Task task = Task::regression;
  /// If the data made it a regression and the target is 2 to 20 whole numbers, which may be classes: how
  /// many.
  int whole_numbers = 0;
};

/// What train() will do. Unless the options say, labels and a target of 0s and 1s are classes.
HINGEFIT_API TaskChoice choose_task(const Dataset& data, const TrainOptions& options = {});

/// Throws InputError, OptionError, DeviceError or DivergenceError. A cancelled training returns the model so
/// far.
HINGEFIT_API TrainResult train(const Dataset& data, const TrainOptions& options = {});

}  // namespace hingefit
