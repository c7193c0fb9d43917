#pragma once

#include "backend/cuda/encoder/device_encoder.hpp"
#include "backend/cuda/layered/second_order.hpp"
#include "backend/cuda/pass.hpp"
#include "backend/network.hpp"
#include "kernels/cuda/network.hpp"

namespace hingefit::cuda {

/// A DifferentiableNetwork made of the passes that train. Backward is a training's gradient under a loss
/// whose targets are the caller's gradients, so it runs forward again, and keeps nothing between calls.
class DeviceNetwork final : public DifferentiableNetwork {
 public:
  /// Directs one call's work. With no stream it waits before and after, so that the host may use its memory.
  class Call {
   public:
    Call(DeviceNetwork& network, OnStream stream);
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() { context_->use_stream(std::nullopt); }

    void finish() const;

   private:
    Context* context_;
    CurrentGpu current_;
    bool waits_;
  };

  /// The GPU must be current.
  DeviceNetwork(const NetworkSpec& spec, const Compute& compute);

  [[nodiscard]] EngineInfo info() const override;
  [[nodiscard]] std::span<float> parameters() override { return {parameters_, size_}; }
  [[nodiscard]] std::span<float> gradients() override { return {gradients_, size_}; }
  void borrow(float* parameters, float* gradients) override;
  void wait() override;
  void reload_parameters() override { is_loaded_ = false; }
  void forward(const float* inputs, std::int64_t rows, float* outputs, OnStream stream) override;
  void differentiate(const float* inputs, std::int64_t rows, const Derivatives& wanted,
                     OnStream stream) override;
  void zero_gradients(OnStream stream) override;
  [[nodiscard]] std::unique_ptr<Stepper> make_stepper(const StepperSpec& spec) override;

  [[nodiscard]] Context& context() { return context_; }
  /// The layers', and the encoder's, which follow them in the same table.
  [[nodiscard]] TensorMaps tensors() const { return {tensors_.data(), layer_tensors(), largest_tensor_}; }
  [[nodiscard]] TensorMaps encoder_tensors() const;

 private:
  struct Backward {
    std::unique_ptr<GeneralPass> pass;
    int piece_rows;
    GradientSums sums;
  };
  /// Where a host's rows lie on the GPU, a piece at a time.
  class Staging;

  [[nodiscard]] int layer_tensors() const { return 2 * static_cast<int>(networks_.layout().exact.size()); }
  [[nodiscard]] bool reaches_features(const Derivatives& wanted) const {
    return wanted.input_grads != nullptr ||
           (wanted.adds_gradients && spec_.architecture.encoder.parameter_count() > 0);
  }
  [[nodiscard]] Problem problem(bool wants_input_grads) const;
  [[nodiscard]] Backward make_backward(const Problem& problem, const Plan& plan);
  void warm_up();

  // Each takes one piece of rows, on the GPU.
  [[nodiscard]] Matrices enqueue_inputs(const float* inputs, int rows) const;
  void enqueue_forward(const float* inputs, int rows, float* outputs);
  void enqueue_first_order(const float* inputs, int rows, const Derivatives& wanted);
  void enqueue_second_order(const float* inputs, int rows, const Derivatives& wanted);
  /// The caller's side of an encoder's rows.
  [[nodiscard]] EncoderRows encoder_rows(const float* inputs, const float* tangents, int rows) const;
  void enqueue_encoder_grads(const EncoderRows& rows, const Derivatives& wanted) const;
  void enqueue_add(const GradientSums& sums, const GradScale* scale);

  NetworkSpec spec_;
  Compute compute_;
  Context context_;
  Job job_;
  Plan plan_;
  DeviceNetworks networks_;
  std::size_t size_;
  DeviceBuffer<float> own_parameters_;
  DeviceBuffer<float> own_gradients_;
  float* parameters_ = own_parameters_.get();
  float* gradients_ = own_gradients_.get();
  std::optional<DeviceEncoder> encoder_;
  DeviceTable<TensorMap> tensors_;
  int largest_tensor_ = 0;
  bool is_loaded_ = false;
  bool has_borrowed_ = false;  ///< If so, any stream may have work for it, and a graph may at any time.

  std::unique_ptr<GeneralPass> forward_;
  int forward_rows_ = 0;
  Backward backward_;
  std::optional<Backward> backward_to_inputs_;  ///< Unless backward_ serves.
  layered::SecondOrderPass second_order_;
  GradientSums second_order_sums_;
  Blas blas_;
  layered::MatrixBuffer inputs_;
  layered::MatrixBuffer input_grads_;
  // For fp16.
  DeviceBuffer<float> scaled_grads_;
  DeviceBuffer<float> scale_scratch_;
  DeviceBuffer<GradScale> scale_;
  std::vector<DeviceBuffer<float>> staged_;
};

}  // namespace hingefit::cuda
