#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "backend/choice.hpp"
#include "hingefit/errors.hpp"
#include "model/model.hpp"
#include "model/network_state.hpp"
#include "nn/initialization.hpp"

namespace hingefit {
namespace {

using State = Network::State;
using Floats = std::span<const float>;

std::shared_ptr<State> make_state(const NetworkSpec& spec, std::optional<Model> origin,
                                  const Compute& compute) {
  check_size(spec.architecture, 1);
  // The parameters, their gradients and an optimiser's moments.
  check_memory(spec.architecture, 1, 4 * sizeof(float));
  if (spec.planned_rows < 0)
    throw OptionError(fmt::format("batch_size is {}; it cannot be negative", spec.planned_rows));
  const Backend& backend = choose_backend(compute);
  return std::make_shared<State>(
      State{spec, std::move(origin), backend.make_network(spec, compute), &backend == &cuda_backend()});
}

// Enough of the rows to tell another batch from this one. The result is right even if it is fooled.
std::uint64_t digest_of(Floats x, std::int64_t rows) {
  constexpr std::int64_t most_rows = 16;
  const std::int64_t count = std::min(rows, most_rows);
  std::uint64_t digest = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const Floats row =
        x.subspan((rows - 1) * i / std::max<std::int64_t>(count - 1, 1) * (x.size() / rows), x.size() / rows);
    digest = XXH3_64bits_withSeed(row.data(), row.size_bytes(), digest);
  }
  return digest;
}

// One call's rows, and the checks of its other arguments against them.
class Call {
 public:
  Call(State& state, Floats x) : state_(&state), x_(x.data()), rows_(std::ssize(x) / inputs()) {
    if (rows_ * inputs() != std::ssize(x))
      throw InputError(
          fmt::format("x has {} values, which are not whole rows of {} inputs", x.size(), inputs()));
    digest_ = digest_of(x, rows_);
  }

  Call(State& state, const float* x, std::int64_t rows, CudaStream stream)
      : state_(&state), x_(x), rows_(rows), stream_(state.on(stream)) {
    if (rows < 0) throw InputError(fmt::format("there are {} rows", rows));
    sized("x", x, inputs());
  }

  [[nodiscard]] int inputs() const { return state_->spec.architecture.inputs(); }
  [[nodiscard]] int outputs() const { return state_->spec.architecture.outputs(); }

  template <class T>
  T* sized(const char* name, std::span<T> values, int width) const {
    if (std::ssize(values) == rows_ * width) return values.data();
    throw InputError(fmt::format("{} has {} values, and x has {} rows, which need {} each", name,
                                 values.size(), rows_, width));
  }
  template <class T>
  T* sized(const char* name, T* values, int /*width*/) const {
    if (values == nullptr && rows_ > 0) throw InputError(fmt::format("{} is null", name));
    return values;
  }

  template <class T>
  T* if_given(const char* name, std::span<T> values, int width) const {
    return values.empty() ? nullptr : sized(name, values, width);
  }
  template <class T>
  T* if_given(const char* /*name*/, T* values, int /*width*/) const {
    return values;
  }

  void forward(auto y) const {
    float* outputs = sized("y", y, this->outputs());
    state_->last_forward.reset();
    state_->network->reload_parameters();
    if (rows_ > 0) state_->network->forward(x_, rows_, outputs, stream_);
    state_->last_forward = {rows_, digest_};
  }

  void backward(auto dy, auto dx) const {
    differentiate("backward", {.output_grads = sized("dy", dy, outputs()),
                               .input_grads = if_given("dx", dx, inputs()),
                               .adds_gradients = true});
  }

  void vjp(auto dy, auto dx) const {
    differentiate("vjp",
                  {.output_grads = sized("dy", dy, outputs()), .input_grads = sized("dx", dx, inputs())});
  }

  void jvp(auto v, auto jv) const {
    differentiate("jvp",
                  {.input_tangents = sized("v", v, inputs()), .output_tangents = sized("jv", jv, outputs())});
  }

  void double_backward(const auto& terms) const {
    differentiate("double_backward", {.output_grads = if_given("dy", terms.dy, outputs()),
                                      .input_tangents = sized("v", terms.v, inputs()),
                                      .output_tangent_grads = sized("w", terms.w, outputs()),
                                      .output_tangents = if_given("dw", terms.dw, outputs()),
                                      .input_grads = if_given("dx", terms.dx, inputs()),
                                      .adds_gradients = true});
  }

 private:
  void differentiate(const char* name, const Derivatives& wanted) const {
    const std::optional<State::Forward>& last = state_->last_forward;
    if (!last)
      throw InputError(
          fmt::format("{} needs a forward() of the same x first, and again after each step", name));
    if (last->rows != rows_)
      throw InputError(
          fmt::format("{} was given {} rows, and the last forward() had {}", name, rows_, last->rows));
    if (last->digest && digest_ && last->digest != digest_)
      throw InputError(fmt::format("{} was given another x than the last forward() had", name));
    if (wanted.adds_gradients && state_->network->gradients().data() == nullptr)
      throw InputError(fmt::format("{} needs gradients to add to, and the borrowed ones are null", name));
    if (rows_ > 0) state_->network->differentiate(x_, rows_, wanted, stream_);
  }

