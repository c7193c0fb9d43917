#include <chrono>
#include <csignal>
#include <thread>

#include "cli/shell.hpp"

namespace hingefit::test {
namespace {

namespace fs = std::filesystem;

class Safety : public Shell {
 protected:
  void SetUp() override { output_of("hingefit synth teacher --rows 1000 --output t.csv && echo -n old > m"); }

  /// Lets a process run only in brief turns until `is_ready`, or it ends. The clock then moves far more than
  /// the work does, which keeps short the trainings that must last some seconds.
  static void run_slowly(pid_t process, const auto& is_ready) {
    for (siginfo_t ended{}; ended.si_pid == 0; waitid(P_PID, process, &ended, WEXITED | WNOHANG | WNOWAIT)) {
      kill(process, SIGCONT);
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      kill(process, SIGSTOP);
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      if (is_ready()) return;
    }
  }

  /// Sends a signal to a training that saves to `m`, trying longer ones until one is caught in time. Gives
  /// its command, without `more`.
  std::string stop_a_training(const char* options, const char* more, int signal, const auto& is_ready) {
    for (int epochs = 4000;; epochs *= 3) {
      folder.write("m", "old");
      std::string command = fmt::format(
          "hingefit train t.csv --hidden 32,32 --batch-size 50 --device cpu --threads 1 --json --epochs {} "
          "{}",
          epochs, options);
      const pid_t process = start(fmt::format("exec {} --output m {}", command, more));
      run_slowly(process, [&] { return is_ready() && contents(folder / "m") == "old"; });
      kill(process, signal);
      kill(process, SIGCONT);
      stopped = finish(process);
      if (stopped.status != 0 || epochs > 1'000'000) return command;
    }
  }

  void expect_to_resume(const std::string& command, const std::string& checkpoint) {
    EXPECT_TRUE(contents(folder / "m") == "old");
    EXPECT_EQ(output_of(command + " --output m --checkpoint " + checkpoint).find("\"resumed_steps\":0"),
              std::string::npos);
    output_of(command + " --output unbroken");
    EXPECT_TRUE(contents(folder / "m") == contents(folder / "unbroken"));
    EXPECT_FALSE(fs::exists(folder / checkpoint));
  }

