#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "backend/choice.hpp"
#include "hingefit/errors.hpp"
#include "model/finite_rows.hpp"
#include "model/model.hpp"
#include "support/thread_pool.hpp"

namespace hingefit {
namespace {

// Takes blocks of rows through the members in turn: once for each output going back, or once for each input
// going forward, whichever are fewer. Until the end, derivatives are between standardised inputs and the
// networks' units.
class JacobianWorker {
 public:
  JacobianWorker(const ModelData& model, std::int64_t block_rows, const Compute& compute)
      : model_(&model),
        encoding_(&model.encoding),
        network_(
            make_network({model.architecture, encoding_->schema().output_activation, block_rows}, compute)),
        inputs_(std::ssize(encoding_->schema().inputs)),
        features_(encoding_->features()),
        outputs_(encoding_->outputs()),
        owners_(features_) {
    for (int input = 0; input < inputs_; ++input) {
      const Encoding::Slots& slots = encoding_->slots(input);
      if (slots.value >= 0) owners_[slots.value] = input;
      std::fill_n(owners_.begin() + slots.extras, encoding_->schema().inputs[input].extra_features(), input);
    }
  }

  template <Real T>
  void run(const T* rows, std::int64_t count, T* results) {
    count_ = count;
    x_.resize(count * features_);
    encoding_->encode_rows(rows, static_cast<int>(count), x_.data(), features_);
    differentiate_features(rows);
    sums_.assign(count * outputs_ * inputs_, 0.0F);
    means_.assign(count * outputs_, 0.0F);
    y_.resize(count * outputs_);
    for (int member = 0; member < model_->members(); ++member) {
      if (std::exchange(loaded_member_, member) != member) {
        std::ranges::copy(model_->member(member), network_->parameters().begin());
        network_->reload_parameters();
      }
      network_->forward(x_.data(), count, y_.data(), {});
      if (classifies()) take_softmax();
      std::ranges::transform(means_, y_, means_.begin(), std::plus());
      inputs_ < outputs_ ? go_forward() : go_back();
    }
    write(results);
  }

 private:
  [[nodiscard]] bool classifies() const { return encoding_->output_code().classifies; }

  template <Real T>
  void differentiate_features(const T* rows) {
    chain_.assign(count_ * features_, 0.0F);
    for (int input = 0; input < inputs_; ++input) {
      const ColumnEncoding& column = encoding_->schema().inputs[input];
      const auto [value_slot, extras_slot] = encoding_->slots(input);
      if (value_slot < 0) continue;
      const bool is_simple = column.is_plain() && encoding_->missing().only_nan();
      const math::ColumnCode code = column.code();
      for (std::int64_t row = 0; row < count_; ++row) {
        const double value = rows[(row * inputs_) + input];
        float* chain = &chain_[row * features_];
        if (is_simple) {
          chain[value_slot] = value >= code.low && value <= code.high ? 1 : 0;
        } else if (!encoding_->missing().contains(value)) {
          encoding_->feature_derivatives(input, value, of_input_);
          for (int k = 0; k < std::ssize(of_input_); ++k)
            chain[k == 0 ? value_slot : extras_slot + k - 1] =
                static_cast<float>(of_input_[k] * column.scale);
        }
      }
    }
  }

  void take_softmax() {
    for (float* row = y_.data(); row != y_.data() + y_.size(); row += outputs_) {
      const auto softmax =
          math::Softmax<float>::of(static_cast<int>(outputs_), [&](int i) { return row[i]; });
      for (int i = 0; i < outputs_; ++i) row[i] = softmax.probability(row[i]);
    }
  }

  // The softmax's Jacobian is symmetric, so this serves both ways.
  void through_softmax(std::vector<float>& values) const {
    for (std::int64_t first = 0; first < std::ssize(values) && classifies(); first += outputs_) {
      const float mean = std::inner_product(&y_[first], &y_[first] + outputs_, &values[first], 0.0F);
      for (std::int64_t i = first; i < first + outputs_; ++i) values[i] = y_[i] * (values[i] - mean);
    }
  }

  void go_back() {
    at_features_.resize(count_ * features_);
    for (std::int64_t output = 0; output < outputs_; ++output) {
      at_outputs_.assign(count_ * outputs_, 0.0F);
      for (std::int64_t row = 0; row < count_; ++row) at_outputs_[(row * outputs_) + output] = 1;
      through_softmax(at_outputs_);
      network_->differentiate(x_.data(), count_,
                              {.output_grads = at_outputs_.data(), .input_grads = at_features_.data()}, {});
      for (std::int64_t row = 0; row < count_; ++row) {
        float* sums = &sums_[((row * outputs_) + output) * inputs_];
        const float* grads = &at_features_[row * features_];
        const float* chain = &chain_[row * features_];
        if (encoding_->is_plain()) {
          for (std::int64_t i = 0; i < inputs_; ++i) sums[i] += grads[i] * chain[i];
        } else {
          for (std::int64_t i = 0; i < features_; ++i) sums[owners_[i]] += grads[i] * chain[i];
        }
      }
    }
  }

