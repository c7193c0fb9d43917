#include "backend/reference/row_encoder.hpp"

#include "kernels/math/encodings.hpp"

namespace hingefit::reference {

using math::EncoderPass;

struct RowEncoder::Store {
  using Number = double;
  RowEncoder& row;
  std::span<const double> parameters;
  std::span<double> results{};  ///< The features, their tangents, or the parameters' gradient.
  std::span<const double> grads{};
  std::span<const double> tangent_grads{};
  const EncoderPart* part = nullptr;

  [[nodiscard]] double input(int i) const { return row.inputs_[i]; }
  [[nodiscard]] double input_tangent(int i) const { return row.tangents_[i]; }
  [[nodiscard]] double feature_grad(int k) const { return grads[k]; }
  [[nodiscard]] double feature_tangent_grad(int k) const { return tangent_grads[k]; }
  [[nodiscard]] float constant(int i) const { return row.encoder_.constants()[part->first_constant + i]; }
  [[nodiscard]] double parameter(std::int64_t i) const { return parameters[part->offset + i]; }
  [[nodiscard]] double entry(std::uint32_t first, int k) const { return parameter(first + k); }
  void set_feature(int k, double value) const { results[k] = value; }
  void set_feature_tangent(int k, double value) const { results[k] = value; }
  void add_input_grad(int i, double grad) const { row.input_grads_[i] += grad; }
  void add_grad(std::int64_t i, double grad) const { results[part->offset + i] += grad; }
  void add_entry_grads(std::uint32_t first, int k, auto... terms) const {
    (add_grad(first + k++, terms), ...);
  }

  template <EncoderPass Pass>
  void run(bool has_tangents) {
    for (const EncoderPart& each : row.encoder_.parts()) {
      part = &each;
      has_tangents ? math::pass_through<Pass, true>(each, *this)
                   : math::pass_through<Pass, false>(each, *this);
    }
  }
};

void RowEncoder::forward(std::span<const double> parameters, std::span<const float> inputs,
                         std::span<double> features) {
  inputs_.assign(inputs.begin(), inputs.end());
  Store{*this, parameters, features}.run<EncoderPass::features>(false);
}

void RowEncoder::forward_tangents(std::span<const double> parameters, std::span<const float> tangents,
                                  std::span<double> feature_tangents) {
  tangents_.assign(tangents.begin(), tangents.end());
  Store{*this, parameters, feature_tangents}.run<EncoderPass::features>(true);
}

std::span<const double> RowEncoder::backward(std::span<const double> parameters,
                                             std::span<const double> grads,
                                             std::span<const double> tangent_grads,
                                             std::span<double> gradient) {
  input_grads_.assign(inputs_.size(), 0.0);
  Store store{*this, parameters, gradient, grads, tangent_grads};
  if (!gradient.empty()) store.run<EncoderPass::parameter_grads>(!tangent_grads.empty());
  store.run<EncoderPass::input_grads>(!tangent_grads.empty());
  return input_grads_;
}

}  // namespace hingefit::reference
