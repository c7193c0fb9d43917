#pragma once

#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <string>

#include "support/files.hpp"

namespace hingefit::test {

struct Outcome {
  int status = 0;  ///< Less than 0 for a signal.
  std::string out{};
  std::string err{};
};

/// Runs commands in a scratch folder, with the program under test on the path.
class Shell : public testing::Test {
 protected:
  pid_t start(const std::string& command) {
    std::string script = fmt::format("cd '{}' && PATH='{}':$PATH && exec < /dev/null > '{}' 2> '{}' && {}",
                                     folder.path().string(), HINGEFIT_PROGRAM_DIR, (logs_ / "out").string(),
                                     (logs_ / "err").string(), command);
    std::string name = "bash";
    std::string option = "-c";
    const std::array<char*, 4> arguments{name.data(), option.data(), script.data(), nullptr};
    logs_.write("err", "");
    pid_t process = 0;
    if (posix_spawnp(&process, "bash", nullptr, nullptr, arguments.data(), environ) != 0)
      throw std::runtime_error("cannot start bash");
    return process;
  }

  Outcome finish(pid_t process) {
    int status = 0;
    waitpid(process, &status, 0);
    return {.status = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status),
            .out = contents(logs_ / "out"),
            .err = errors()};
  }

  Outcome run(const std::string& command) { return finish(start(command)); }

  /// The standard output of a command that must succeed.
  std::string output_of(const std::string& command) {
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.status, 0) << command << '\n' << outcome.err;
    return outcome.out;
  }

  void expect_failure(const std::string& command, int status, std::string_view message) {
    SCOPED_TRACE(command);
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.status, status);
    EXPECT_TRUE(has(outcome.err, message));
    EXPECT_EQ(outcome.out, "");
  }

  [[nodiscard]] std::string errors() const { return contents(logs_ / "err"); }

  Scratch folder;

 private:
  Scratch logs_;
};

}  // namespace hingefit::test
