#pragma once

// Choosing among ways to run a problem, each of which is a struct of numbers that `--tuning` can name.

#include <algorithm>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "backend/cuda/plan/plan.hpp"

namespace hingefit::cuda {

template <class Geometry>
struct Knob {
  const char* name;
  int Geometry::* value;
};

template <class Geometry>
struct Option {
  Geometry geometry;
  double clocks;
  int shared_bytes;
  std::string kernel{};
};

/// Settles one knob after another, each among the values that the earlier ones leave. It prefers the fastest
/// of the options that break the fewest of the user's settings.
template <class Geometry>
Option<Geometry> choose_option(std::vector<Option<Geometry>> options, const auto& knobs, const Tuning& tuning,
                               Plan& plan) {
  const auto rank = [&](const Option<Geometry>& option) {
    const auto broken = std::ranges::count_if(knobs, [&](const Knob<Geometry>& knob) {
      const auto set = tuning.find(knob.name);
      return set != tuning.end() && set->second != option.geometry.*knob.value;
    });
    return std::pair(broken, option.clocks);
  };
  for (const Knob<Geometry>& knob : knobs) {
    std::set<int> values;
    for (const Option<Geometry>& option : options) values.insert(option.geometry.*knob.value);
    const int value =
        plan.choose(tuning, knob.name, std::ranges::min_element(options, {}, rank)->geometry.*knob.value,
                    {values.begin(), values.end()});
    std::erase_if(options,
                  [&](const Option<Geometry>& option) { return option.geometry.*knob.value != value; });
  }
  return options.front();
}

/// Sets those of the knobs that the plan has.
template <class Geometry>
void read_knobs(const Plan& plan, const auto& knobs, Geometry& geometry) {
  for (const Knob<Geometry>& knob : knobs) {
    const auto choice = std::ranges::find(plan.choices, knob.name, &Plan::Choice::name);
    if (choice != plan.choices.end()) geometry.*knob.value = choice->value;
  }
}

}  // namespace hingefit::cuda
