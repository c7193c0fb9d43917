#pragma once

#include <string>

#include "data/rules.hpp"
#include "hingefit/train_options.hpp"
#include "train/checkpoint_file.hpp"

namespace hingefit {

/// A checkpoint of any version, brought up to date. It is empty if there is none.
class SavedTraining {
 public:
  SavedTraining() = default;
  /// Throws InputError if the file is damaged.
  explicit SavedTraining(const InputFile& file);
  /// Throws OutputError too, if a checkpoint could not be saved there later.
  static SavedTraining find(const TrainOptions& options);

  [[nodiscard]] Rules rules() const;
  /// Whether the auto preset of an earlier release chose the Huber loss and a limit on the target.
  [[nodiscard]] bool limits_target() const;

  CheckpointData data{};
  std::string source{};  ///< The file's name.
};

}  // namespace hingefit
