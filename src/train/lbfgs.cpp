#include "train/lbfgs.hpp"

#include <lbfgs.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <limits>

#include "backend/choice.hpp"
#include "train/continuation.hpp"

namespace hingefit {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
// Rows times parameters. At this size the reference takes about a millisecond an iteration.
constexpr double most_work_in_double = 250'000;
constexpr std::size_t patience = 100;  // Iterations that gain no more than noise.

class Descent {
 public:
  Descent(const LossAndGradient& objective, std::span<double> parameters, Precision precision)
      : objective_(&objective),
        best_(parameters),
        roundoff_(precision == Precision::fp64 ? 0 : std::numeric_limits<float>::epsilon()) {}

  std::vector<double> run(std::int64_t iterations) {
    // The library may be built for vector instructions, which need this padding and its own allocator.
    const auto size = static_cast<int>((best_.size() + 15) / 16 * 16);
    const std::unique_ptr<double, void (*)(double*)> x(lbfgs_malloc(size), lbfgs_free);
    if (!x) throw std::bad_alloc();
    lbfgs_parameter_t settings;
    lbfgs_parameter_init(&settings);
    settings.m = std::clamp(4'000'000 / size, 6, 64);
    settings.epsilon = 0;
    settings.linesearch = LBFGS_LINESEARCH_BACKTRACKING_WOLFE;  // The weak conditions cope with kinks.

    // A line search fails at a kink or at the limit of precision. Starting afresh tells the two apart.
    for (double before = infinity; std::ssize(losses_) <= iterations; before = best_loss_) {
      std::fill(std::ranges::copy(best_, x.get()).out, x.get() + size, 0.0);
      settings.max_iterations =
          static_cast<int>(iterations - std::max<std::int64_t>(std::ssize(losses_) - 1, 0));
      if (lbfgs(size, x.get(), nullptr, evaluate, progress, this, &settings) == LBFGSERR_OUTOFMEMORY)
        throw std::bad_alloc();
      if (failure_) std::rethrow_exception(failure_);
      if (before - best_loss_ <= 1e-9 * std::abs(best_loss_) || !std::isfinite(best_loss_)) break;
    }
    return losses_;
  }

 private:
  static double evaluate(void* self, const double* x, double* gradient, int size, double /*step*/) {
    auto& descent = *static_cast<Descent*>(self);
    std::fill_n(gradient, size, 0.0);
    try {
      if (descent.failure_) return infinity;
      return descent.loss_and_gradient({x, descent.best_.size()}, gradient) - descent.allowance_;
    } catch (...) {
      descent.failure_ = std::current_exception();  // It must not pass through C.
      return infinity;
    }
  }

  static int progress(void* self, const double* /*x*/, const double* /*gradient*/, double /*loss*/,
                      double /*x_norm*/, double /*gradient_norm*/, double /*step*/, int /*size*/,
                      int /*iteration*/, int /*trials*/) {
    auto& descent = *static_cast<Descent*>(self);
    std::vector<double>& losses = descent.losses_;
    losses.push_back(descent.best_loss_);
    descent.allowance_ += descent.noise();
    const bool has_stalled =
        losses.size() > patience && losses[losses.size() - 1 - patience] - losses.back() < descent.noise();
    return has_stalled ? 1 : 0;
  }

  // How far rounding moves the loss: each error is off by about the roundoff.
  [[nodiscard]] double noise() const {
    return roundoff_ * (std::sqrt(std::abs(best_loss_)) + std::abs(best_loss_));
  }

  double loss_and_gradient(std::span<const double> x, double* gradient) {
    const double loss = (*objective_)(x, {gradient, x.size()});
    if (losses_.empty()) losses_.push_back(loss);
    if (loss < best_loss_) {
      best_loss_ = loss;
      std::ranges::copy(x, best_.begin());
    }
    return std::isnan(loss) ? infinity : loss;
  }

