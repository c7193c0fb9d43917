#include "train/muon.hpp"

#include <algorithm>

#include "backend/choice.hpp"
#include "kernels/cpu/kernels.hpp"
#include "support/thread_pool.hpp"

namespace hingefit {
namespace {

// Takes a matrix's singular values to about 1, by Jordan et al.'s five Newton-Schulz iterations.
class Orthogonalizer {
 public:
  // It works on the matrix or its transpose, whichever is wider than tall, padded to whole vectors.
  explicit Orthogonalizer(const Layer& layer)
      : layer_(layer),
        rows_(round_up(std::min(layer.inputs, layer.outputs), padding)),
        columns_(round_up(std::max(layer.inputs, layer.outputs), padding)),
        size_(std::int64_t{rows_} * columns_),
        memory_(4 * size_),
        x_(memory_.data()) {}

  float& operator[](std::int64_t weight) {
    const auto [output, input] = std::div(weight, std::int64_t{layer_.inputs});
    return x_[layer_.inputs >= layer_.outputs ? (output * columns_) + input : (input * columns_) + output];
  }

  void run() {
    const cpu::Kernels& kernels = *cpu::supported_kernels().front();
    float* other = memory_.data() + (x_ == memory_.data() ? size_ : 0);
    float* gram = memory_.data() + (2 * size_);
    float* factor = gram + size_;
    double squares = 0;
    for (std::int64_t i = 0; i < size_; ++i) squares += static_cast<double>(x_[i]) * x_[i];
    const auto gain = static_cast<float>(1 / std::max(std::sqrt(squares), 1e-7));
    for (std::int64_t i = 0; i < size_; ++i) x_[i] *= gain;
    for (int iteration = 0; iteration < 5; ++iteration) {
      kernels.copy_matrix({x_, columns_, other, rows_, rows_, columns_, true});
      kernels.multiply_matrices(x_, other, gram, rows_, columns_, rows_);
      kernels.multiply_matrices(gram, gram, factor, rows_, rows_, rows_);
      for (std::int64_t i = 0; i < std::int64_t{rows_} * rows_; ++i)
        factor[i] = (2.0315F * factor[i]) - (4.775F * gram[i]);
      for (std::int64_t i = 0; i < rows_; ++i) factor[i * (rows_ + 1)] += 3.4445F;
      kernels.multiply_matrices(factor, x_, other, rows_, rows_, columns_);
      std::swap(x_, other);
    }
  }

 private:
  static constexpr int padding = 16;

  Layer layer_;
  int rows_;
  int columns_;
  std::int64_t size_;
  AlignedFloats memory_;
  float* x_;
};

class MuonEngine final : public Engine {
 public:
  MuonEngine(const Job& job, const RowSource& rows, const Compute& compute)
      : job_(job),
        layers_(job.architecture.layers()),
        tensors_(job.architecture.tensors()),
        gradients_from_(make_engine(job, rows, compute)),
        pool_(std::min(thread_allowance(compute.threads), static_cast<int>(job.members.size()))) {}

  [[nodiscard]] EngineInfo info() const override { return gradients_from_->info(); }
  void import_state(const TrainingState& state) override { gradients_from_->import_state(state_ = state); }
  [[nodiscard]] TrainingState export_state() override { return state_; }
  [[nodiscard]] bool reload_rows(const RowSource& source) override {
    return gradients_from_->reload_rows(source);
  }
  [[nodiscard]] std::vector<double> held_out_losses() override { return gradients_from_->held_out_losses(); }
  void differentiate(std::int64_t step, std::span<double> losses, std::span<double> gradients) override {
    gradients_from_->differentiate(step, losses, gradients);
  }

  void run(std::int64_t first_step, std::span<const StepScalars> steps, std::span<double> losses) override {
    const std::size_t members = job_.members.size();
    gradients_.resize(state_.parameters.size());
    for (std::int64_t i = 0; i < std::ssize(steps); ++i) {
      differentiate(first_step + i, losses.subspan(i * members, members), gradients_);
      pool_.run(1, static_cast<int>(members), [&](std::int64_t /*phase*/, int member, int /*thread*/) {
        for (std::size_t tensor = 0; tensor < tensors_.size(); ++tensor) update(member, tensor, steps[i]);
      });
      gradients_from_->import_state(state_);
    }
  }

 private:
  void update(int member, std::size_t tensor, const StepScalars& scalars) {
    const std::int64_t first = (member * job_.architecture.parameter_count()) + tensors_[tensor].offset;
    const double rate = job_.members[member].learning_rate;
    const std::size_t layer = tensor / 2;
    if (tensor % 2 == 0 && layer > 0 && layer + 1 < layers_.size()) {
      const math::TensorRates rates = job_.rates_of(tensor);
      return update_matrix(layers_[layer], first, rate * rates.rate_factor * scalars.rate_factor,
                           rates.weight_decay);
    }
    const bool is_sparse = layer >= layers_.size();
    const math::Update<double> rule(is_sparse ? job_.optimizer.for_encoder() : job_.optimizer, rate, scalars,
                                    job_.rates_of(tensor));
    for (std::int64_t i = first; i < first + tensors_[tensor].count; ++i) {
      if (!is_sparse || gradients_[i] != 0)
        rule.apply(gradients_[i], state_.parameters[i], state_.means[i], state_.squares[i]);
    }
  }

  // With Nesterov's momentum, and scaled to the size of AdamW's steps (Liu et al., arXiv 2502.16982).
  void update_matrix(const Layer& layer, std::int64_t first, double rate, double decay) {
    const double momentum = job_.optimizer.beta1;
    Orthogonalizer direction(layer);
    for (std::int64_t i = 0; i < layer.weight_count(); ++i) {
      const double mean = state_.means[first + i] =
          std::lerp(gradients_[first + i], state_.means[first + i], momentum);
      direction[i] = static_cast<float>(gradients_[first + i] + (momentum * (mean - gradients_[first + i])));
    }
    direction.run();
    const double gain = 0.2 * std::sqrt(std::max(layer.inputs, layer.outputs));
    for (std::int64_t i = 0; i < layer.weight_count(); ++i)
      state_.parameters[first + i] -= rate * ((decay * state_.parameters[first + i]) + (gain * direction[i]));
  }

  Job job_;
  std::vector<Layer> layers_;
  std::vector<ParameterTensor> tensors_;
  std::unique_ptr<Engine> gradients_from_;
  TrainingState state_;
  std::vector<double> gradients_;
  ThreadPool pool_;
};

}  // namespace

std::unique_ptr<Engine> make_muon_engine(const Job& job, const RowSource& rows, const Compute& compute) {
  return std::make_unique<MuonEngine>(job, rows, compute);
}

}  // namespace hingefit
