// The emulator's timings mean nothing, so these check the fit, the file, and that plans follow it.

#include "hingefit/tune.hpp"

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <set>

#include "backend/cuda/plan/candidates.hpp"
#include "bench/calibration_fit.hpp"
#include "cuda/gpu_test.hpp"
#include "cuda/gpus.hpp"
#include "emulator/emulator.hpp"
#include "hingefit/errors.hpp"
#include "support/files.hpp"

namespace hingefit::cuda {
namespace {

const Job& job() {
  static const Job one{.architecture = {{32, 64, 64, 1}}, .batching = {1 << 16, 1 << 14}, .members = {{}}};
  return one;
}

Plan plan_here() { return make_plan({.architecture = job().architecture, .job = &job()}, describe_gpu(0)); }

TEST(CalibrationFit, RanksKernelsAsTheirTimesDo) {
  const auto slow = [](double clocks) { return 3e-9 * clocks; };
  const auto steep = [](double clocks) { return 3e-4 * std::pow(clocks / 1e5, 1.25); };
  std::vector<Timing> timings;
  for (const double clocks : {1e4, 3e4, 1e5, 1e6, 5e6})
    timings.insert(timings.end(), {{"slow", clocks, slow(clocks)}, {"steep", 2 * clocks, steep(2 * clocks)}});
  const Calibration calibration = fit_calibration(timings);
  for (const double clocks : {2e4, 2e6}) {
    EXPECT_NEAR(calibration.apply("steep", clocks) / calibration.apply("slow", clocks) /
                    (steep(clocks) / slow(clocks)),
                1, 0.02);
  }
  EXPECT_EQ(calibration.apply("untimed", 123), 123);
}

TEST(Candidates, AreEachKernelOnceAndForceIt) {
  std::set<std::string> kernels;
  for (const Precision precision : {Precision::fp32, Precision::fp16}) {
    for (const KernelOption& candidate : candidates_for(job(), {.precision = precision}, h100())) {
      const Plan plan = make_plan({.architecture = job().architecture,
                                   .job = &job(),
                                   .precision = precision,
                                   .engine = candidate.compute.engine,
                                   .tuning = parse_tuning(candidate.compute.tuning)},
                                  h100());
      EXPECT_EQ(plan.kernel, candidate.kernel);
      EXPECT_TRUE(kernels.insert(plan.kernel).second || plan.engine == "cuda-spread") << plan.kernel;
    }
  }
  for (const char* kernel : {"deep fp32", "deep split", "warpgroups 16-bit", "tiled split",
                             "tiled by layer 16-bit", "resident warpgroups 16-bit", "layered fp32"})
    EXPECT_TRUE(kernels.contains(kernel)) << kernel;
}

// NOLINTBEGIN(concurrency-mt-unsafe)
class Tune : public testing::Test {
 protected:
  Tune() { setenv("HINGEFIT_CALIBRATIONS", (folder / "new").c_str(), 1); }
  ~Tune() override { unsetenv("HINGEFIT_CALIBRATIONS"); }

  static void store(const std::string& text) {
    std::filesystem::create_directories(calibration_path(0).parent_path());
    std::ofstream(calibration_path(0)) << text;
  }

  test::Scratch folder;
};
// NOLINTEND(concurrency-mt-unsafe)

TEST_F(Tune, TimesSeveralKernelsForEachJobAndStoresTheResult) {
  const emulator::ScopedSettings scope({.multiprocessors = 132, .dry_run = true});
  const TuneResult result = tune({.jobs = 3});
  ASSERT_EQ(result.jobs.size(), 3);
  for (const TunedJob& timed : result.jobs) EXPECT_GT(timed.timings.size(), 1);
  EXPECT_GE(result.excess_after, 1);
  EXPECT_LE(result.excess_after, result.excess_before);
  EXPECT_EQ(result.file, folder / "new/emulated-GPU.json");
  EXPECT_TRUE(std::filesystem::exists(result.file));
  EXPECT_NO_THROW(plan_here());
}

TEST_F(Tune, PlansFollowTheStoredCalibration) {
  const Plan before = plan_here();
  store(Calibration{{{before.kernel, {.factor = 100}}}}.text());
  const Plan after = plan_here();
  EXPECT_NE(after.kernel, before.kernel);
  EXPECT_NE(after.describe().find("calibrated"), std::string::npos);
  store(R"({"revision": 0, "kernels": 7})");
  EXPECT_EQ(plan_here().describe(), before.describe());
}

TEST_F(Tune, ADamagedFileIsNamed) {
  for (const char* text : {"", "[]", R"({"revision": 1})", R"({"revision": 1, "kernels": {"a": 2}})",
                           R"({"revision": 1, "kernels": {"a": {"factor": -1, "power": 1}}})"}) {
    store(text);
    EXPECT_TRUE(throws<InputError>(plan_here, "emulated-GPU.json is not a calibration")) << text;
  }
}

TEST_F(Tune, FailsBeforeTimingAnything) {
  EXPECT_THROW(tune({.jobs = 0}), OptionError);
  EXPECT_THROW(tune({.gpu = 5}), DeviceError);
  std::ofstream(folder / "new") << "a file";
  EXPECT_THROW(tune({.on_job = [](const TunedJob&) { FAIL(); }}), OutputError);
}

}  // namespace
}  // namespace hingefit::cuda
