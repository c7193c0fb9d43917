#include <algorithm>
#include <mutex>

#include "bindings.hpp"

namespace hingefit::python {
namespace {

using Tensor = nb::ndarray<float, nb::c_contig>;
using Optional = std::optional<Tensor>;

// A Network for a caller who holds the parameters, and may go back through several batches in any order.
class BoundNetwork {
 public:
  explicit BoundNetwork(const nb::dict& given) : BoundNetwork(network_options(given)) {}

  [[nodiscard]] nb::list tensors() const {
    nb::list list;
    for (const ParameterTensor& tensor : network_.tensors())
      list.append(nb::make_tuple(tensor.name, tensor.shape, tensor.offset));
    return list;
  }

  // These two are for a network that has run no pass.
  nb::object parameters() {
    return to_array(std::vector(network_.parameters().begin(), network_.parameters().end()), {size_});
  }
  BoundModel model(const Tensor& parameters) {
    std::ranges::copy(sized(parameters, size_), network_.parameters().begin());
    return {network_.model()};
  }

  // Returns a number for this pass, which spares a later call from repeating it.
  std::uint64_t forward(const Tensor& parameters, const Tensor& x, const Tensor& y, std::uintptr_t stream) {
    const Call call(*this, parameters, {}, x, stream);
    call.forward(y);
    return passes_;
  }

  void backward(std::uint64_t pass, const Tensor& parameters, const Tensor& x, const Tensor& y,
                const Tensor& dy, const Optional& dx, const Optional& gradients, std::uintptr_t stream) {
    const Call call(*this, parameters, gradients, x, stream);
    if (pass != passes_) call.forward(y);
    const std::span by_y = call.like_y(dy);
    const std::span by_x = call.like_x(dx);
    if (is_on_gpu_) {
      gradients ? network_.backward(x.data(), call.rows, by_y.data(), by_x.data(), call.stream)
                : network_.vjp(x.data(), call.rows, by_y.data(), by_x.data(), call.stream);
    } else {
      gradients ? network_.backward(call.like_x(x), by_y, by_x) : network_.vjp(call.like_x(x), by_y, by_x);
    }
  }

  void double_backward(std::uint64_t pass, const Tensor& parameters, const Tensor& x, const Tensor& v,
                       const Tensor& w, const Optional& dx, const Tensor& dw, const Tensor& gradients,
                       std::uintptr_t stream) {
    const Call call(*this, parameters, gradients, x, stream);
    if (pass != passes_) call.forward(dw);
    const SecondOrder terms{
        .v = call.like_x(v), .w = call.like_y(w), .dx = call.like_x(dx), .dw = call.like_y(dw)};
    if (!is_on_gpu_) return network_.double_backward(call.like_x(x), terms);
    network_.double_backward(
        x.data(), call.rows,
        {.v = terms.v.data(), .w = terms.w.data(), .dx = terms.dx.data(), .dw = terms.dw.data()},
        call.stream);
  }

 private:
  explicit BoundNetwork(const NetworkOptions& options)
      : network_(options),
        size_(network_.parameters().size()),
        device_(options.compute.device),
        is_on_gpu_(device_.kind == Device::Kind::cuda) {}

  [[nodiscard]] std::span<float> sized(const Optional& tensor, std::size_t count) const {
    if (!tensor) return {};
    const bool is_here =
        is_on_gpu_ ? tensor->device_type() == nb::device::cuda::value && tensor->device_id() == device_.index
                   : tensor->device_type() == nb::device::cpu::value;
    if (!is_here) throw DeviceError("a tensor is on another device than the network's parameters");
    if (tensor->size() != count) throw InputError("a tensor has the wrong size for this network");
    return {tensor->data(), count};
  }

  // Holds the network, and not the GIL.
  struct Call {
    BoundNetwork& self;
    const Tensor& x;
    nb::gil_scoped_release released{};
    std::scoped_lock<std::mutex> lock{self.mutex_};
    std::int64_t rows = static_cast<std::int64_t>(x.size()) / self.network_.inputs();
    CudaStream stream;

    Call(BoundNetwork& network, const Tensor& parameters, const Optional& gradients, const Tensor& inputs,
         std::uintptr_t handle)
        // NOLINTNEXTLINE(performance-no-int-to-ptr): PyTorch gives a stream as a number
        : self(network), x(inputs), stream(reinterpret_cast<CudaStream>(handle)) {
      self.network_.borrow(self.sized(parameters, self.size_).data(),
                           self.sized(gradients, self.size_).data());
    }

    [[nodiscard]] std::span<float> like_x(const Optional& tensor) const {
      return self.sized(tensor, rows * self.network_.inputs());
    }
    [[nodiscard]] std::span<float> like_y(const Tensor& tensor) const {
      return self.sized(tensor, rows * self.network_.outputs());
    }

    void forward(const Tensor& y) const {
      ++self.passes_;
      self.is_on_gpu_ ? self.network_.forward(like_x(x).data(), rows, like_y(y).data(), stream)
                      : self.network_.forward(like_x(x), like_y(y));
    }
  };

  Network network_;
  std::size_t size_;
  Device device_;
  bool is_on_gpu_;
  std::mutex mutex_;
  std::uint64_t passes_ = 1;
};

}  // namespace

void bind_network(nb::module_& module) {
  const auto tensor = nb::arg().noconvert();
  const auto optional = nb::arg().noconvert().none();
  const nb::arg number;
  nb::class_<BoundNetwork>(module, "Network")
      .def(nb::init<const nb::dict&>())
      .def("tensors", &BoundNetwork::tensors)
      .def("parameters", &BoundNetwork::parameters)
      .def("model", &BoundNetwork::model)
      .def("forward", &BoundNetwork::forward, tensor, tensor, tensor, number)
      .def("backward", &BoundNetwork::backward, number, tensor, tensor, tensor, tensor, optional, optional,
           number)
      .def("double_backward", &BoundNetwork::double_backward, number, tensor, tensor, tensor, tensor,
           optional, tensor, tensor, number);
}

}  // namespace hingefit::python
