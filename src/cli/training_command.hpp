#pragma once

#include "command.hpp"
#include "console.hpp"

namespace hingefit::cli {

/// What train and sweep share: their options, reading the data, and showing progress.
class TrainingCommand : public Command {
 protected:
  void declare_files(Options& options, bool needs_output);
  void declare_columns(Options& options);
  void declare_training(Options& options);
  void declare_holding_out(Options& options);

  /// Throws if the output would overwrite an input, or cannot be written.
  void check_outputs() const;
  /// Reads the data, says what was understood, and connects train_ to the console.
  Dataset prepare();

  std::filesystem::path output_;
  DataOptions data_;
  TrainOptions train_;
  bool json_ = false;

 private:
  std::filesystem::path data_path_;
  std::filesystem::path validation_path_;
  std::filesystem::path validation_targets_;
  ProgressDisplay display_;
};

/// Reads `64,64` or `none`.
std::vector<int> parse_hidden(const std::string& text);
/// "64,64 relu on ramps", or "linear".
std::string describe(const Recipe& recipe);

}  // namespace hingefit::cli
