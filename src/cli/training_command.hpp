#pragma once

#include "command.hpp"
#include "console.hpp"

namespace hingefit::cli {

/// What train and sweep share: their options, reading the data, and showing progress.
class TrainingCommand : public Command {
 protected:
  void declare_files(Options& options, bool needs_output);
  void declare_synthetic(Options& options);
  void declare_columns(Options& options);
  void declare_training(Options& options);
  void declare_holding_out(Options& options);

  /// Throws if the output would overwrite an input, or cannot be written.
  void check_outputs() const;
  /// Reads the data, says what was understood, and connects train_ to the console.
  Dataset prepare();
  /// What --synthetic asks for, if it was given.
  [[nodiscard]] std::optional<SyntheticOptions> synthetic() const;

  std::filesystem::path output_;
  DataOptions data_;
  TrainOptions train_;
  bool json_ = false;

 private:
  [[nodiscard]] Dataset load() const;

  std::filesystem::path data_path_;
  std::optional<SyntheticKind> synthetic_kind_;
  std::optional<std::int64_t> synthetic_rows_;
  SyntheticOptions synthetic_;
  bool describes_synthetic_ = false;
  std::filesystem::path validation_path_;
  std::filesystem::path validation_targets_;
  ProgressDisplay display_;
};

/// Reads `64,64` or `none`.
std::vector<int> parse_hidden(const std::string& text);
/// "64,64 relu on ramps", or "linear".
std::string describe(const Recipe& recipe);
/// Their kinds.
std::string describe(std::span<const InputEncoding> encodings);

}  // namespace hingefit::cli
