#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "hingefit/choices.hpp"
#include "hingefit/communicator.hpp"
#include "hingefit/compute.hpp"
#include "hingefit/dataset.hpp"
#include "hingefit/model.hpp"
#include "hingefit/parameter_group.hpp"

namespace hingefit {

/// The widths of the hidden layers: `{64, 64}`, `Hidden::none()`, or unset for the preset to choose.
struct Hidden {
  Hidden() = default;
  Hidden(std::initializer_list<int> list) : widths(list) {}
  Hidden(std::vector<int> list) : widths(std::move(list)) {}
  static Hidden none() { return {std::vector<int>()}; }

  std::optional<std::vector<int>> widths;
};

/// A batch size that takes every row in each step.
inline constexpr std::int64_t full_batch = std::numeric_limits<std::int64_t>::max();

/// How much work the auto preset spends.
enum class Effort : std::uint8_t { quick, normal, best };

template <>
struct Spellings<Effort> {
  static constexpr std::array all{"quick", "normal", "best"};
};

enum class Next : std::uint8_t { go_on, stop };

/// Losses are in the target's own units. With several targets they are means over standardised targets.
struct EpochReport {
  std::int64_t epoch = 0;  ///< Counted from 1.
  double training_loss = 0;
  std::optional<double> held_out_loss{};
};

/// The auto preset does several fits, one after another. Each counts its own steps and epochs.
struct Progress {
  int fit = 1;
  int total_fits = 1;
  std::int64_t step = 0;
  std::int64_t total_steps = 0;  ///< Early stopping may end the run before this.
  std::int64_t epochs_done = 0;
  std::int64_t total_epochs = 0;
  double training_loss = 0;
  std::optional<double> held_out_loss{};
};

/// Progress is saved to `path`, and the same training started again goes on from there, to the same result.
/// The file is left for the caller to delete, once the model is safe.
struct Checkpointing {
  std::filesystem::path path{};
  double seconds = 2;                ///< Between saves. A cancelled training saves too.
  bool only_when_cancelled = false;  ///< The file is then written at that moment alone, and never read.
};

/// Whatever is left unset, the preset chooses.
struct TrainOptions {
  Preset preset = Preset::automatic;
  std::optional<Task> task{};
  /// Goes on from this model's weights, and keeps its networks, columns and scaling.
  std::optional<Model> init{};

  Hidden hidden{};
  std::optional<Activation> activation{};
  /// By default none, or exp for a loss that needs positive outputs.
  std::optional<OutputActivation> output_activation{};
  std::optional<Features> features{};
  std::vector<EncodedColumns> encodings{};
  std::optional<Loss> loss{};
  std::optional<double> huber_delta{};  ///< In standard deviations of the target, unless scaling is off.
  /// The levels for Loss::quantile, rising; by default the median. Each target gets an output for each.
  std::vector<double> quantiles{};

  std::optional<Optimizer> optimizer{};
  std::optional<double> learning_rate{};
  std::optional<Schedule> schedule{};
  std::optional<double> warm_up{};   ///< The share of all steps over which the rate rises from zero.
  std::optional<double> momentum{};  ///< SGD's momentum, or Adam's beta1.
  std::optional<double> beta2{};
  std::optional<double> weight_decay{};
  std::vector<ParameterGroup> parameter_groups{};
  std::optional<double> dropout{};  ///< The chance that a step leaves out each hidden unit, for each row.

  std::optional<std::int64_t> batch_size{};
  std::optional<std::int64_t> epochs{};
  std::optional<int> models{};             ///< Members of the ensemble.
  std::optional<double> held_out{};        ///< The share of rows that each member sets aside; 0 for none.
  std::optional<std::int64_t> patience{};  ///< Stop after this many epochs with no better held-out loss.
  Split split = Split::random;
  /// The column with each row's time or group. Without one, time is the order of the rows.
  std::string split_column{};
  /// Rows to validate by, in place of held-out ones.
  std::optional<Dataset> validation{};

  std::uint64_t seed = 0;
  bool shuffle = true;
  bool scaling = true;
  Compute compute{};
  Checkpointing checkpoint{};
  /// Shares each batch among these ranks. All of them train with the same data and options, and get the
  /// model.
  Communicator* communicator = nullptr;

  /// Called after each epoch. The engine then has to pause there, which slows very short epochs.
  std::function<Next(const EpochReport&)> on_epoch{};
  /// Called about ten times a second, at no cost in speed.
  std::function<Next(const Progress&)> on_progress{};
  /// Receives each warning as it arises. The report lists them too.
  std::function<void(std::string_view)> on_warning{};

  Effort effort = Effort::normal;
};

}  // namespace hingefit
