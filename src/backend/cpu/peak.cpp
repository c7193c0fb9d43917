#include "backend/cpu/peak.hpp"

#include <algorithm>
#include <chrono>

#include "backend/cpu/plan.hpp"
#include "support/thread_pool.hpp"

namespace hingefit::cpu {

double measure_peak_flops(const Compute& compute) {
  const Kernels& kernels = choose_kernels(parse_tuning(compute.tuning));
  ThreadPool pool(thread_allowance(compute.threads));
  std::vector<double> operations(pool.size());
  double best = 0;
  for (int round = 0; round < 16; ++round) {
    const auto start = std::chrono::steady_clock::now();
    pool.run(1, pool.size(), [&](std::int64_t /*phase*/, int task, int /*thread*/) {
      float result = 0;
      operations[task] = kernels.saturate(4'000'000, result);
    });
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    best = std::max(best, operations.front() * pool.size() / elapsed.count());
  }
  return best;
}

}  // namespace hingefit::cpu
