#include "train/quasi_newton_engine.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "backend/choice.hpp"
#include "train/continuation.hpp"
#include "train/descent.hpp"

namespace hingefit {
namespace {

// Rows times parameters. At these sizes an iteration takes about a millisecond.
constexpr double most_work_in_double = 4e6;
constexpr double most_work_on_the_reference = 250'000;
constexpr std::int64_t most_dense_parameters = 8192;

}  // namespace

QuasiNewtonEngine::QuasiNewtonEngine(const Job& job, const RowSource& rows, Compute compute)
    : members_(job.members) {
  const std::int64_t count = job.architecture.parameter_count();
  const bool is_dense = job.optimizer.kind == Optimizer::bfgs;
  if (is_dense && count * count * std::ssize(members_) > most_dense_parameters * most_dense_parameters) {
    throw OptionError(
        fmt::format("bfgs keeps a matrix for each member, so it takes {} parameters in one network, and "
                    "fewer in several; for {} x {}, use lbfgs",
                    most_dense_parameters, members_.size(), count));
  }
  for (std::size_t i = 0; const ParameterTensor& tensor : job.architecture.tensors())
    decays_.insert(decays_.end(), tensor.count, job.rates_of(i++).weight_decay);
  // A row's fixed costs are those of about this many parameters.
  const double work = static_cast<double>(job.batching.training_rows) * static_cast<double>(count + 20);
  const bool is_left_open =
      compute.engine.empty() && compute.device.kind != Device::Kind::cuda && !is_on_the_reference(compute);
  if (is_left_open && !job.architecture.encoder && (is_dense || work <= most_work_in_double)) {
    precise_.emplace(job, rows, compute.threads);
  } else if (is_left_open && work <= most_work_on_the_reference) {
    compute = {.device = Device::reference()};
  }
  // At most about half a second on a CPU, so that it can be interrupted.
  const double matrix = is_dense ? 2 * static_cast<double>(count * count) : 0;
  const double affordable = (is_on_the_reference(compute) ? 1.2e8 : precise_ ? 1.5e9 : 6e9) / (work + matrix);
  steps_per_run_ = static_cast<std::int64_t>(
      std::clamp(affordable / static_cast<double>(members_.size()), 10.0, is_dense ? 100.0 : 1000.0));

  Job single = job;
  for (const Member& member : members_) {
    single.members = {member};
    if (!precise_) engines_.push_back(make_engine(single, rows, compute));
    curvatures_.push_back(Curvature::make(job.optimizer.kind, count));
  }
}

void QuasiNewtonEngine::import_state(const TrainingState& state) {
  state_ = {state.parameters, state.means, state.squares};
  std::span rest(state.curvature);
  for (const auto& curvature : curvatures_) {
    const double count = rest.empty() ? 0 : rest.front();
    rest = rest.subspan(rest.empty() ? 0 : 1);
    const bool fits = count >= 0 && count <= static_cast<double>(rest.size());
    if (!fits || !curvature->can_hold(static_cast<std::size_t>(count)))
      throw InputError("the checkpoint is not valid: its curvature is wrong");
    curvature->values.assign(rest.begin(), rest.begin() + static_cast<std::ptrdiff_t>(count));
    rest = rest.subspan(curvature->values.size());
  }
}

TrainingState QuasiNewtonEngine::export_state() {
  TrainingState state = state_;
  for (const auto& curvature : curvatures_) {
    state.curvature.push_back(static_cast<double>(curvature->values.size()));
    state.curvature.insert(state.curvature.end(), curvature->values.begin(), curvature->values.end());
  }
  return state;
}

std::span<double> QuasiNewtonEngine::parameters(std::size_t member) {
  return std::span(state_.parameters).subspan(member * decays_.size(), decays_.size());
}

Engine& QuasiNewtonEngine::loaded(std::size_t member, std::span<const double> parameters) {
  engines_[member]->import_state(starting_state(parameters));
  return *engines_[member];
}

double QuasiNewtonEngine::loss_and_gradient(std::size_t member, std::span<const double> parameters,
                                            std::span<double> gradient) {
  if (precise_) return precise_->training_loss(members_[member].held_out, parameters, gradient);
  double loss = 0;
  loaded(member, parameters).differentiate(0, {&loss, 1}, gradient);
  return loss;
}

void QuasiNewtonEngine::run(std::int64_t /*first_step*/, std::span<const StepScalars> steps,
                            std::span<double> losses) {
  std::int64_t most_used = 1;
  bool converged = true;
  for (std::size_t member = 0; member < members_.size(); ++member) {
    const auto objective = [&](std::span<const double> x, std::span<double> gradient) {
      double loss = loss_and_gradient(member, x, gradient);
      for (std::size_t i = 0; i < x.size(); ++i) {
        loss += decays_[i] / 2 * x[i] * x[i];
        gradient[i] += decays_[i] * x[i];
      }
      return loss;
    };
    const std::vector<double> own =
        descend(objective, *curvatures_[member], parameters(member), info().precision, std::ssize(steps));
    for (std::size_t i = 0; i < steps.size(); ++i)
      losses[(i * members_.size()) + member] = own[std::min(i, own.size() - 1)];
    most_used = std::max(most_used, std::min(std::ssize(own), std::ssize(steps)));
    const bool has_stalled = own.front() - own.back() < 1e-7 * static_cast<double>(steps.size()) * own.back();
    converged = converged && (own.size() <= steps.size() || has_stalled);
  }
  converged_after_ = converged ? std::optional(most_used) : std::nullopt;
}

void QuasiNewtonEngine::differentiate(std::int64_t /*step*/, std::span<double> losses,
                                      std::span<double> gradients) {
  const std::size_t count = gradients.size() / members_.size();
  for (std::size_t member = 0; member < members_.size(); ++member)
    losses[member] = loss_and_gradient(member, parameters(member), gradients.subspan(member * count, count));
}

std::vector<double> QuasiNewtonEngine::held_out_losses() {
  std::vector<double> losses(members_.size());
  for (std::size_t member = 0; member < members_.size(); ++member) {
    losses[member] = precise_ ? precise_->held_out_loss(members_[member].held_out, parameters(member))
                              : loaded(member, parameters(member)).held_out_losses().front();
  }
  return losses;
}

}  // namespace hingefit
