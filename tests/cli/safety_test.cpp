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

  static bool eventually(const auto& condition) {
    for (int tries = 0; tries < 6000 && !condition(); ++tries)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return condition();
  }

  /// Starts a training, and lets it run only in brief turns until `is_ready`. The clock then moves far more
  /// than the work does, so a short training lasts long enough to be stopped on any machine.
  pid_t start_slowly(const std::string& command, const auto& is_ready) {
    const pid_t process = start("exec " + command);
    EXPECT_TRUE(eventually([&] { return errors().find("target:") != std::string::npos; }));
    for (int turns = 0; turns < 300; ++turns) {
      kill(process, SIGSTOP);
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
      if (is_ready()) break;
      kill(process, SIGCONT);
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    return process;
  }

  static std::string training(const std::string& preset) {
    return "hingefit train t.csv --hidden 32,32 --batch-size 50 --device cpu --threads 1 --json " +
           (preset == "plain" ? "--epochs 3000 --preset plain"
                              : std::string("--epochs 1500 --models 2 --patience 1500"));
  }
};

TEST_F(Safety, AfterAKillTheSameCommandEndsWithTheSameBytes) {
  for (const char* preset : {"plain", "auto"}) {
    folder.write("m", "old");
    const std::string command = training(preset) + " --output m --checkpoint c";
    const pid_t process = start_slowly(command, [&] { return fs::exists(folder / "c"); });
    kill(process, SIGKILL);
    ASSERT_EQ(finish(process).status, -SIGKILL);
    EXPECT_EQ(contents(folder / "m"), "old");

    expect_failure(command + " --seed 1", 2, "--seed was 0");
    EXPECT_EQ(output_of(command).find("\"resumed_steps\":0"), std::string::npos);
    output_of(training(preset) + " --output unbroken");
    EXPECT_EQ(contents(folder / "m"), contents(folder / "unbroken"));
    EXPECT_FALSE(fs::exists(folder / "c"));
  }
}

TEST_F(Safety, CtrlCSavesACheckpointAndSaysHowToResume) {
  folder.write("m.checkpoint", "another run's");
  const pid_t process = start_slowly(training("plain") + " --output m",
                                     [&] { return errors().find("epoch") != std::string::npos; });
  kill(process, SIGINT);
  kill(process, SIGCONT);
  const Outcome outcome = finish(process);
  EXPECT_EQ(outcome.status, 130);
  EXPECT_TRUE(has(outcome.err, "the same command with --checkpoint m.checkpoint.2"));
  EXPECT_EQ(contents(folder / "m"), "old");
  EXPECT_EQ(contents(folder / "m.checkpoint"), "another run's");

  EXPECT_EQ(
      output_of(training("plain") + " --output m --checkpoint m.checkpoint.2").find("\"resumed_steps\":0"),
      std::string::npos);
  output_of(training("plain") + " --output unbroken");
  EXPECT_EQ(contents(folder / "m"), contents(folder / "unbroken"));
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
