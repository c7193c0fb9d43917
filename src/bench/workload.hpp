#pragma once

#include <algorithm>
#include <array>
#include <chrono>

#include "backend/choice.hpp"
#include "nn/schedule.hpp"
#include "verify/trial.hpp"

namespace hingefit {

/// Adam on mean squared error, with random rows in file order: by default enough values to overflow the GPU's
/// cache, unless that would take more than 64 batches.
inline conformance::Problem workload(const Architecture& architecture, std::int64_t batch_size, int members,
                                     std::int64_t values = 1 << 25) {
  const auto batches = std::clamp<std::int64_t>(values / (batch_size * architecture.inputs()), 1, 64);
  return {{.architecture = architecture,
           .rows = batches * batch_size,
           .batch_size = batch_size,
           .members = members,
           .shuffle = false},
          0};
}

class StepTimer {
 public:
  StepTimer(const conformance::Problem& problem, const Compute& compute)
      : job_(&problem.job), engine_(make_engine(problem.job, problem.rows, compute)) {
    engine_->import_state(problem.start);
  }

  /// Seconds for a run of `count` steps, the host's wait included.
  double run(int count) {
    const auto scalars = step_scalars(job_->optimizer, {}, done_, count);
    std::vector<double> losses(count * job_->members.size());
    const auto start = std::chrono::steady_clock::now();
    engine_->run(done_, scalars, losses);
    done_ += count;
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  /// The median of three runs that are long enough to hide that wait.
  double seconds_per_step() {
    // The first run of each length may record a graph, so it takes two slow ones to settle the length.
    int steps = 1;
    while (std::min(run(steps), run(steps)) < 0.005) steps *= 2;
    std::array seconds{run(steps), run(steps), run(steps)};
    std::ranges::sort(seconds);
    return seconds[1] / steps;
  }

 private:
  const Job* job_;
  std::unique_ptr<Engine> engine_;
  std::int64_t done_ = 0;
};

}  // namespace hingefit
