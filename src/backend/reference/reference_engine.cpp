#include "backend/reference/reference_engine.hpp"

#include <algorithm>

#include "data/epoch_rows.hpp"

namespace hingefit::reference {

EngineInfo reference_info() {
  return {.name = "reference", .precision = Precision::fp64, .hardware = "1 thread", .plan = "plain loops"};
}

ReferenceEngine::ReferenceEngine(Job job, const RowSource& source)
    : job_(std::move(job)),
      source_(&source),
      pass_(job_.architecture),
      inputs_(source.shape().inputs),
      targets_(source.shape().targets) {}

std::span<double> ReferenceEngine::of_member(std::span<double> all, std::size_t member) const {
  const std::size_t count = all.size() / job_.members.size();
  return all.subspan(member * count, count);
}

double ReferenceEngine::row_loss(std::span<const double> parameters, std::int64_t row,
                                 std::int64_t batch_rows, const math::Dropout& masks, std::int64_t place) {
  float weight = 1;
  source_->gather({&row, 1}, {.inputs = inputs_.data(), .targets = targets_.data(), .weights = &weight});
  const double scale = weight / static_cast<double>(batch_rows * std::ssize(targets_));
  pass_.forward(parameters, inputs_, masks, place);
  return scale * pass_.loss(job_.loss, targets_, scale);
}

void ReferenceEngine::differentiate(std::int64_t step, std::span<double> losses,
                                    std::span<double> gradients) {
  const RowRange whole = job_.batching.positions(step);
  const RowRange batch = own_part(job_.communicator, whole);
  const std::int64_t epoch = job_.batching.epoch(step);
  for (std::size_t member = 0; member < job_.members.size(); ++member) {
    const auto parameters = of_member(state_.parameters, member);
    const math::EpochOrder order(job_.batching, job_.members[member], epoch);
    std::vector<std::int64_t> rows(batch.count);
    for (std::int64_t i = 0; i < batch.count; ++i) rows[i] = order(batch.first + i);
    if (source_->shape().block_bits > 0)
      choose_epoch_rows(*source_, job_.batching, job_.members[member], epoch, batch.first, rows);

    const math::Dropout masks =
        job_.dropout.at_step(job_.members[member].seed, step, batch.first - whole.first);
    std::vector<double> gradient(parameters.size(), 0.0);
    double loss = 0;
    for (std::int64_t i = 0; i < batch.count; ++i) {
      loss += row_loss(parameters, rows[i], whole.count, masks, i);
      pass_.backward(parameters, gradient);
    }
    if (!gradients.empty())
      std::ranges::copy(summed(job_.communicator, std::move(gradient)), of_member(gradients, member).begin());
    losses[member] = summed(job_.communicator, std::vector{loss}).front();
  }
}

void ReferenceEngine::run(std::int64_t first_step, std::span<const StepScalars> steps,
                          std::span<double> losses) {
  const std::size_t members = job_.members.size();
  const std::vector<ParameterTensor> tensors = job_.architecture.tensors();
  std::vector<double> gradients(state_.parameters.size());
  for (std::int64_t step = 0; step < std::ssize(steps); ++step) {
    differentiate(first_step + step, losses.subspan(step * members, members), gradients);
    std::size_t i = 0;
    for (const Member& member : job_.members) {
      for (std::size_t tensor = 0; tensor < tensors.size(); ++tensor) {
        const bool is_sparse = tensors[tensor].offset >= job_.architecture.layer_parameter_count();
        const math::Update<double> update(is_sparse ? job_.optimizer.for_encoder() : job_.optimizer,
                                          member.learning_rate, steps[step], job_.rates_of(tensor));
        for (const std::size_t end = i + tensors[tensor].count; i < end; ++i) {
          if (!is_sparse || gradients[i] != 0)
            update.apply(gradients[i], state_.parameters[i], state_.means[i], state_.squares[i]);
        }
      }
    }
  }
}

std::vector<double> ReferenceEngine::held_out_losses() {
  std::vector<double> losses(job_.members.size(), 0.0);
  for (std::size_t member = 0; member < losses.size(); ++member) {
    const RowRange rows = job_.members[member].held_out;
    const RowRange own = own_part(job_.communicator, rows);
    for (std::int64_t i = 0; i < own.count; ++i)
      losses[member] += row_loss(of_member(state_.parameters, member), own.first + i, rows.count);
  }
  return summed(job_.communicator, std::move(losses));
}

}  // namespace hingefit::reference