  void go_forward() {
    at_features_.resize(count_ * features_);
    at_outputs_.resize(count_ * outputs_);
    for (std::int64_t input = 0; input < inputs_; ++input) {
      for (std::int64_t first = 0; first < count_ * features_; first += features_) {
        for (std::int64_t i = 0; i < features_; ++i)
          at_features_[first + i] = owners_[i] == input ? chain_[first + i] : 0;
      }
      network_->differentiate(x_.data(), count_,
                              {.input_tangents = at_features_.data(), .output_tangents = at_outputs_.data()},
                              {});
      through_softmax(at_outputs_);
      for (std::int64_t i = 0; i < count_ * outputs_; ++i) sums_[(i * inputs_) + input] += at_outputs_[i];
    }
  }

  template <Real T>
  void write(T* results) {
    gains_.clear();
    for (const ColumnEncoding& input : encoding_->schema().inputs)
      gains_.push_back(input.inverse_scale() / model_->members());
    const int quantiles = encoding_->output_code().quantiles;
    order_.resize(outputs_);
    std::iota(order_.begin(), order_.end(), 0);
    for (std::int64_t row = 0; row < count_; ++row) {
      for (auto first = order_.begin(); first != order_.end() && quantiles > 1; first += quantiles)
        std::ranges::sort(first, first + quantiles, {},
                          [&](int i) { return std::pair(means_[(row * outputs_) + i], i); });
      for (const int output : order_) {
        const double scale = classifies() ? 1 : encoding_->target_of(output).scale;
        const float* sums = &sums_[((row * outputs_) + output) * inputs_];
        for (std::int64_t i = 0; i < inputs_; ++i) results[i] = static_cast<T>(scale * sums[i] * gains_[i]);
        results += inputs_;
      }
    }
  }

  const ModelData* model_;
  const Encoding* encoding_;
  std::unique_ptr<DifferentiableNetwork> network_;
  int loaded_member_ = -1;
  std::int64_t inputs_;
  std::int64_t features_;
  std::int64_t outputs_;
  std::vector<int> owners_;  // The input that each feature comes from.

  // Of one block.
  std::int64_t count_ = 0;
  std::vector<float> x_;
  std::vector<float> y_;
  std::vector<float> means_;
  std::vector<float> chain_;  // [row][feature]: its derivative by its owner.
  std::vector<float> at_features_;
  std::vector<float> at_outputs_;
  std::vector<float> sums_;
  std::vector<double> of_input_;
  std::vector<double> gains_;
  std::vector<int> order_;
};

std::int64_t count_rows(const ModelData& model, std::size_t values) {
  const std::size_t inputs = model.encoding.schema().inputs.size();
  if (values % inputs != 0)
    throw InputError(fmt::format("the model takes {} values a row, but {} were passed", inputs, values));
  return static_cast<std::int64_t>(values / inputs);
}

template <Real T>
void differentiate(const ModelData& model, std::span<const T> rows, std::span<T> results, Compute compute) {
  const std::int64_t count = count_rows(model, rows.size());
  const std::int64_t inputs = std::ssize(model.encoding.schema().inputs);
  const std::int64_t outputs = model.encoding.outputs();
  if (std::ssize(results) != count * outputs * inputs) {
    throw InputError(fmt::format("{} rows have {} x {} derivatives each, but there is room for {}", count,
                                 outputs, inputs, results.size()));
  }
  const std::int64_t passes = 1 + std::min(inputs, outputs);
  compute = compute_for_prediction({model.architecture, model.parameters}, count * passes, compute);
  const bool is_on_gpu = &choose_backend(compute) == &cuda_backend();
  if (count == 0) return;

  // A block stays in a core's cache, yet repays loading a member.
  const std::int64_t block_rows =
      std::clamp<std::int64_t>((1 << 22) / (outputs * inputs + model.encoding.features()), 1,
                               std::min<std::int64_t>(count, is_on_gpu             ? 1 << 16
                                                             : model.members() > 1 ? 768
                                                                                   : 192));
  const std::int64_t blocks = divide_up(count, block_rows);
  constexpr std::int64_t multiplications_per_thread = 8'000'000;
  const std::int64_t worthwhile =
      std::min(blocks, count * passes * std::ssize(model.parameters) / multiplications_per_thread);
  ThreadPool pool(is_on_gpu ? 1
                            : static_cast<int>(std::clamp<std::int64_t>(worthwhile, 1,
                                                                        thread_allowance(compute.threads))));
  compute.threads = 1;
  std::vector<std::optional<JacobianWorker>> workers(pool.size());
  const auto tasks = static_cast<int>(std::min<std::int64_t>(blocks, 16L * pool.size()));
  pool.run(1, tasks, [&](std::int64_t /*phase*/, int task, int thread) {
    JacobianWorker& worker =
        workers[thread] ? *workers[thread] : workers[thread].emplace(model, block_rows, compute);
    for (std::int64_t block = blocks * task / tasks; block < blocks * (task + 1) / tasks; ++block) {
      const std::int64_t first = block * block_rows;
      const std::int64_t size = std::min(block_rows, count - first);
      check_finite(rows.subspan(first * inputs, size * inputs), inputs, first);
      worker.run(&rows[first * inputs], size, &results[first * outputs * inputs]);
    }
  });
}

}  // namespace

std::vector<double> Model::jacobian(std::span<const double> rows, const Compute& compute) const {
  std::vector<double> results(rows.size() * data_->encoding.outputs());
  differentiate<double>(*data_, rows, results, compute);
  return results;
}

void Model::jacobian(std::span<const float> rows, std::span<float> results, const Compute& compute) const {
  differentiate(*data_, rows, results, compute);
}

}  // namespace hingefit
