#include "interruption.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>
#include <tuple>

#include "command.hpp"

namespace hingefit::cli {
namespace {

std::atomic<bool> deferring = false;
std::atomic<bool> received = false;

void on_signal(int number) {
  // `timeout` signals twice, and job schedulers may too, so only a second Ctrl-C means "now".
  const bool insists = received.exchange(true) && number == SIGINT && isatty(STDERR_FILENO) != 0;
  if (deferring && !insists) return;
  constexpr std::string_view message = "\ninterrupted\n";
  std::ignore = write(STDERR_FILENO, message.data(), message.size());
  _exit(interrupted);
}

}  // namespace

void handle_signals() {
  std::signal(SIGINT, on_signal);
  std::signal(SIGTERM, on_signal);
  if (std::signal(SIGHUP, on_signal) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // As under nohup.
  // Work for a file must not end because nobody reads the messages any more.
  std::signal(SIGPIPE, SIG_IGN);
  // A limit on file size is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
}

void act_as_a_filter() { std::signal(SIGPIPE, SIG_DFL); }
void defer_interruption() { deferring = true; }
bool is_interrupted() { return received; }

}  // namespace hingefit::cli
