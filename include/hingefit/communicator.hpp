#pragma once

#include <cstddef>
#include <span>

namespace hingefit {

/// The processes of a data-parallel training. <hingefit/mpi.hpp> makes one from an MPI communicator.
/// Every rank makes the same calls in the same order, from the thread that called train().
class Communicator {
 public:
  virtual ~Communicator() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;
  /// Among the ranks on this machine. It chooses the GPU.
  [[nodiscard]] virtual int local_rank() const = 0;

  /// Replaces each value by its sum over the ranks, with the same bits on all of them.
  virtual void sum(std::span<float> values) = 0;
  /// Gives every rank the bytes of rank 0.
  virtual void broadcast(std::span<std::byte> bytes) = 0;
};

}  // namespace hingefit
