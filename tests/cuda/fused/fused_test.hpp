#pragma once

#include <algorithm>
#include <map>
#include <optional>

#include "backend/cuda/plan/planner.hpp"
#include "cuda/gpu_test.hpp"
#include "hingefit/errors.hpp"

namespace hingefit::cuda::fused {

/// cuda-fused and cuda-resident, in each of their precisions.
inline std::vector<Compute> fused_engines() {
  std::vector<Compute> all = every_engine();
  std::erase_if(all, [](const Compute& compute) {
    return compute.engine != "cuda-fused" && compute.engine != "cuda-resident";
  });
  return all;
}

inline Problem problem_of(const Job& job, const Compute& compute) {
  return {.architecture = job.architecture,
          .members = static_cast<int>(job.members.size()),
          .job = &job,
          .precision = compute.precision,
          .engine = compute.engine,
          .tuning = parse_tuning(compute.tuning)};
}

/// Why the engine that `compute` names does not take the job.
inline std::optional<std::string> refusal(const Job& job, const Compute& compute,
                                          const Gpu& gpu = describe_gpu(0)) {
  try {
    make_plan(problem_of(job, compute), gpu);
    return std::nullopt;
  } catch (const UnsupportedError& error) {
    return error.what();
  }
}

inline Plan planned(const Job& job, const Compute& compute) {
  return make_plan(problem_of(job, compute), describe_gpu(0));
}

using Uses = std::map<std::pair<std::string, int>, int>;

/// Sets one choice after another to the candidate that has been tried least.
inline Compute least_tried(const Job& job, Compute compute, Uses& uses, math::Random random) {
  for (std::size_t index = 0; index < planned(job, compute).choices.size(); ++index) {
    const Plan::Choice choice = planned(job, compute).choices[index];
    const int value = std::ranges::min(choice.candidates, {}, [&](int candidate) {
      return uses[{choice.name, candidate}] + (2 * random.fork(index).uniform(candidate));
    });
    ++uses[{choice.name, value}];
    compute.tuning += (index > 0 ? "," : "") + choice.name + "=" + std::to_string(value);
  }
  return compute;
}

/// A test of these engines that does not repeat for each of them.
class FusedTest : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (!IsSkipped() && describe_gpu(0).compute_capability < 80)
      GTEST_SKIP() << "needs compute capability 8.0";
  }
};

}  // namespace hingefit::cuda::fused
