#include "verify/trial.hpp"

#include <algorithm>

#include "backend/choice.hpp"
#include "backend/reference/reference_engine.hpp"
#include "verify/comparison.hpp"
#include "verify/derivatives.hpp"

namespace hingefit::conformance {
namespace {

// How far rounding can move a sum of about unit size.
double kink_margin(Precision precision) { return (4 * roundoff(precision)) + (32 * fp32_roundoff); }

}  // namespace

Trial::Trial(const Case& spec, int draws) : name_(spec.name), is_exact_(spec.exact), problem_(spec, 0) {
  for (int draw = 1;; ++draw) {
    reference::ReferenceEngine engine(problem_.job, problem_.rows);
    expected_ = solve(engine, problem_);
    closest_kink_ = engine.closest_kink();
    if (is_exact_ || closest_kink_ > kink_margin(Precision::fp32) || draw >= draws) break;
    problem_ = Problem(spec, draw);
  }
}

double Trial::rounding_tolerance(Precision precision) const {
  return conformance::rounding_tolerance(problem_.job.architecture, problem_.job.batching.batch_size,
                                         is_exact_ ? Precision::fp32 : precision);
}

// Rounding carries a share of about `roundoff` of the values across a kink, and each takes a wholly different
// derivative. In a small case, one such value is more than that share.
double Trial::kink_tolerance(Precision precision, double closest_kink) const {
  if (is_exact_ || closest_kink > kink_margin(precision)) return 0;
  const Job& job = problem_.job;
  const auto widths = std::span(job.architecture.widths).subspan(1);
  const auto kinked = math::traits_of(job.loss.kind).has_kink ? widths : widths.first(widths.size() - 1);
  const auto fewest_values = static_cast<double>(job.batching.batch_size * std::ranges::min(kinked));
  return 2 * std::sqrt((roundoff(precision) * static_cast<double>(kinked.size())) + (1 / fewest_values));
}

Check Trial::check_training(const Compute& compute) const {
  const auto engine = make_engine(problem_.job, problem_.rows, compute);
  const Outcome outcome = solve(*engine, problem_);
  return check_outcome(outcome, engine->info());
}

Check Trial::check_outcome(const Outcome& outcome, const EngineInfo& engine) const {
  Check check{.name = name_ + " training", .engine = engine};
  const double tolerance = rounding_tolerance(engine.precision);
  compare(check, "losses", outcome.losses, expected_.losses, root_mean_square(expected_.losses), tolerance);
  compare(check, "first losses", outcome.first_losses, expected_.first_losses,
          root_mean_square(expected_.first_losses), tolerance);
  if (const Values held_out = expected_.held_out_losses; !held_out.empty()) {
    compare(check, "held-out losses", outcome.held_out_losses, held_out, root_mean_square(held_out),
            tolerance);
  }

  const Architecture& architecture = problem_.job.architecture;
  const double of_gradient = tolerance + kink_tolerance(engine.precision, closest_kink_);
  const double rounding = fp32_roundoff * static_cast<double>(problem_.steps.size());
  const TrainingState& actual = outcome.state;
  const TrainingState& expected = expected_.state;
  compare_layers(check, architecture, "first gradient", outcome.first_gradients, expected_.first_gradients,
                 of_gradient, expected_.first_gradients, fp32_roundoff);
  compare_layers(check, architecture, "change", difference(actual.parameters, problem_.start.parameters),
                 difference(expected.parameters, problem_.start.parameters), of_gradient, expected.parameters,
                 rounding);
  compare_layers(check, architecture, "mean", actual.means, expected.means, of_gradient, expected.means,
                 rounding);
  compare_layers(check, architecture, "square", actual.squares, expected.squares, 2 * of_gradient,
                 expected.squares, rounding);
  return check;
}

Check Trial::check_inference(const Compute& compute) const {
  const std::vector<float> parameters(problem_.start.parameters.begin(), problem_.start.parameters.end());
  const Networks networks{.architecture = problem_.job.architecture, .parameters = parameters};
  // Leaving out the first row, where there are several, shows whether the range is obeyed.
  const std::int64_t rows = problem_.rows.shape().rows;
  const RowRange range{.first = rows > 1 ? 1 : 0, .count = std::max<std::int64_t>(rows - 1, 1)};
  const auto outputs_of = [&](Inference& inference) {
    std::vector<float> outputs(networks.members() * range.count * networks.architecture.outputs(), poison);
    inference.forward(problem_.rows, range, outputs);
    return std::vector<double>(outputs.begin(), outputs.end());
  };

  const auto inference = make_inference(networks, compute);
  const auto actual = outputs_of(*inference);
  const auto expected = outputs_of(*make_inference(networks, {.device = Device::reference()}));
  Check check{.name = name_ + " prediction", .engine = inference->info()};
  compare(check, "outputs", actual, expected, std::max(root_mean_square(expected), size_of_terms),
          rounding_tolerance(check.engine.precision));
  return check;
}

Check Trial::check_network(const Compute& compute) const {
  const Job& job = problem_.job;
  const Architecture& architecture = job.architecture;
  const std::int64_t rows = job.batching.batch_size;
  const Values parameters = std::span(problem_.start.parameters).first(architecture.parameter_count());
  DerivativeProblem asked{.spec = {architecture, job.loss.output, rows},
                          .parameters = {parameters.begin(), parameters.end()}};
  // Whole numbers keep an exact case exact, and a mean above 0 keeps sums over rows from cancelling.
  auto next = [draw = std::uint64_t{0}](std::vector<float>& values, int count) mutable {
    while (count-- > 0) values.push_back(static_cast<float>(math::Random(1).bits(draw++) % 4) - 1);
  };
  reference::RowPass pass(architecture);
  for (std::int64_t row = 0; row < rows; ++row) {
    asked.x.resize(asked.x.size() + architecture.inputs());
    const std::span inputs = std::span(asked.x).last(architecture.inputs());
    problem_.rows.gather({&row, 1}, {.inputs = inputs.data()});
    pass.forward(parameters, inputs);
    next(asked.v, architecture.inputs());
    next(asked.dy, architecture.outputs());
    next(asked.w, architecture.outputs());
  }

  const DerivativeResults actual = differentiate(asked, compute);
  const Precision precision = actual.engine.precision;
  Check check =
      compare_derivatives(architecture, actual, differentiate(asked, {.device = Device::reference()}),
                          rounding_tolerance(precision), kink_tolerance(precision, pass.closest_kink()));
  check.name = name_ + " derivatives";
  return check;
}

}  // namespace hingefit::conformance
