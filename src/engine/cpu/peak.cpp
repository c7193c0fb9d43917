#include "engine/cpu/peak.hpp"

#include <algorithm>
#include <chrono>

#include "core/crew.hpp"
#include "engine/cpu/plan.hpp"

namespace hingefit::cpu {

double measure_peak_flops(const Compute& compute) {
  const Kernels& kernels = choose_kernels(parse_tuning(compute.tuning));
  Crew crew(thread_allowance(compute.threads));
  std::vector<double> operations(crew.size());
  double best = 0;
  for (int round = 0; round < 16; ++round) {
    const auto start = std::chrono::steady_clock::now();
    crew.run(1, crew.size(), [&](std::int64_t /*phase*/, int task, int /*thread*/) {
      float result = 0;
      operations[task] = kernels.saturate(4'000'000, result);
    });
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    best = std::max(best, operations.front() * crew.size() / elapsed.count());
  }
  return best;
}

}  // namespace hingefit::cpu
