#include "backend/cuda/plan/planner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "hingefit/errors.hpp"

namespace hingefit::cuda {
namespace {

// The first of the user's settings that the plan does not offer.
auto first_unmet(const Plan& plan, const Tuning& tuning) {
  return std::ranges::find_if(tuning, [&](const auto& setting) {
    const auto choice = std::ranges::find(plan.choices, setting.first, &Plan::Choice::name);
    return choice == plan.choices.end() || std::ranges::count(choice->candidates, setting.second) == 0;
  });
}

}  // namespace

const EngineEntry& entry_of(const Plan& plan) {
  return *std::ranges::find(all_engines(), plan.engine, &EngineEntry::name);
}

EngineInfo engine_info(const Plan& plan, const Gpu& gpu) {
  return {.name = std::string(plan.engine),
          .precision = plan.precision,
          .hardware = gpu.name,
          .plan = plan.describe()};
}

Plan make_plan(const Problem& problem, const Gpu& gpu, std::span<const EngineEntry> engines) {
  // A training's options also serve the predictions that go with it: there its tuning does not apply, nor
  // an engine that only trains.
  Problem asked = problem;
  const auto takes_part = [&](const EngineEntry& entry) {
    return (problem.job != nullptr && !problem.brings_rows) || entry.make_pass != nullptr;
  };
  if (problem.job == nullptr) asked.tuning.clear();
  const auto named = std::ranges::find(engines, problem.engine, &EngineEntry::name);
  if (named != engines.end() && !takes_part(*named)) asked.engine.clear();

  std::vector<Plan> plans;
  std::vector<std::string> passed_over;
  std::string reason = "there is no such engine";
  for (const EngineEntry& entry : engines) {
    if (!takes_part(entry) || (!asked.engine.empty() && asked.engine != entry.name)) continue;
    PlanOrRefusal outcome = problem.is_encoded && entry.make_pass == nullptr
                                ? Refusal{"it has no input encodings"}
                                : entry.plan(asked, gpu);
    if (Plan* plan = std::get_if<Plan>(&outcome)) {
      plan->engine = entry.name;
      plans.push_back(std::move(*plan));
    } else {
      reason = std::get<Refusal>(outcome).reason;
      passed_over.push_back(fmt::format("not {}: {}", entry.name, reason));
    }
  }
  if (plans.empty())
    throw UnsupportedError(fmt::format("{} cannot run this job on {}: {}", asked.engine, gpu.name, reason));

  const auto lacks_tuning = [&](const Plan& plan) {
    return first_unmet(plan, asked.tuning) != asked.tuning.end();
  };
  Plan best = std::ranges::min(plans, {},
                               [&](const Plan& plan) { return std::pair(lacks_tuning(plan), plan.clocks); });
  if (!gpu.calibration.kernels.empty()) best.summary += ", by calibrated estimates";
  best.passed_over = std::move(passed_over);
  for (const Plan& other : plans) {
    if (other.engine == best.engine) continue;
    best.passed_over.push_back(
        fmt::format("not {}: {}", other.engine,
                    other.clocks < best.clocks ? "it lacks this tuning" : "it is estimated to be slower"));
  }
  if (lacks_tuning(best)) {
    const auto& [name, value] = *first_unmet(best, asked.tuning);
    throw OptionError(fmt::format("tuning {}={} is not a choice that {} offers for this job; its plan is: {}",
                                  name, value, best.engine, best.describe()));
  }
  return best;
}

}  // namespace hingefit::cuda
