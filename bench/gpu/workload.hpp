#pragma once

#include <algorithm>
#include <chrono>

#include "backend/choice.hpp"
#include "nn/schedule.hpp"
#include "verify/trial.hpp"

namespace hingefit::cuda {

/// Adam on mean squared error, with random rows in file order: enough of them to overflow the GPU's cache,
/// unless that would take more than 64 batches.
inline conformance::Problem workload(const Architecture& architecture, std::int64_t batch_size, int members) {
  const auto batches = std::clamp<std::int64_t>((1 << 25) / (batch_size * architecture.inputs()), 1, 64);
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

 private:
  const Job* job_;
  std::unique_ptr<Engine> engine_;
  std::int64_t done_ = 0;
};

}  // namespace hingefit::cuda
