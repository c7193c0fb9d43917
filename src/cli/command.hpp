#pragma once

#include <memory>

#include "options.hpp"

namespace hingefit::cli {

// Exit statuses.
inline constexpr int done = 0;
inline constexpr int failed = 1;
inline constexpr int bad_usage = 2;
inline constexpr int interrupted = 130;

class Command {
 public:
  virtual ~Command() = default;

  /// Binds options to the command's own fields.
  virtual void declare(Options& options) = 0;
  /// Gives the exit status.
  virtual int run() = 0;
};

std::unique_ptr<Command> train_command();
std::unique_ptr<Command> sweep_command();
std::unique_ptr<Command> predict_command();
std::unique_ptr<Command> evaluate_command();
std::unique_ptr<Command> inspect_command();
std::unique_ptr<Command> plot_command();
std::unique_ptr<Command> export_command();
std::unique_ptr<Command> verify_command();
std::unique_ptr<Command> bench_command();
std::unique_ptr<Command> tune_command();
std::unique_ptr<Command> synth_command();

}  // namespace hingefit::cli
