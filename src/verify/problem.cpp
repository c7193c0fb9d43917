#include "verify/problem.hpp"

#include <algorithm>

#include "backend/reference/row_pass.hpp"
#include "nn/schedule.hpp"

namespace hingefit::conformance {
namespace {

Job job_of(const Case& spec) {
  Job job{.architecture = spec.architecture,
          .loss = {.kind = spec.loss,
                   .output = spec.output,
                   .parameter_count = static_cast<int>(spec.loss_parameters.size())},
          .optimizer = spec.optimizer,
          .batching = {.training_rows = spec.rows, .batch_size = spec.batch_size, .shuffle = spec.shuffle},
          .dropout = math::Dropout(spec.dropout)};
  std::ranges::copy(spec.loss_parameters, job.loss.parameters);
  for (std::size_t i = 0; spec.has_groups && i < spec.architecture.tensors().size(); ++i)
    job.tensor_rates.push_back({.rate_factor = 0.5 * static_cast<double>((i + 1) % 3),
                                .weight_decay = 0.1 * static_cast<double>(i % 2)});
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

double target_for(const Job& job, double lopsided) {
  if (job.loss.classifies()) return std::floor(lopsided * job.architecture.outputs());
  switch (math::traits_of(job.loss.kind).domain) {
    case math::TargetDomain::positive: return 6 - (5.5 * lopsided);
    case math::TargetDomain::not_negative: return std::floor(6 - (6 * lopsided));
    default: return 3 - (5 * lopsided);
  }
}

void fill_rows(DenseRows& rows, const Job& job, math::Random random) {
  const RowShape shape = rows.shape();
  std::uint64_t draw = 0;
  for (std::int64_t i = 0; i < shape.rows; ++i) {
    float* next = rows.row(i);
    for (int k = 0; k < shape.inputs; ++k) *next++ = static_cast<float>(random.normal(draw++) + 0.25);
    for (int k = 0; k < shape.targets; ++k) {
      // Lopsided targets keep the gradient, a sum over rows, from cancelling to nothing.
      *next++ = static_cast<float>(target_for(job, std::pow(random.uniform(draw++), 3)));
    }
    if (shape.weighted) *next = static_cast<float>(2 * random.uniform(draw++));
    // Some labels are unknown, at either end.
    for (const EncoderPart& part : job.architecture.encoder.parts()) {
      if (part.kind == EncodingKind::embedding)
        rows.row(i)[part.input[0]] = static_cast<float>(random.bits(draw++) % (part.entries + 6)) - 3;
    }
  }
}

TrainingState random_state(const Job& job, math::Random random) {
  const Architecture& architecture = job.architecture;
  // A hard sigmoid needs large sums to reach its flat parts.
  const double hidden_gain = architecture.activation == Activation::hard_sigmoid ? 5 : 2;
  TrainingState state;
  for (std::size_t member = 0; member < job.members.size(); ++member) {
    for (const Layer& layer : architecture.layers()) {
      const double gain = layer.end() == architecture.layer_parameter_count() ? 1 : hidden_gain;
      for (std::int64_t i = layer.weight_offset; i < layer.end(); ++i) {
        const double bound = i < layer.bias_offset() ? gain / std::sqrt(layer.inputs) : 0.5;
        state.parameters.push_back(static_cast<float>(bound * random.symmetric(state.parameters.size())));
      }
    }
    for (std::int64_t i = 0; i < architecture.encoder.parameter_count(); ++i)
      state.parameters.push_back(static_cast<float>(random.symmetric(state.parameters.size())));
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

  reference::RowPass network(architecture);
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
  outcome.first_losses.assign(members, poison);
  outcome.first_gradients.assign(problem.start.parameters.size(), poison);
  engine.import_state(problem.start);
  engine.differentiate(0, outcome.first_losses, outcome.first_gradients);
  engine.run(0, steps.first(1), std::span(outcome.losses).first(members));
  if (steps.size() > 1) engine.run(1, steps.subspan(1), std::span(outcome.losses).subspan(members));
  if (problem.job.members.front().held_out.count > 0) outcome.held_out_losses = engine.held_out_losses();
  outcome.state = engine.export_state();
  return outcome;
}

}  // namespace hingefit::conformance
