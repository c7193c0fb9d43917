#include "verify/trial.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "backend/choice.hpp"
#include "backend/reference/reference_engine.hpp"
#include "nn/schedule.hpp"

namespace hingefit::conformance {
namespace {

constexpr double poison = std::numeric_limits<double>::quiet_NaN();
constexpr double fp32_roundoff = 0x1p-24;

// Of a matmul's operands. Every engine adds the matmuls in fp32 or better.
double roundoff(Precision precision) {
  if (precision == Precision::bf16) return 0x1p-8;
  return precision == Precision::fp16 || precision == Precision::tf32 ? 0x1p-11 : fp32_roundoff;
}

// How far rounding can move a sum of about unit size.
double kink_margin(Precision precision) { return (4 * roundoff(precision)) + (32 * fp32_roundoff); }

Job job_of(const Case& spec) {
  Job job{.architecture = spec.architecture,
          .loss = {.kind = spec.loss, .huber_delta = 1.25},
          .optimizer = spec.optimizer,
          .batching = {.training_rows = spec.rows, .batch_size = spec.batch_size, .shuffle = spec.shuffle}};
  // Wide layers need a lower rate to stay stable, and an unstable step magnifies rounding.
  const double rate = 0.25 / std::max(25, std::ranges::max(spec.architecture.widths));
  for (int member = 0; member < spec.members; ++member) {
    job.members.push_back(
        {.seed = 100U + member,
         .learning_rate = rate * (1 + (member % 3)),
         .held_out = {.first = spec.members == 1 ? spec.rows / 3 : spec.rows * member / (spec.members - 1),
                      .count = spec.held_out}});
  }
  return job;
}

void fill_rows(DenseRows& rows, const Job& job, math::Random random) {
  const RowShape shape = rows.shape();
  std::uint64_t draw = 0;
  for (std::int64_t i = 0; i < shape.rows; ++i) {
    float* next = rows.row(i);
    for (int k = 0; k < shape.inputs; ++k) *next++ = static_cast<float>(random.normal(draw++) + 0.25);
    for (int k = 0; k < shape.targets; ++k) {
      // Lopsided targets keep the gradient, a sum over rows, from cancelling to nothing.
      const double lopsided = std::pow(random.uniform(draw++), 3);
      *next++ = static_cast<float>(job.loss.kind == Loss::cross_entropy
                                       ? std::floor(lopsided * job.architecture.outputs())
                                       : 3 - (5 * lopsided));
    }
    if (shape.weighted) *next = static_cast<float>(2 * random.uniform(draw++));
  }
}

TrainingState random_state(const Job& job, math::Random random) {
  const Architecture& architecture = job.architecture;
  // A hard sigmoid needs large sums to reach its flat parts.
  const double hidden_gain = architecture.activation == Activation::hard_sigmoid ? 5 : 2;
  TrainingState state;
  for (std::size_t member = 0; member < job.members.size(); ++member) {
    for (const Layer& layer : architecture.layers()) {
      const double gain = layer.end() == architecture.parameter_count() ? 1 : hidden_gain;
      for (std::int64_t i = layer.weight_offset; i < layer.end(); ++i) {
        const double bound = i < layer.bias_offset() ? gain / std::sqrt(layer.inputs) : 0.5;
        state.parameters.push_back(static_cast<float>(bound * random.symmetric(state.parameters.size())));
      }
    }
  }
  state.means.assign(state.parameters.size(), 0.0);
  state.squares = state.means;
  return state;
}

// Each unit has about three weights of 1 or -1, so that its values and gradients stay under 256.
void make_exact(Problem& problem, math::Random random) {
  const Architecture& architecture = problem.job.architecture;
  auto next = [&, draw = std::uint64_t{0}](int low, int high) mutable {
    return low + static_cast<int>(random.bits(draw++) % (high - low + 1));
  };
  std::vector<double>& parameters = problem.start.parameters;
  for (const Layer& layer : architecture.layers()) {
    const int rarity = std::max(std::min(layer.inputs, 3 * layer.outputs) / 3, 1);
    for (std::int64_t i = layer.weight_offset; i < layer.end(); ++i)
      parameters[i] = i >= layer.bias_offset() ? next(-1, 2)
                      : next(1, rarity) == 1   ? (2 * next(0, 1)) - 1
                                               : 0;
  }
  const std::int64_t count = architecture.parameter_count();
  for (std::int64_t i = count; i < std::ssize(parameters); ++i) parameters[i] = parameters[i - count];

  reference::Network network(architecture);
  for (std::int64_t row = 0; row < problem.rows.shape().rows; ++row) {
    const std::span inputs(problem.rows.row(row), architecture.inputs());
    for (float& input : inputs) input = static_cast<float>(next(-1, 2));
    float* rest = std::to_address(inputs.end());
    for (const double output : network.forward(std::span(parameters).first(count), inputs))
      *rest++ = static_cast<float>(output + next(-1, 2));
    // So small a weight brings the gradients near Adam's epsilon.
    if (problem.rows.shape().weighted) *rest = 0x1p-20F;
  }
}

using Values = std::span<const double>;

double root_mean_square(Values values) {
  double sum = 0;
  for (const double value : values) sum += value * value;
  return std::sqrt(sum / static_cast<double>(values.size()));
}

std::vector<double> difference(Values left, Values right) {
  std::vector<double> result(left.size());
  std::ranges::transform(left, right, result.begin(), std::minus());
  return result;
}

// Keeps in `check` the comparison that uses the most of its tolerance. `size` is what errors are relative to.
void compare(Check& check, std::string tensor, Values actual, Values expected, double size,
             double tolerance) {
  const double distance = root_mean_square(difference(actual, expected));
  const double error = distance == 0 ? 0 : distance / size;
  const bool better = !check.tensor.empty() && error / tolerance <= check.error / check.tolerance;
  if (better || std::isnan(check.error)) return;
  check.tensor = std::move(tensor);
  check.error = error;
  check.tolerance = tolerance;
}

// Compares one array of the state, a tensor at a time. `rounding` is the relative error, in the values
// `stored`, that storing them in fp32 accounts for.
void compare_layers(Check& check, const Job& job, std::string_view what, Values actual, Values expected,
                    double tolerance, Values stored, double rounding) {
  std::int64_t base = 0;
  for (std::size_t member = 0; member < job.members.size(); ++member) {
    for (int index = 0; const Layer& layer : job.architecture.layers()) {
      // A short tensor can cancel by chance, so the whole layer's size is a floor.
      const double layer_size =
          root_mean_square(expected.subspan(base + layer.weight_offset, layer.end() - layer.weight_offset));
      const auto compare_tensor = [&](std::string_view tensor, std::int64_t offset, std::int64_t count) {
        const auto part = [&](Values all) { return all.subspan(base + offset, count); };
        const double size = std::max(root_mean_square(part(expected)), layer_size);
        const double slack = size > 0 ? rounding * root_mean_square(part(stored)) / size : 0;
        compare(check, fmt::format("member {} layers.{}.{} {}", member, index, tensor, what), part(actual),
                part(expected), size, tolerance + slack);
      };
      compare_tensor("weight", layer.weight_offset, layer.weight_count());
      compare_tensor("bias", layer.bias_offset(), layer.outputs);
      ++index;
    }
    base += job.architecture.parameter_count();
  }
}

}  // namespace

Problem::Problem(const Case& spec, std::uint64_t seed)
    : job(job_of(spec)),
      rows({.rows = spec.rows + spec.held_out,
            .inputs = spec.architecture.inputs(),
            .targets = job.loss.terms_per_row(spec.architecture.outputs()),
            .weighted = spec.weighted}),
      start(random_state(job, math::Random(seed).fork(0))),
      steps(step_scalars(job.optimizer, {.kind = Schedule::exponential, .total_steps = 8L * spec.steps}, 0,
                         spec.steps)) {
  fill_rows(rows, job, math::Random(seed).fork(1));
  if (spec.exact) make_exact(*this, math::Random(seed).fork(2));
}

Outcome solve(Engine& engine, const Problem& problem) {
  const std::size_t members = problem.job.members.size();
  const std::span steps(problem.steps);
  Outcome outcome;
  outcome.losses.assign(steps.size() * members, poison);
  engine.import_state(problem.start);
  engine.run(0, steps.first(1), std::span(outcome.losses).first(members));
  if (steps.size() > 1) engine.run(1, steps.subspan(1), std::span(outcome.losses).subspan(members));
  if (problem.job.members.front().held_out.count > 0) outcome.held_out_losses = engine.held_out_losses();
  outcome.state = engine.export_state();
  return outcome;
}

Trial::Trial(const Case& spec, int draws) : name_(spec.name), is_exact_(spec.exact), problem_(spec, 0) {
  for (int draw = 1;; ++draw) {
    reference::ReferenceEngine engine(problem_.job, problem_.rows);
    expected_ = solve(engine, problem_);
    closest_kink_ = engine.closest_kink();
    if (is_exact_ || closest_kink_ > kink_margin(Precision::fp32) || draw >= draws) break;
    problem_ = Problem(spec, draw);
  }
}

// Each layer rounds its operands on the way forward and on the way back, and fp32 sums drift with the root
// of their length.
double Trial::rounding_tolerance(Precision precision) const {
  const std::vector<int>& widths = problem_.job.architecture.widths;
  const auto longest_sum = std::max<std::int64_t>(std::ranges::max(widths), problem_.job.batching.batch_size);
  return 2 * static_cast<double>(widths.size()) *
         (roundoff(is_exact_ ? Precision::fp32 : precision) + (fp32_roundoff * (8 + std::sqrt(longest_sum))));
}

// Rounding carries a share of about `roundoff` of the values across a kink, and each takes a wholly different
// derivative. In a small case, one such value is more than that share.
double Trial::kink_tolerance(Precision precision) const {
  if (is_exact_ || closest_kink_ > kink_margin(precision)) return 0;
  const Job& job = problem_.job;
  const auto widths = std::span(job.architecture.widths).subspan(1);
  const auto kinked = job.loss.kind == Loss::mae ? widths : widths.first(widths.size() - 1);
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
  if (const Values held_out = expected_.held_out_losses; !held_out.empty()) {
    compare(check, "held-out losses", outcome.held_out_losses, held_out, root_mean_square(held_out),
            tolerance);
  }

  const Job& job = problem_.job;
  const double of_gradient = tolerance + kink_tolerance(engine.precision);
  const double rounding = fp32_roundoff * static_cast<double>(problem_.steps.size());
  const TrainingState& actual = outcome.state;
  const TrainingState& expected = expected_.state;
  compare_layers(check, job, "change", difference(actual.parameters, problem_.start.parameters),
                 difference(expected.parameters, problem_.start.parameters), of_gradient, expected.parameters,
                 rounding);
  compare_layers(check, job, "mean", actual.means, expected.means, of_gradient, expected.means, rounding);
  compare_layers(check, job, "square", actual.squares, expected.squares, 2 * of_gradient, expected.squares,
                 rounding);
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
  // An output is a sum of terms of about this size, however nearly they cancel.
  constexpr double size_of_terms = 0.25;
  compare(check, "outputs", actual, expected, std::max(root_mean_square(expected), size_of_terms),
          rounding_tolerance(check.engine.precision));
  return check;
}

}  // namespace hingefit::conformance
