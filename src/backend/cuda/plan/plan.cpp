#include "backend/cuda/plan/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace hingefit::cuda {
namespace {

std::string alternatives(const std::vector<int>& candidates) {
  std::string text;
  for (const int candidate : candidates) text += fmt::format("{}{}", text.empty() ? "" : "|", candidate);
  return text;
}

}  // namespace

std::int64_t prediction_rows(const Problem& problem) {
  const std::vector<int>& widths = problem.architecture.widths;
  const std::int64_t widest =
      std::max<std::int64_t>(widths[0], std::int64_t{problem.members} * std::max(widths[1], widths.back()));
  return std::clamp<std::int64_t>((1 << 24) / widest, 1, 1 << 18);
}

int Plan::choose(const Tuning& tuning, std::string name, int preferred, std::vector<int> candidates) {
  if (std::ranges::count(candidates, preferred) == 0) {
    candidates.insert(std::ranges::lower_bound(candidates, preferred), preferred);
  }
  const auto set = tuning.find(name);
  const int value = set == tuning.end() ? preferred : set->second;
  choices.push_back({.name = std::move(name), .value = value, .candidates = std::move(candidates)});
  // A value that is no candidate is reported by the planner, and only if this plan is the one taken.
  return std::ranges::count(choices.back().candidates, value) == 0 ? preferred : value;
}

int Plan::operator[](std::string_view name) const {
  const auto found = std::ranges::find(choices, name, &Choice::name);
  if (found == choices.end()) throw std::logic_error(fmt::format("the plan has no choice {}", name));
  return found->value;
}

std::string Plan::describe() const {
  std::string text = summary;
  for (const Choice& choice : choices) {
    text += fmt::format("; {}={} ({})", choice.name, choice.value, alternatives(choice.candidates));
  }
  for (const std::string& reason : passed_over) text += "; " + reason;
  return text;
}

}  // namespace hingefit::cuda
