#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "backend/engine.hpp"
#include "support/tuning.hpp"

namespace hingefit::cuda {

/// What there is to plan: a training, or a prediction if there is no job.
struct Problem {
  Architecture architecture{};
  int members = 1;
  const Job* job = nullptr;
  Precision precision = Precision::fp32;  ///< The least allowed.
  std::string engine{};
  Tuning tuning{};
  std::int64_t scored_rows = 0;  ///< The most of each member's that are scored at once, with no gradient.
  /// For a Network: the job has no steps, and each batch is up to its size of the caller's rows.
  bool brings_rows = false;
  bool wants_input_grads = false;
  bool is_encoded = false;  ///< Whether an encoder comes before the layers.
};

/// The piece of a prediction that plans are made for: enough rows to fill a GPU, in buffers of at most 2^24
/// values.
std::int64_t prediction_rows(const Problem& problem);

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
  std::string kernel{};  ///< Its family and arithmetic, by which estimates are calibrated.
  double clocks = 0;     ///< An estimate of a step, or of a piece of a prediction, for ranking the engines.
  int piece_rows = 0;    ///< What a GeneralPass takes at a time.
  std::vector<Choice> choices{};
  std::vector<std::string> passed_over{};  ///< Why each other engine was not chosen.

  /// Records a tunable choice, and returns `preferred` unless the user set another of the `candidates`.
  int choose(const Tuning& tuning, std::string name, int preferred, std::vector<int> candidates);
  [[nodiscard]] int operator[](std::string_view name) const;

  /// One line, in which each choice reads `name=value (candidate|candidate)`.
  [[nodiscard]] std::string describe() const;
};

struct Refusal {
  std::string reason;
};

using PlanOrRefusal = std::variant<Plan, Refusal>;

}  // namespace hingefit::cuda
