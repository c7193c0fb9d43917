#include "backend/cuda/encoder/encoder_training.hpp"

namespace hingefit::cuda {
namespace {

std::vector<math::TensorRates> rates_by_part(const Job& job) {
  std::vector<math::TensorRates> rates;
  for (const EncoderPart& part : job.architecture.encoder.parts())
    rates.push_back(part.count > 0 ? job.rates_of(part) : math::TensorRates());
  return rates;
}

}  // namespace

EncoderTraining::EncoderTraining(Context& context, const Job& job)
    : context_(&context),
      members_(std::ssize(job.members)),
      count_(job.architecture.encoder.parameter_count()),
      layer_count_(job.architecture.layer_parameter_count()),
      optimizer_(job.optimizer.for_encoder()),
      arrays_{context.allocate<float>(size()), context.allocate<float>(size()),
              context.allocate<float>(size()), context.allocate<float>(size())},
      rates_(context, rates_by_part(job)),
      kernels_(context, job.architecture.encoder, static_cast<int>(members_), parameters(), true) {}

void EncoderTraining::prepare() const {
  rates_.upload(*context_);
  kernels_.prepare();
}

std::vector<double> EncoderTraining::upload(std::span<const double> values, float* array) const {
  std::vector<double> of_layers;
  std::vector<float> own;
  for (auto next = values.begin(); next != values.end(); next += layer_count_ + count_) {
    of_layers.insert(of_layers.end(), next, next + layer_count_);
    own.insert(own.end(), next + layer_count_, next + layer_count_ + count_);
  }
  if (count_ > 0) context_->upload(array, own.data(), size());
  context_->wait();
  return of_layers;
}

std::vector<double> EncoderTraining::download(std::span<const double> of_layers, const float* array) const {
  std::vector<float> own(size());
  if (count_ > 0) context_->download(own.data(), array, size());
  context_->wait();
  std::vector<double> values;
  for (std::int64_t member = 0; member < members_; ++member) {
    const std::span layers = of_layers.subspan(member * layer_count_, layer_count_);
    values.insert(values.end(), layers.begin(), layers.end());
    values.insert(values.end(), own.begin() + (member * count_), own.begin() + ((member + 1) * count_));
  }
  return values;
}

void EncoderTraining::enqueue_update(const Member* members, const Step* step,
                                     float inverse_grad_scale) const {
  kernels_.enqueue_update(
      {gradients(), means(), squares(), optimizer_, rates_.data(), members, step, inverse_grad_scale});
}

}  // namespace hingefit::cuda
