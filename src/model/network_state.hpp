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

  [[nodiscard]] std::span<float> parameters() const {
    network->wait();
    return network->parameters();
  }
  [[nodiscard]] std::span<float> gradients() const {
    network->wait();
    return network->gradients();
  }
  /// Throws OptionError unless the network is on a GPU.
  [[nodiscard]] OnStream on(CudaStream stream) const;
};

}  // namespace hingefit
