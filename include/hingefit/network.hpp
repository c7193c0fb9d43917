#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "hingefit/api.hpp"
#include "hingefit/model.hpp"

namespace hingefit {

struct NetworkOptions {
  int inputs = 0;
  std::vector<int> hidden{};
  int outputs = 0;
  Activation activation = Activation::relu;
  OutputActivation output_activation = OutputActivation::none;
  std::uint64_t seed = 0;  ///< For the initial weights.
  Compute compute{.device = Device::cpu()};
  /// The usual batch, which a GPU plans and sets memory aside for. Any other works too. 0 lets it choose.
  std::int64_t batch_size = 0;
  /// The first layer takes their features in turn, and then the inputs that none of them takes.
  std::vector<InputEncoding> encodings{};
};

/// The arguments of Network::double_backward(), for the function
///
///     sum of  dy . y(x)  +  w . J(x) v        over the rows, where J is the Jacobian of y.
///
/// Backward through backward has w as the first pass's dy, and v as the gradient that arrives for its dx.
/// Backward through jvp() has its v, and w as the gradient that arrives for its result.
template <class In, class Out>
struct BasicSecondOrder {
  In v{};    ///< Shaped as x.
  In w{};    ///< Shaped as y.
  In dy{};   ///< May be empty.
  Out dx{};  ///< Gets the gradient by x. May be empty.
  Out dw{};  ///< Gets the gradient by w, which is J v. May be empty.
};
using SecondOrder = BasicSecondOrder<std::span<const float>, std::span<float>>;
using DeviceSecondOrder = BasicSecondOrder<const float*, float*>;

/// A fully connected network for a caller who brings the loss and the loop. It scales nothing.
///
/// Rows are packed, one after another. Every call that follows forward() must be given the same x, and uses
/// the layers that forward() saw; otherwise, or if a size is wrong, it throws InputError. The same calls
/// on the same device and threads give the same bits. One thread at a time may use it.
class HINGEFIT_API Network {
 public:
  /// Throws OptionError or DeviceError.
  explicit Network(const NetworkOptions& options);
  /// One member of a model. Its x and y are those of Model::encode().
  explicit Network(const Model& model, int member = 0, const Compute& compute = {.device = Device::cpu()},
                   std::int64_t batch_size = 0);
  Network(Network&&) noexcept;
  Network& operator=(Network&&) noexcept;
  ~Network();

  [[nodiscard]] int inputs() const;
  [[nodiscard]] int outputs() const;
  [[nodiscard]] EngineInfo engine() const;
  /// Where each lies in parameters() and gradients().
  [[nodiscard]] std::vector<ParameterTensor> tensors() const;

  /// Each layer's weights as [output][input], then its biases; then each encoding's. They stay where they
  /// are, and may be changed. On a GPU they are managed memory, which kernels can use too: these calls wait
  /// for it, and the host must call again after queueing more work.
  [[nodiscard]] std::span<float> parameters();
  [[nodiscard]] std::span<const float> parameters() const;
  [[nodiscard]] std::span<float> gradients();
  [[nodiscard]] std::span<const float> gradients() const;
  void zero_gradients();
  /// Uses the caller's arrays in place of its own, as they are; on a GPU they are device memory. `gradients`
  /// may be null while nothing adds to them, and may change between two passes. The calls above, model() and
  /// optimisers then throw OptionError.
  void borrow(float* parameters, float* gradients);

  void forward(std::span<const float> x, std::span<float> y);
  /// Adds to gradients(), and writes the gradient by x unless `dx` is empty.
  void backward(std::span<const float> x, std::span<const float> dy, std::span<float> dx = {});
  /// The vector-Jacobian product: backward()'s dx alone.
  void vjp(std::span<const float> x, std::span<const float> dy, std::span<float> dx);
  /// The Jacobian-vector product: how y changes as x moves along `v`.
  void jvp(std::span<const float> x, std::span<const float> v, std::span<float> jv);
  /// Adds to gradients().
  void double_backward(std::span<const float> x, const SecondOrder& terms);

  // The same for device pointers, which need the device cuda. Each call only queues work on `stream`, without
  // allocating or waiting, so it may be captured in a graph. Calls on different streams must be ordered.
  void zero_gradients(CudaStream stream);
  void forward(const float* x, std::int64_t rows, float* y, CudaStream stream);
  void backward(const float* x, std::int64_t rows, const float* dy, float* dx, CudaStream stream);
  void vjp(const float* x, std::int64_t rows, const float* dy, float* dx, CudaStream stream);
  void jvp(const float* x, std::int64_t rows, const float* v, float* jv, CudaStream stream);
  void double_backward(const float* x, std::int64_t rows, const DeviceSecondOrder& terms, CudaStream stream);

  /// A copy of the weights. It has the columns and scaling of the model that the network came from, and
  /// otherwise predicts just what forward() gives. Throws DivergenceError unless they are finite.
  [[nodiscard]] Model model() const;

  // For the library's own use.
  struct State;
  [[nodiscard]] const std::shared_ptr<State>& state() const { return state_; }

 private:
  std::shared_ptr<State> state_;
};

}  // namespace hingefit
