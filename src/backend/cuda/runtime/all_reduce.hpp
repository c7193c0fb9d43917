#pragma once

#include <cstdint>

#include "backend/cuda/runtime/context.hpp"
#include "hingefit/communicator.hpp"

struct ncclComm;

namespace hingefit::cuda {

/// Sums and copies between the ranks' GPUs, by NCCL. Every rank must create it at once, and graphs that
/// recorded it must be destroyed before it.
class AllReduce {
 public:
  AllReduce(const Context& context, Communicator& ranks);

  /// In place. The first call must not be captured.
  void enqueue(float* values, std::int64_t count) const;
  /// Of `rows` rows of `row_bytes` each, gives every GPU each rank's own_part().
  void enqueue_exchange(void* first_row, std::int64_t rows, std::int64_t row_bytes) const;

 private:
  static void destroy(ncclComm* handle);

  const Context* context_;
  int ranks_;
  Owned<ncclComm*, destroy> handle_;
};

}  // namespace hingefit::cuda