  Outcome stopped;
};

TEST_F(Safety, AfterAKillTheSameCommandEndsWithTheSameBytes) {
  for (const char* options : {"--preset plain", "--models 2 --patience 1e9"}) {
    const std::string command =
        stop_a_training(options, "--checkpoint c", SIGKILL, [&] { return fs::exists(folder / "c"); });
    ASSERT_EQ(stopped.status, -SIGKILL) << stopped.err;
    expect_failure(command + " --output m --checkpoint c --seed 1", 2, "--seed was 0");
    expect_to_resume(command, "c");
  }
}

TEST_F(Safety, AHangUpSavesACheckpoint) {
  const std::string command = stop_a_training("--preset plain", "", SIGHUP,
                                              [&] { return errors().find("epoch") != std::string::npos; });
  ASSERT_EQ(stopped.status, 130) << stopped.err;
  expect_to_resume(command, "m.checkpoint");
}

TEST_F(Safety, StreamsThatAreClosedLoseNoWorkAndSpoilNoFile) {
  output_of("hingefit train t.csv --epochs 1 --device cpu --output expected");
  output_of(
      "set -o pipefail; { sleep 0.2; hingefit train t.csv --epochs 1 --device cpu --output m 2>&1; } | true");
  EXPECT_TRUE(contents(folder / "m") == contents(folder / "expected"));

  folder.write("gap.csv", "1,2,3,4,5,6,7,\n");
  output_of("hingefit predict m gap.csv --output p 2>&-");
  EXPECT_EQ(contents(folder / "p"), output_of("hingefit predict m gap.csv"));
  EXPECT_TRUE(has(errors(), "warning"));
  EXPECT_EQ(run("hingefit synth sine --rows 1000000 --output - | head -1").err, "");
}

TEST_F(Safety, CtrlCSavesACheckpointAndSaysHowToResume) {
  folder.write("m.checkpoint", "another run's");
  const std::string command = stop_a_training("--preset plain", "", SIGINT,
                                              [&] { return errors().find("epoch") != std::string::npos; });
  ASSERT_EQ(stopped.status, 130) << stopped.err;
  EXPECT_TRUE(has(stopped.err, "the same command with --checkpoint m.checkpoint.2"));
  EXPECT_EQ(contents(folder / "m.checkpoint"), "another run's");
  expect_to_resume(command, "m.checkpoint.2");
}

TEST_F(Safety, AnUnwritablePathFailsBeforeTheDataIsRead) {
  expect_failure("hingefit train none.csv --output none/m", 2, "cannot write none/m");
  expect_failure("hingefit train none.csv --output .", 2, "cannot write .");
  expect_failure("hingefit train none.csv --output m --checkpoint none/c", 2, "cannot write none/c");
}

TEST_F(Safety, AFailedWriteLeavesTheOldFileWhole) {
  output_of("hingefit train t.csv --output model --epochs 0");
  // A limit on the size of files fails a write part of the way through, as a full disk does.
  expect_failure("ulimit -f 2 && hingefit train t.csv --output m --hidden 100 --epochs 0", 1,
                 "cannot write m");
  expect_failure("ulimit -f 2 && hingefit predict model t.csv --output m", 1, "cannot write m");
  expect_failure("ulimit -f 2 && hingefit synth zigzag --rows 1000 --output m", 1, "cannot write m");
  EXPECT_EQ(contents(folder / "m"), "old");
  EXPECT_EQ(folder.files(), 3);
}

TEST_F(Safety, AnOutputNeverOverwritesAnInput) {
  output_of("hingefit train t.csv --output model --epochs 0 && ln -s t.csv link && ln t.csv twin");
  const std::string data = contents(folder / "t.csv");
  for (const char* command :
       {"train t.csv --output ./t.csv", "train t.csv --output link", "train twin --output t.csv",
        "train - --output t.csv < t.csv", "train t.csv --output m --checkpoint t.csv",
        "train t.csv --output new --checkpoint ./new", "train t.csv --target-file m --output m",
        "predict model t.csv --output t.csv", "predict model t.csv --output model",
        "predict model t.csv >> t.csv"}) {
    expect_failure(std::string("hingefit ") + command, 2, "would overwrite");
  }
  EXPECT_EQ(contents(folder / "t.csv"), data);
}

TEST_F(Safety, WhatIsPastALimitIsRefusedUnderACapOnMemory) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer needs more addresses than the cap allows";
#endif
  folder.write("wide.csv", std::string(20 << 20, ',') + "1\n");
  folder.write("long.csv", "a,y\n1,2\n" + std::string(20 << 20, 'x') + ",3\n");
  folder.write("huge.npy",
               std::string("\x93NUMPY\1\0\x76\0", 10) +
                   fmt::format("{:118}", "{'descr':'<i8','fortran_order':False,'shape':(1000000000000,9)}"));
  folder.write("huge.model", std::string(8, '\x7f') + R"({"__metadata__":{"checksum":"0123456789abcdef"}})");
  const std::string capped = "ulimit -v 300000 && hingefit ";
  expect_failure(capped + "train wide.csv --output m --device cpu", 2, "limit");
  expect_failure(capped + "train long.csv --output m --device cpu", 2, "limit");
  expect_failure(capped + "train huge.npy --output m --device cpu", 2, "cut short");
  expect_failure(capped + "predict huge.model t.csv --device cpu", 2, "limit");
  expect_failure(capped + "train t.csv --output m --hidden 100000,100000 --device cpu", 2, "limit");
}

}  // namespace
}  // namespace hingefit::test