  const LossAndGradient* objective_;
  std::span<double> best_;
  double roundoff_;
  // On a plateau, a step gains less than the noise, and only the gradient can validate it. Taking the noise
  // off the loss at each iteration lets such steps pass, as Hager and Zhang's approximate Wolfe conditions
  // do.
  double allowance_ = 0;
  double best_loss_ = infinity;
  std::vector<double> losses_;
  std::exception_ptr failure_;
};

}  // namespace

std::vector<double> descend(const LossAndGradient& objective, std::span<double> parameters,
                            Precision precision, std::int64_t iterations) {
  return Descent(objective, parameters, precision).run(iterations);
}

LbfgsEngine::LbfgsEngine(const Job& job, const RowSource& rows, Compute compute) {
  for (std::size_t i = 0; const ParameterTensor& tensor : job.architecture.tensors())
    decays_.insert(decays_.end(), tensor.count, job.rates_of(i++).weight_decay);
  // A row's fixed costs are those of about this many parameters.
  const double work = static_cast<double>(job.batching.training_rows) *
                      static_cast<double>(job.architecture.parameter_count() + 20);
  if (work <= most_work_in_double && compute.engine.empty() && compute.device.kind != Device::Kind::cuda) {
    compute = {.device = Device::reference()};
  }
  // At most about half a second on a CPU, so that it can be interrupted.
  const double affordable = (compute.device.kind == Device::Kind::reference ? 1.2e8 : 6e9) / work;
  steps_per_run_ = static_cast<std::int64_t>(
      std::clamp(affordable / static_cast<double>(job.members.size()), 10.0, 1000.0));

  Job single = job;
  for (const Member& member : job.members) {
    single.members = {member};
    members_.push_back(make_engine(single, rows, compute));
  }
}

std::span<double> LbfgsEngine::parameters(std::size_t member) {
  const std::size_t count = state_.parameters.size() / members_.size();
  return std::span(state_.parameters).subspan(member * count, count);
}

Engine& LbfgsEngine::loaded(std::size_t member, std::span<const double> parameters) {
  members_[member]->import_state(starting_state(parameters));
  return *members_[member];
}

void LbfgsEngine::run(std::int64_t /*first_step*/, std::span<const StepScalars> steps,
                      std::span<double> losses) {
  std::int64_t most_used = 1;
  bool converged = true;
  for (std::size_t member = 0; member < members_.size(); ++member) {
    const auto objective = [&](std::span<const double> x, std::span<double> gradient) {
      double loss = 0;
      loaded(member, x).differentiate(0, {&loss, 1}, gradient);
      for (std::size_t i = 0; i < x.size(); ++i) {
        loss += decays_[i] / 2 * x[i] * x[i];
        gradient[i] += decays_[i] * x[i];
      }
      return loss;
    };
    const std::vector<double> own =
        descend(objective, parameters(member), info().precision, std::ssize(steps));
    for (std::size_t i = 0; i < steps.size(); ++i)
      losses[(i * members_.size()) + member] = own[std::min(i, own.size() - 1)];
    most_used = std::max(most_used, std::min(std::ssize(own), std::ssize(steps)));
    const bool has_stalled = own.front() - own.back() < 1e-7 * static_cast<double>(steps.size()) * own.back();
    converged = converged && (own.size() <= steps.size() || has_stalled);
  }
  converged_after_ = converged ? std::optional(most_used) : std::nullopt;
}

void LbfgsEngine::differentiate(std::int64_t step, std::span<double> losses, std::span<double> gradients) {
  const std::size_t count = gradients.size() / members_.size();
  for (std::size_t member = 0; member < members_.size(); ++member)
    loaded(member, parameters(member))
        .differentiate(step, losses.subspan(member, 1), gradients.subspan(member * count, count));
}

std::vector<double> LbfgsEngine::held_out_losses() {
  std::vector<double> losses(members_.size());
  for (std::size_t member = 0; member < members_.size(); ++member) {
    losses[member] = loaded(member, parameters(member)).held_out_losses().front();
  }
  return losses;
}

}  // namespace hingefit
