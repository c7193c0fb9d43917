#include "backend/cuda/plan/candidates.hpp"

#include <algorithm>
#include <array>

#include "backend/cuda/plan/planner.hpp"

namespace hingefit::cuda {
namespace {

// The choices that select a kernel. The others only shape its launch.
constexpr std::array kernel_choices{"shallow", "narrow", "warpgroups", "by_layer", "tensor_cores"};

void add_candidates(std::vector<KernelOption>& found, const Problem& problem, Compute compute, const Gpu& gpu,
                    const EngineEntry& entry) {
  const PlanOrRefusal outcome = entry.plan(problem, gpu);
  const Plan* plan = std::get_if<Plan>(&outcome);
  if (plan == nullptr) return;
  const auto open = std::ranges::find_if(plan->choices, [&](const Plan::Choice& choice) {
    return std::ranges::count(kernel_choices, choice.name) > 0 && !problem.tuning.contains(choice.name);
  });
  if (open == plan->choices.end()) {
    compute.engine = entry.name;
    compute.tuning = spelt(problem.tuning);
    found.push_back({std::move(compute), plan->kernel, plan->clocks});
    return;
  }
  for (const int value : open->candidates) {
    Problem narrowed = problem;
    narrowed.tuning[open->name] = value;
    add_candidates(found, narrowed, compute, gpu, entry);
  }
}

}  // namespace

std::vector<KernelOption> candidates_for(const Job& job, const Compute& compute, Gpu gpu) {
  gpu.calibration = {};
  const Problem problem{.architecture = job.architecture,
                        .members = static_cast<int>(job.members.size()),
                        .job = &job,
                        .precision = compute.precision};
  std::vector<KernelOption> found;
  for (const EngineEntry& entry : all_engines()) add_candidates(found, problem, compute, gpu, entry);
  return found;
}

}  // namespace hingefit::cuda