  State* state_;
  const float* x_;
  std::int64_t rows_;
  OnStream stream_;
  std::optional<std::uint64_t> digest_;
};

NetworkSpec spec_of(const NetworkOptions& options) {
  check_choice(options.activation, "activation");
  check_choice(options.output_activation, "output_activation");
  return {Architecture::of(options.inputs, options.encodings, options.hidden, options.outputs,
                           options.activation),
          options.output_activation, options.batch_size};
}

Encoding unscaled_columns(const NetworkSpec& spec) {
  const Architecture& architecture = spec.architecture;
  Schema schema{.width = architecture.inputs() + architecture.outputs(), .output_activation = spec.output};
  if (schema.width > max_columns)
    throw OptionError(
        fmt::format("a Model has at most {} inputs and outputs in all, not {}", max_columns, schema.width));
  for (int i = 0; i < architecture.inputs(); ++i)
    schema.inputs.push_back({.name = fmt::format("x{}", i + 1), .position = i});
  for (int i = 0; i < architecture.outputs(); ++i)
    schema.targets.push_back({.name = fmt::format("y{}", i + 1), .position = architecture.inputs() + i});
  return Encoding(std::move(schema));
}

}  // namespace

OnStream Network::State::on(CudaStream stream) const {
  if (!is_on_gpu) refuse_device_pointers();
  return stream;
}

void Network::State::require_own_arrays() const {
  if (borrowed != nullptr)
    throw OptionError("the network has borrowed its parameters, so they are for the caller to use");
}

void Network::borrow(float* parameters, float* gradients) {
  if (parameters == nullptr) throw InputError("the parameters are null");
  if (parameters != std::exchange(state_->borrowed, parameters)) state_->last_forward.reset();
  state_->network->borrow(parameters, gradients);
}

Network::Network(const NetworkOptions& options) : state_(make_state(spec_of(options), {}, options.compute)) {
  std::vector<double> drawn(parameters().size());
  draw_parameters(state_->spec.architecture, options.seed, drawn);
  std::ranges::transform(drawn, parameters().begin(), [](double value) { return static_cast<float>(value); });
}

Network::Network(const Model& model, int member, const Compute& compute, std::int64_t batch_size) {
  check_member(member, model.members());
  state_ = make_state({model.data().architecture, model.output_activation(), batch_size}, model, compute);
  std::ranges::copy(model.data().member(member), parameters().begin());
}

Network::Network(Network&&) noexcept = default;
Network& Network::operator=(Network&&) noexcept = default;
Network::~Network() = default;

int Network::inputs() const { return state_->spec.architecture.inputs(); }
int Network::outputs() const { return state_->spec.architecture.outputs(); }
std::vector<ParameterTensor> Network::tensors() const { return state_->spec.architecture.tensors(); }
EngineInfo Network::engine() const { return state_->network->info(); }

std::span<float> Network::parameters() { return state_->parameters(); }
Floats Network::parameters() const { return state_->parameters(); }
std::span<float> Network::gradients() { return state_->gradients(); }
Floats Network::gradients() const { return state_->gradients(); }

void Network::zero_gradients() {
  state_->require_own_arrays();
  state_->network->zero_gradients({});
}
void Network::forward(Floats x, std::span<float> y) { Call(*state_, x).forward(y); }
void Network::backward(Floats x, Floats dy, std::span<float> dx) { Call(*state_, x).backward(dy, dx); }
void Network::vjp(Floats x, Floats dy, std::span<float> dx) { Call(*state_, x).vjp(dy, dx); }
void Network::jvp(Floats x, Floats v, std::span<float> jv) { Call(*state_, x).jvp(v, jv); }
void Network::double_backward(Floats x, const SecondOrder& terms) { Call(*state_, x).double_backward(terms); }

void Network::zero_gradients(CudaStream stream) {
  state_->require_own_arrays();
  state_->network->zero_gradients(state_->on(stream));
}
void Network::forward(const float* x, std::int64_t rows, float* y, CudaStream stream) {
  Call(*state_, x, rows, stream).forward(y);
}
void Network::backward(const float* x, std::int64_t rows, const float* dy, float* dx, CudaStream stream) {
  Call(*state_, x, rows, stream).backward(dy, dx);
}
void Network::vjp(const float* x, std::int64_t rows, const float* dy, float* dx, CudaStream stream) {
  Call(*state_, x, rows, stream).vjp(dy, dx);
}
void Network::jvp(const float* x, std::int64_t rows, const float* v, float* jv, CudaStream stream) {
  Call(*state_, x, rows, stream).jvp(v, jv);
}
void Network::double_backward(const float* x, std::int64_t rows, const DeviceSecondOrder& terms,
                              CudaStream stream) {
  Call(*state_, x, rows, stream).double_backward(terms);
}

Model Network::model() const {
  const Floats values = parameters();
  return trained_model(state_->origin ? state_->origin->data().encoding : unscaled_columns(state_->spec),
                       state_->spec.architecture, {values.begin(), values.end()});
}

}  // namespace hingefit
