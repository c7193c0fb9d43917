#include "model/jacobian_worker.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "backend/choice.hpp"

namespace hingefit {

JacobianWorker::JacobianWorker(const ModelData& model, std::int64_t block_rows, const Compute& compute,
                               bool keeps_members)
    : model_(&model),
      encoding_(&model.encoding),
      networks_(keeps_members ? model.members() : 1),
      loaded_members_(networks_.size(), -1),
      inputs_(std::ssize(encoding_->schema().inputs)),
      features_(encoding_->features()),
      outputs_(encoding_->outputs()),
      owners_(features_),
      order_(outputs_) {
  const Schema& schema = encoding_->schema();
  for (auto& network : networks_)
    network = make_network({model.architecture, schema.output_activation, block_rows}, compute);
  for (int input = 0; input < inputs_; ++input) {
    const Encoding::Slots& slots = encoding_->slots(input);
    if (slots.value >= 0) owners_[slots.value] = input;
    std::fill_n(owners_.begin() + slots.extras, schema.inputs[input].extra_features(), input);
    lows_.push_back(schema.inputs[input].code().low);
    highs_.push_back(schema.inputs[input].code().high);
  }
  for (int output = 0; output < outputs_; ++output) {
    const double scale = classifies() ? 1 : encoding_->target_of(output).scale;
    for (const ColumnEncoding& input : schema.inputs)
      gains_.push_back(scale * input.inverse_scale() / model.members());
  }
  std::iota(order_.begin(), order_.end(), 0);
}

DifferentiableNetwork& JacobianWorker::network_of(int member) {
  const std::size_t index = member % networks_.size();
  if (std::exchange(loaded_members_[index], member) != member) {
    std::ranges::copy(model_->member(member), networks_[index]->parameters().begin());
    networks_[index]->reload_parameters();
  }
  return *networks_[index];
}

template <Real T>
void JacobianWorker::run(const T* rows, std::int64_t count, T* results) {
  count_ = count;
  x_.resize(count * features_);
  y_.resize(count * outputs_);
  encoding_->encode_rows(rows, static_cast<int>(count), x_.data(), features_);
  differentiate_features(rows);
  const std::int64_t passes = std::min(inputs_, outputs_);
  const std::int64_t size = count * (goes_forward() ? outputs_ : features_);
  sums_.resize(passes * size);
  of_member_.resize(size);
  y_sums_.assign(encoding_->output_code().quantiles > 1 ? y_.size() : 0, 0.0F);
  for (int member = 0; member < model_->members(); ++member) {
    DifferentiableNetwork& network = network_of(member);
    network.forward(x_.data(), count, y_.data(), {});
    if (classifies()) take_softmax();
    std::ranges::transform(y_sums_, y_, y_sums_.begin(), std::plus());
    for (std::int64_t pass = 0; pass < passes; ++pass) {
      float* sums = &sums_[pass * size];
      take_pass(network, pass, member == 0 ? sums : of_member_.data());
      if (member > 0) std::transform(sums, sums + size, of_member_.begin(), sums, std::plus());
    }
  }
  write(results);
}
template void JacobianWorker::run(const float*, std::int64_t, float*);
template void JacobianWorker::run(const double*, std::int64_t, double*);

template <Real T>
void JacobianWorker::differentiate_features(const T* rows) {
  if (encoding_->is_plain()) {
    const auto is_finite = [](double bound) { return std::isfinite(bound); };
    const bool levels_off = std::ranges::any_of(lows_, is_finite) || std::ranges::any_of(highs_, is_finite);
    chain_.resize(count_ * features_);
    // NaN is missing.
    std::transform(rows, rows + chain_.size(), chain_.begin(),
                   [](T value) { return std::isnan(value) ? 0.0F : 1.0F; });
    for (std::int64_t first = 0; levels_off && first < std::ssize(chain_); first += inputs_) {
      for (std::int64_t i = 0; i < inputs_; ++i)
        chain_[first + i] = rows[first + i] < lows_[i] || rows[first + i] > highs_[i] ? 0 : chain_[first + i];
    }
    return;
  }
  chain_.assign(count_ * features_, 0.0F);
  for (int input = 0; input < inputs_; ++input) {
    const double scale = encoding_->schema().inputs[input].scale;
    const auto [value_slot, extras_slot] = encoding_->slots(input);
    for (std::int64_t row = 0; row < count_ && value_slot >= 0; ++row) {
      const double value = rows[(row * inputs_) + input];
      if (encoding_->missing().contains(value)) continue;
      encoding_->feature_derivatives(input, value, of_input_);
      for (int k = 0; k < std::ssize(of_input_); ++k)
        chain_[(row * features_) + (k == 0 ? value_slot : extras_slot + k - 1)] =
            static_cast<float>(of_input_[k] * scale);
    }
  }
}

void JacobianWorker::take_softmax() {
  for (float* row = y_.data(); row != y_.data() + y_.size(); row += outputs_) {
    const auto softmax = math::Softmax<float>::of(static_cast<int>(outputs_), [&](int i) { return row[i]; });
    for (int i = 0; i < outputs_; ++i) row[i] = softmax.probability(row[i]);
  }
}

// The softmax's Jacobian is symmetric, so this serves both ways.
void JacobianWorker::through_softmax(float* values) const {
  for (std::int64_t first = 0; first < std::ssize(y_) && classifies(); first += outputs_) {
    const float mean = std::inner_product(values + first, values + first + outputs_, &y_[first], 0.0F);
    for (std::int64_t i = first; i < first + outputs_; ++i) values[i] = y_[i] * (values[i] - mean);
  }
}

void JacobianWorker::take_pass(DifferentiableNetwork& network, std::int64_t pass, float* derivatives) {
  if (goes_forward()) {
    seeds_.assign(count_ * features_, 0.0F);
    for (std::int64_t feature = 0; feature < features_; ++feature) {
      for (std::int64_t i = feature; owners_[feature] == pass && i < std::ssize(seeds_); i += features_)
        seeds_[i] = chain_[i];
    }
    network.differentiate(x_.data(), count_,
                          {.input_tangents = seeds_.data(), .output_tangents = derivatives}, {});
    through_softmax(derivatives);
  } else {
    seeds_.assign(count_ * outputs_, 0.0F);
    for (std::int64_t i = pass; i < std::ssize(seeds_); i += outputs_) seeds_[i] = 1;
    through_softmax(seeds_.data());
    network.differentiate(x_.data(), count_, {.output_grads = seeds_.data(), .input_grads = derivatives}, {});
  }
}

template <Real T>
void JacobianWorker::write(T* results) {
  const int quantiles = encoding_->output_code().quantiles;
  const std::int64_t inputs = inputs_;
  for (std::int64_t row = 0; row < count_; ++row) {
    for (auto first = order_.begin(); first != order_.end() && quantiles > 1; first += quantiles)
      std::ranges::sort(first, first + quantiles, {},
                        [&](int i) { return std::pair(y_sums_[(row * outputs_) + i], i); });
    const float* chain = &chain_[row * features_];
    for (const int output : order_) {
      const double* gains = &gains_[output * inputs];
      if (goes_forward()) {
        const float* sums = &sums_[(row * outputs_) + output];
        for (std::int64_t i = 0; i < inputs; ++i)
          results[i] = static_cast<T>(gains[i] * sums[i * count_ * outputs_]);
      } else if (const float* sums = &sums_[((output * count_) + row) * features_]; encoding_->is_plain()) {
        for (std::int64_t i = 0; i < inputs; ++i)
          results[i] = static_cast<T>(gains[i] * (sums[i] * chain[i]));
      } else {
        std::fill_n(results, inputs, T{0});
        for (std::int64_t i = 0; i < features_; ++i)
          results[owners_[i]] += static_cast<T>(gains[owners_[i]] * (sums[i] * chain[i]));
      }
      results += inputs;
    }
  }
}

}  // namespace hingefit
