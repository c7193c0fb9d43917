#include "backend/reference/reference_engine.hpp"

#include <algorithm>

#include "backend/backend.hpp"

#include "data/epoch_rows.hpp"

namespace hingefit::reference {
namespace {

EngineInfo reference_info() {
  return {.name = "reference", .precision = Precision::fp64, .hardware = "1 thread", .plan = "plain loops"};
}

class ReferenceInference final : public Inference {
 public:
  explicit ReferenceInference(const Networks& networks)
      : network_(networks.architecture),
        parameters_(networks.parameters.begin(), networks.parameters.end()),
        members_(networks.members()) {}

  [[nodiscard]] EngineInfo info() const override { return reference_info(); }

  void forward(const RowSource& source, RowRange rows, std::span<float> outputs) override {
    std::vector<float> inputs(source.shape().inputs);
    auto next = outputs.begin();
    for (std::size_t member = 0; member < members_; ++member) {
      const auto parameters = std::span(parameters_).subspan(member * (parameters_.size() / members_));
      for (std::int64_t row = rows.first; row < rows.first + rows.count; ++row) {
        source.gather({&row, 1}, {.inputs = inputs.data()});
        for (const double value : network_.forward(parameters, inputs)) *next++ = static_cast<float>(value);
      }
    }
  }

 private:
  Network network_;
  std::vector<double> parameters_;
  std::size_t members_;
};

class ReferenceBackend final : public Backend {
 public:
  [[nodiscard]] std::vector<EngineKind> engines() const override {
    return {{.name = "reference", .precisions = {Precision::fp64}}};
  }
  [[nodiscard]] std::unique_ptr<Engine> make_engine(const Job& job, const RowSource& source,
                                                    const Compute& /*compute*/) const override {
    return std::make_unique<ReferenceEngine>(job, source);
  }
  [[nodiscard]] std::unique_ptr<Inference> make_inference(const Networks& networks,
                                                          const Compute& /*compute*/) const override {
    return std::make_unique<ReferenceInference>(networks);
  }
};

}  // namespace

ReferenceEngine::ReferenceEngine(Job job, const RowSource& source)
    : job_(std::move(job)),
      source_(&source),
      network_(job_.architecture),
      inputs_(source.shape().inputs),
      targets_(source.shape().targets) {}

EngineInfo ReferenceEngine::info() const { return reference_info(); }

std::span<double> ReferenceEngine::of_member(std::vector<double>& all, std::size_t member) const {
  const std::size_t count = all.size() / job_.members.size();
  return std::span(all).subspan(member * count, count);
}

double ReferenceEngine::add_row(std::span<const double> parameters, std::int64_t row, std::int64_t batch_rows,
                                std::span<double> gradient) {
  float weight = 1;
  source_->gather({&row, 1}, {.inputs = inputs_.data(), .targets = targets_.data(), .weights = &weight});
  const double scale = weight / static_cast<double>(batch_rows * std::ssize(targets_));
  network_.forward(parameters, inputs_);
  const double loss = scale * network_.loss(job_.loss, targets_);
  if (!gradient.empty()) network_.backward(parameters, scale, gradient);
  return loss;
}

void ReferenceEngine::run(std::int64_t first_step, std::span<const StepScalars> steps,
                          std::span<double> losses) {
  auto next_loss = losses.begin();
  for (std::int64_t step = first_step; const StepScalars& scalars : steps) {
    const RowRange whole = job_.batching.positions(step);
    const RowRange batch = own_part(job_.communicator, whole);
    for (std::size_t member = 0; member < job_.members.size(); ++member) {
      const auto parameters = of_member(state_.parameters, member);
      const math::EpochOrder order(job_.batching, job_.members[member], job_.batching.epoch(step));
      std::vector<std::int64_t> rows(batch.count);
      for (std::int64_t i = 0; i < batch.count; ++i) rows[i] = order(batch.first + i);
      if (source_->shape().block_bits > 0) {
        choose_epoch_rows(*source_, job_.batching, job_.members[member], job_.batching.epoch(step),
                          batch.first, rows);
      }
      std::vector<double> gradient(parameters.size(), 0.0);
      double loss = 0;
      for (const std::int64_t row : rows) loss += add_row(parameters, row, whole.count, gradient);
      gradient = summed(job_.communicator, std::move(gradient));
      *next_loss++ = summed(job_.communicator, std::vector{loss}).front();

      const math::Update<double> update(job_.optimizer, job_.members[member].learning_rate, scalars);
      const auto means = of_member(state_.means, member);
      const auto squares = of_member(state_.squares, member);
      for (std::size_t i = 0; i < parameters.size(); ++i) {
        update.apply(gradient[i], parameters[i], means[i], squares[i]);
      }
    }
    ++step;
  }
}

std::vector<double> ReferenceEngine::held_out_losses() {
  std::vector<double> losses(job_.members.size(), 0.0);
  for (std::size_t member = 0; member < losses.size(); ++member) {
    const RowRange rows = job_.members[member].held_out;
    const RowRange own = own_part(job_.communicator, rows);
    for (std::int64_t i = 0; i < own.count; ++i) {
      losses[member] += add_row(of_member(state_.parameters, member), own.first + i, rows.count, {});
    }
  }
  return summed(job_.communicator, std::move(losses));
}

}  // namespace hingefit::reference

const hingefit::Backend& hingefit::reference_backend() {
  static const reference::ReferenceBackend backend;
  return backend;
}
