#pragma once

// Results go to standard output, and all else to standard error. No text can act on a terminal.

#include <chrono>
#include <string>
#include <string_view>

#include "hingefit/hingefit.hpp"

namespace hingefit::cli {

/// Keeps a file that is opened later from taking the place of a standard stream that was closed.
void reserve_standard_streams();

/// A line of the result. Throws OutputError, unless it is only that nobody reads it any more.
void print(std::string_view line);
/// A line for the person who is watching.
void tell(std::string_view line);
void warn(std::string_view message);
/// Drops all further lines that are told, or brings them back.
void set_quiet(bool is_quiet);
void warn_all(const Dataset& data);

/// "cpu, fp32, AVX2".
std::string describe(const EngineInfo& engine);

/// A bar on a terminal, and otherwise a line now and then.
class ProgressDisplay {
 public:
  void show(const Progress& progress);

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point last_shown_ = Clock::now();
  std::chrono::duration<double> pause_{2};
  // A resumed run does not start at step 0.
  Clock::time_point first_time_;
  std::int64_t first_step_ = 0;
  int fit_ = 0;
};

}  // namespace hingefit::cli
