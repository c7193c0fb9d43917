#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend/cuda/runtime/context.hpp"
#include "kernels/cuda/step.hpp"
#include "nn/architecture.hpp"

namespace hingefit::cuda {

/// A member's parameters on the GPU: the network with every width rounded up to a multiple of `padding`.
/// The added weights and biases are zero and stay zero, so added units need no mask: whatever their
/// activation, nothing reads it and no gradient reaches them.
struct ParameterLayout {
  ParameterLayout(const Architecture& architecture, int padding);

  [[nodiscard]] std::int64_t size() const { return padded.back().end(); }

  std::vector<Layer> exact;
  std::vector<Layer> padded;
};

/// A float for each parameter of each member, in a ParameterLayout.
class ParameterArray {
 public:
  ParameterArray(Context& context, const ParameterLayout& layout, int members);

  // The host's side is unpadded. Both wait.
  template <class T>
  void upload(std::span<const T> values);
  [[nodiscard]] std::vector<double> download() const { return download(data()); }
  /// Of any array with this layout.
  [[nodiscard]] std::vector<double> download(const float* source) const;

  [[nodiscard]] float* data() const { return values_.get(); }
  [[nodiscard]] std::int64_t size() const { return members_ * layout_->size(); }

 private:
  template <class Visit>
  void for_each_row(Visit visit) const;

  const Context* context_;
  const ParameterLayout* layout_;
  int members_;
  DeviceBuffer<float> values_;
};

/// The fp32 master parameters of a group of networks, and their copy in the working precision.
class DeviceNetworks {
 public:
  DeviceNetworks(Context& context, const Architecture& architecture, int members, Precision precision,
                 int padding);
  DeviceNetworks(const DeviceNetworks&) = delete;
  DeviceNetworks& operator=(const DeviceNetworks&) = delete;
  ~DeviceNetworks() = default;

  template <class T>
  void upload(std::span<const T> parameters) {
    master_.upload(parameters);
    refresh_working_copy();
  }

  [[nodiscard]] const ParameterLayout& layout() const { return layout_; }
  [[nodiscard]] Activation activation() const { return activation_; }
  [[nodiscard]] int members() const { return members_; }
  [[nodiscard]] Precision precision() const { return precision_; }
  [[nodiscard]] const ParameterArray& master() const { return master_; }
  [[nodiscard]] void* working() const;
  /// With no moments.
  [[nodiscard]] OptimizerState parameters() const {
    return {.parameters = master_.data(), .working = working(), .member_stride = layout_.size()};
  }

  /// Each member's [outputs][inputs] weights in the working precision and in fp32, and its fp32 biases.
  [[nodiscard]] Matrices weights(std::size_t layer) const;
  [[nodiscard]] Matrices master_weights(std::size_t layer) const;
  [[nodiscard]] Matrices biases(std::size_t layer) const;
  /// The first member's, in the working precision.
  [[nodiscard]] const void* working_biases(std::size_t layer) const;

 private:
  void refresh_working_copy();

  const Context* context_;
  ParameterLayout layout_;
  Activation activation_;
  int members_;
  Precision precision_;
  ParameterArray master_;
  DeviceBuffer<std::uint16_t> rounded_;
};

}  // namespace hingefit::cuda
