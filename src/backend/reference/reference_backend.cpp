#include <algorithm>

#include "backend/backend.hpp"
#include "backend/host_network.hpp"
#include "backend/reference/reference_engine.hpp"

namespace hingefit::reference {
namespace {

void round_into(std::span<const double> values, float* floats) {
  if (floats != nullptr)
    std::ranges::transform(values, floats, [](double value) { return static_cast<float>(value); });
}

void fill_from(const float* floats, std::span<double> values) {
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = floats != nullptr ? floats[i] : 0;
}

class ReferenceInference final : public Inference {
 public:
  explicit ReferenceInference(const Networks& networks)
      : pass_(networks.architecture),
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
        for (const double value : pass_.forward(parameters, inputs)) *next++ = static_cast<float>(value);
      }
    }
  }

 private:
  RowPass pass_;
  std::vector<double> parameters_;
  std::size_t members_;
};

class ReferenceNetwork final : public HostNetwork {
 public:
  explicit ReferenceNetwork(const NetworkSpec& spec)
      : HostNetwork(spec), pass_(spec.architecture, spec.output), width_(spec.architecture.inputs()) {}

  [[nodiscard]] EngineInfo info() const override { return reference_info(); }
  void reload_parameters() override { loaded_.clear(); }

  void forward(const float* inputs, std::int64_t rows, float* outputs, OnStream /*stream*/) override {
    if (loaded_.empty()) loaded_.assign(parameters().begin(), parameters().end());
    for (std::int64_t row = 0; row < rows; ++row)
      round_into(forward_row(inputs, row), outputs + (row * spec().architecture.outputs()));
  }

  void differentiate(const float* inputs, std::int64_t rows, const Derivatives& wanted,
                     OnStream /*stream*/) override {
    std::vector<double> gradient;
    if (wanted.adds_gradients) gradient.assign(gradients().begin(), gradients().end());
    for (std::int64_t row = 0; row < rows; ++row) {
      const Derivatives own = wanted.from(row, spec().architecture);
      forward_row(inputs, row);
      if (own.input_tangents != nullptr)
        round_into(pass_.forward_tangents(loaded_, {own.input_tangents, width_}), own.output_tangents);
      fill_from(own.output_grads, pass_.output_grads());
      fill_from(own.output_tangent_grads, pass_.output_tangent_grads());
      round_into(pass_.backward(loaded_, gradient), own.input_grads);
    }
    round_into(gradient, gradients().data());
  }

 private:
  std::span<const double> forward_row(const float* inputs, std::int64_t row) {
    return pass_.forward(loaded_, {inputs + (row * width_), width_});
  }

  RowPass pass_;
  std::size_t width_;
  std::vector<double> loaded_;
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
  [[nodiscard]] std::unique_ptr<DifferentiableNetwork> make_network(
      const NetworkSpec& spec, const Compute& /*compute*/) const override {
    return std::make_unique<ReferenceNetwork>(spec);
  }
};

}  // namespace
}  // namespace hingefit::reference

const hingefit::Backend& hingefit::reference_backend() {
  static const reference::ReferenceBackend backend;
  return backend;
}
