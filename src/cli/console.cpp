#include "console.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace hingefit::cli {
namespace {

std::size_t bar_length = 0;
bool quiet = false;

void replace_bar(const std::string& text) {
  if (quiet) return;
  if (bar_length > 0) std::fputs(fmt::format("\r{:{}}\r", "", bar_length).c_str(), stderr);
  std::fputs(text.c_str(), stderr);
  bar_length = text.ends_with('\n') ? 0 : text.size();
}

bool has_lost_its_reader() {
  pollfd output{.fd = STDOUT_FILENO};
  return poll(&output, 1, 0) > 0 && (output.revents & (POLLERR | POLLHUP)) != 0;
}

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

void print(std::string_view line) {
  replace_bar("");
  try {
    OutputFile("-").write(printable(line).append("\n"));
  } catch (const OutputError&) {
    if (!has_lost_its_reader()) throw;
  }
}

void reserve_standard_streams() {
  // Each is opened the wrong way round, so that using it still fails.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

void tell(std::string_view line) { replace_bar(printable(line).append("\n")); }
void warn(std::string_view message) { tell(fmt::format("warning: {}", message)); }

void set_quiet(bool is_quiet) { quiet = is_quiet; }

void warn_all(const Dataset& data) {
  for (const std::string& warning : data.warnings()) warn(warning);
}

std::string describe(const EngineInfo& engine) {
  return fmt::format("{}, {}, {}", engine.name, name_of(engine.precision), engine.hardware);
}

void ProgressDisplay::show(const Progress& progress) {
  const Clock::time_point now = Clock::now();
  if (progress.fit != fit_) {
    fit_ = progress.fit;
    first_step_ = progress.step;
    first_time_ = now;
  }
  const bool on_terminal = isatty(STDERR_FILENO) != 0;
  if (now - last_shown_ < (on_terminal ? std::chrono::duration<double>(0.05) : pause_)) return;
  last_shown_ = now;
  pause_ = std::min(1.5 * pause_, std::chrono::duration<double>(60));

  const double share = static_cast<double>(progress.step) /
                       static_cast<double>(std::max<std::int64_t>(progress.total_steps, 1));
  std::string line = fmt::format("{:3.0f}%  epoch {}/{}  loss {:.4g}", 100 * share, progress.epochs_done,
                                 progress.total_epochs, progress.training_loss);
  if (progress.total_fits > 1) line.insert(0, fmt::format("fit {}/{} ", progress.fit, progress.total_fits));
  if (progress.held_out_loss) line += fmt::format("  held out {:.4g}", *progress.held_out_loss);
  if (progress.step > first_step_) {
    const double per_step = std::chrono::duration<double>(now - first_time_).count() /
                            static_cast<double>(progress.step - first_step_);
    line +=
        fmt::format("  {:.0f} s left", per_step * static_cast<double>(progress.total_steps - progress.step));
  }
  if (!on_terminal) {
    tell(line);
    return;
  }
  constexpr int cells = 12;
  const std::string filled(static_cast<std::size_t>(std::clamp(share, 0.0, 1.0) * cells), '#');
  replace_bar(fmt::format("[{:{}}] {}", filled, cells, line).substr(0, terminal_width() - 1));
}

}  // namespace hingefit::cli
