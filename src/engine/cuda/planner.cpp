#include "engine/cuda/planner.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "hingefit/errors.hpp"

namespace hingefit::cuda {
namespace {

void check_tuning(const Plan& plan, const Tuning& tuning) {
  for (const auto& [name, value] : tuning) {
    const auto choice = std::ranges::find(plan.choices, name, &Plan::Choice::name);
    if (choice == plan.choices.end() || std::ranges::count(choice->candidates, value) == 0) {
      throw OptionError(
          fmt::format("tuning {}={} is not a choice that {} offers for this job; its plan is: {}", name,
                      value, plan.engine, plan.describe()));
    }
  }
}

}  // namespace

Plan make_plan(const Problem& problem, const Card& card, std::span<const EngineEntry> engines) {
  // A training's options also serve the predictions that go with it: there its tuning does not apply, nor
  // an engine that only trains.
  Problem asked = problem;
  const auto takes_part = [&](const EngineEntry& entry) {
    return problem.job != nullptr || entry.make_inference != nullptr;
  };
  if (problem.job == nullptr) {
    asked.tuning.clear();
    const auto named = std::ranges::find(engines, problem.engine, &EngineEntry::name);
    if (named != engines.end() && !takes_part(*named)) asked.engine.clear();
  }

  std::vector<std::string> passed_over;
  std::string reason = "there is no such engine";
  for (const EngineEntry& entry : engines) {
    if (!takes_part(entry) || (!asked.engine.empty() && asked.engine != entry.name)) continue;
    Verdict verdict = entry.plan(asked, card);
    if (Plan* plan = std::get_if<Plan>(&verdict)) {
      plan->engine = entry.name;
      plan->passed_over = std::move(passed_over);
      check_tuning(*plan, asked.tuning);
      return std::move(*plan);
    }
    reason = std::get<Refusal>(verdict).reason;
    passed_over.push_back(fmt::format("not {}: {}", entry.name, reason));
  }
  throw UnsupportedError(fmt::format("{} cannot run this job on {}: {}", asked.engine, card.name, reason));
}

}  // namespace hingefit::cuda
