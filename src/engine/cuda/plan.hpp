#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/tuning.hpp"
#include "engine/engine.hpp"

namespace hingefit::cuda {

/// What there is to plan: a training, or a prediction if there is no job.
struct Problem {
  Architecture architecture{};
  int members = 1;
  const Job* job = nullptr;
  Precision precision = Precision::fp32;  ///< The least allowed.
  std::string engine{};                   ///< If named, it must not refuse merely for being slower.
  Tuning tuning{};
};

/// How an engine will run a problem.
struct Plan {
  struct Choice {
    std::string name;
    int value = 0;
    std::vector<int> candidates;
  };

  std::string_view engine{};
  Precision precision = Precision::fp32;
  std::string summary{};
  std::vector<Choice> choices{};
  std::vector<std::string> passed_over{};  ///< Why each preferred engine refused.

  /// Records a tunable choice, and returns `preferred` unless the user set another of the `candidates`.
  int choose(const Tuning& tuning, std::string name, int preferred, std::vector<int> candidates);
  [[nodiscard]] int operator[](std::string_view name) const;

  /// One line, in which each choice reads `name=value (candidate|candidate)`.
  [[nodiscard]] std::string describe() const;
};

struct Refusal {
  std::string reason;
};

using Verdict = std::variant<Plan, Refusal>;

}  // namespace hingefit::cuda
