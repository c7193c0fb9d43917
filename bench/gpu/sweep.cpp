// Searches each engine's tunable choices for one shape, a choice at a time, keeping each gain. Prints a
// table row per engine, and every trial on standard error.
//
//   gpu_sweep PRECISION ACTIVATION BATCH MODELS WIDTH WIDTH...

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <limits>

#include "backend/cuda/plan/planner.hpp"
#include "bench/workload.hpp"
#include "hingefit/errors.hpp"

namespace hingefit::cuda {
namespace {

// Smaller differences are noise.
constexpr double least_gain = 1.02;

double microseconds_per_step(const conformance::Problem& data, const Problem& problem) {
  StepTimer timer(
      data, {.precision = problem.precision, .engine = problem.engine, .tuning = spelt(problem.tuning)});
  const double result = 1e6 * timer.seconds_per_step();
  fmt::print(stderr, "{} {}: {:.2f}\n", problem.engine, spelt(problem.tuning), result);
  return result;
}

// Returns the best time. An engine that takes three times as long as its `rival` is not worth tuning.
double sweep(const conformance::Problem& data, Problem best, const Gpu& gpu, const std::string& label,
             double rival) {
  const double planned = microseconds_per_step(data, best);
  double fastest = planned;
  // One choice can change which others there are, so the plan is made afresh for each.
  for (std::size_t index = 0; planned < 3 * rival && index < make_plan(best, gpu).choices.size(); ++index) {
    const Plan::Choice choice = make_plan(best, gpu).choices[index];
    for (const int candidate : choice.candidates) {
      if (candidate == choice.value) continue;
      Problem trial = best;
      trial.tuning[choice.name] = candidate;
      try {
        if (const double time = microseconds_per_step(data, trial); time * least_gain < fastest) {
          fastest = time;
          best = trial;
        }
      } catch (const OptionError& refusal) {
        fmt::print(stderr, "{}\n", refusal.what());
      }
    }
  }
  fmt::print("| {} | {:.2f} | {:.2f} | {} |\n", label, planned, fastest, spelt(best.tuning));
  std::fflush(stdout);
  return fastest;
}

void run(std::span<char*> arguments) {
  if (arguments.size() < 6)
    throw OptionError("usage: gpu_sweep PRECISION ACTIVATION BATCH MODELS WIDTH WIDTH...");
  Architecture architecture{.activation = choice_named<Activation>(arguments[1]).value()};
  for (const char* width : arguments.subspan(4)) architecture.widths.push_back(std::stoi(width));
  const int members = std::stoi(arguments[3]);
  choose_backend({.device = Device::cuda()});
  const Gpu gpu = describe_gpu(0);
  const conformance::Problem data = workload(architecture, std::stoll(arguments[2]), members);

  Problem problem{.architecture = architecture,
                  .members = members,
                  .job = &data.job,
                  .precision = choice_named<Precision>(arguments[0]).value()};
  const std::string_view chosen = make_plan(problem, gpu).engine;
  std::vector engines(all_engines().begin(), all_engines().end());
  std::ranges::stable_partition(engines, [&](const EngineEntry& entry) { return entry.name == chosen; });
  double fastest = std::numeric_limits<double>::infinity();
  for (const EngineEntry& entry : engines) {
    problem.engine = entry.name;
    if (std::holds_alternative<Refusal>(entry.plan(problem, gpu))) continue;
    const std::string label = fmt::format("{} x {} | {} | {}{}", members, fmt::join(architecture.widths, "-"),
                                          arguments[2], entry.name, entry.name == chosen ? " (chosen)" : "");
    fastest = std::min(fastest, sweep(data, problem, gpu, label, fastest));
  }
}

}  // namespace
}  // namespace hingefit::cuda

int main(int count, char** arguments) {
  try {
    hingefit::cuda::run(std::span(arguments, count).subspan(1));
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
