#pragma once

#include <optional>

#include "backend/network.hpp"
#include "hingefit/network.hpp"

namespace hingefit {

struct Network::State {
  /// What the last forward pass was given.
  struct Forward {
    std::int64_t rows;
    std::optional<std::uint64_t> digest;  ///< Of some of the rows, if the host had them.
  };

  NetworkSpec spec;
  std::optional<Model> origin;
  std::unique_ptr<DifferentiableNetwork> network;
  bool is_on_gpu;
  std::optional<Forward> last_forward{};  ///< Unset once an optimiser has stepped.
  float* borrowed = nullptr;              ///< The caller's parameters.

  [[nodiscard]] std::span<float> parameters() const {
    require_own_arrays();
    network->wait();
    return network->parameters();
  }
  [[nodiscard]] std::span<float> gradients() const {
    require_own_arrays();
    network->wait();
    return network->gradients();
  }
  /// Throws OptionError if they are borrowed.
  void require_own_arrays() const;
  /// Throws OptionError unless the network is on a GPU.
  [[nodiscard]] OnStream on(CudaStream stream) const;
};

}  // namespace hingefit
