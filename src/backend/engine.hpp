#pragma once

// The seam for speed: a run of whole steps, for a group of models. backend/network.hpp is the other.

#include <cstdint>
#include <span>
#include <vector>

#include "data/row_source.hpp"
#include "hingefit/compute.hpp"
#include "kernels/math/dropout.hpp"
#include "kernels/math/losses.hpp"
#include "kernels/math/optimizers.hpp"
#include "kernels/math/row_order.hpp"
#include "nn/architecture.hpp"
#include "support/ranks.hpp"

namespace hingefit {

using math::Member;
using math::StepScalars;

/// Everything about a training that stays fixed.
struct Job {
  Architecture architecture{};
  math::LossSettings loss{};
  math::OptimizerSettings optimizer{};
  math::Batching batching{};
  std::vector<Member> members{};
  /// If set, gradients and losses are sums over its ranks. Each takes its own_part() of every batch, and of
  /// the held-out rows.
  Communicator* communicator = nullptr;
  math::Dropout dropout{};  ///< After each hidden layer, in steps but not in held-out losses.
  /// For each of Architecture::tensors(). Empty if there are no parameter groups.
  std::vector<math::TensorRates> tensor_rates{};
  std::int64_t epochs = 1;  ///< As planned. Only a hint, for choosing a device and where the rows go.

  [[nodiscard]] math::TensorRates rates_of(std::size_t tensor) const {
    return tensor_rates.empty() ? math::TensorRates{.weight_decay = optimizer.weight_decay}
                                : tensor_rates[tensor];
  }

  [[nodiscard]] math::TensorRates rates_of(const EncoderPart& part) const {
    return rates_of((2 * (architecture.widths.size() - 1)) + architecture.encoder.tensor_of(part));
  }

  /// The job with the largest part that any rank takes as its batch size, for planning and sizing.
  [[nodiscard]] Job sized_for_one_rank() const {
    Job job = *this;
    job.batching.batch_size = part_of({.count = batching.batch_size}, 0, rank_count(communicator)).count;
    return job;
  }
};

/// Each array is [member][parameter], unpadded, laid out as Architecture::tensors() says. Doubles hold any
/// engine's values exactly, so exporting and importing between two steps changes nothing.
struct TrainingState {
  std::vector<double> parameters{};
  std::vector<double> means{};      ///< SGD's momentum, or Adam's first moment.
  std::vector<double> squares{};    ///< Adam's second moment.
  std::vector<double> curvature{};  ///< What a quasi-Newton method has learnt, in its own layout.
};

/// Trains one Job on one RowSource, which must outlive it. Import a state before anything else.
class Engine {
 public:
  virtual ~Engine() = default;

  [[nodiscard]] virtual EngineInfo info() const = 0;

  virtual void import_state(const TrainingState& state) = 0;
  [[nodiscard]] virtual TrainingState export_state() = 0;
  [[nodiscard]] virtual std::vector<double> export_parameters() { return export_state().parameters; }

  /// Does a step for each entry of `steps`, numbered from `first_step`, and waits for the last. Writes each
  /// batch's loss, from before its update, to `losses` as [step][member]. Results do not depend on how the
  /// steps are cut into runs.
  virtual void run(std::int64_t first_step, std::span<const StepScalars> steps, std::span<double> losses) = 0;

  /// Writes each member's loss on the batch of `step`, and its gradient as [member][parameter], with no
  /// weight decay, unless `gradients` is empty. It changes no state.
  virtual void differentiate(std::int64_t step, std::span<double> losses, std::span<double> gradients) = 0;

  /// Says that the source now holds other rows. False means that they need a new engine.
  [[nodiscard]] virtual bool reload_rows(const RowSource& /*source*/) { return true; }

  /// Each member's loss on its own held-out rows, of which it must have some.
  [[nodiscard]] virtual std::vector<double> held_out_losses() = 0;
};

/// Trained networks of one architecture.
struct Networks {
  Architecture architecture{};
  std::span<const float> parameters{};  ///< [member][parameter]

  [[nodiscard]] int members() const {
    return static_cast<int>(std::ssize(parameters) / architecture.parameter_count());
  }
};

/// The forward pass of some Networks. It keeps its own copy of their parameters.
class Inference {
 public:
  virtual ~Inference() = default;

  [[nodiscard]] virtual EngineInfo info() const = 0;

  /// Writes the last layer's values as [member][row][output]. A row's result does not depend on `rows`,
  /// beyond a GPU's rounding, and nor does the working memory.
  virtual void forward(const RowSource& source, RowRange rows, std::span<float> outputs) = 0;
};

}  // namespace hingefit
