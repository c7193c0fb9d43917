#include "backend/cuda/runtime/all_reduce.hpp"

#include "backend/cuda/runtime/shared_library.hpp"
#include "support/ranks.hpp"

#if __has_include(<nccl.h>)

#include <nccl.h>

namespace hingefit::cuda {
namespace {

struct Library {
  SharedLibrary file{fmt::format("libnccl.so.{}", NCCL_MAJOR)};
  HINGEFIT_FUNCTION(make_id, ncclGetUniqueId);
  HINGEFIT_FUNCTION(join, ncclCommInitRank);
  HINGEFIT_FUNCTION(abort, ncclCommAbort);
  HINGEFIT_FUNCTION(all_reduce, ncclAllReduce);
  HINGEFIT_FUNCTION(broadcast, ncclBroadcast);
  HINGEFIT_FUNCTION(describe, ncclGetErrorString);
};

const Library& library() {
  static const Library loaded;
  return loaded;
}

void check(ncclResult_t status, std::string_view doing) {
  if (status == ncclSuccess) return;
  throw DeviceError(fmt::format("NCCL failed while {}: {}", doing, library().describe(status)));
}

}  // namespace

AllReduce::AllReduce(const Context& context, Communicator& ranks) : context_(&context), ranks_(ranks.size()) {
  ncclUniqueId id{};
  if (ranks.rank() == 0) check(library().make_id(&id), "starting");
  ranks.broadcast(std::as_writable_bytes(std::span(&id, 1)));
  ncclComm_t handle = nullptr;
  check(library().join(&handle, ranks.size(), id, ranks.rank()),
        "joining the ranks, which each need their own GPU");
  handle_.reset(handle);
}

// Unlike ncclCommDestroy, this does not wait for the other ranks, which may be why the training has ended.
void AllReduce::destroy(ncclComm* handle) { library().abort(handle); }

void AllReduce::enqueue(float* values, std::int64_t count) const {
  check(library().all_reduce(values, values, count, ncclFloat, ncclSum, handle_.get(), context_->stream()),
        "adding the ranks' gradients");
}

// ncclAllGather would need parts of one size.
void AllReduce::enqueue_exchange(void* first_row, std::int64_t rows, std::int64_t row_bytes) const {
  for (int rank = 0; rank < ranks_; ++rank) {
    const math::RowRange part = part_of({.first = 0, .count = rows}, rank, ranks_);
    if (part.count == 0) continue;
    void* start = static_cast<std::byte*>(first_row) + (part.first * row_bytes);
    check(library().broadcast(start, start, part.count * row_bytes, ncclUint8, rank, handle_.get(),
                              context_->stream()),
          "exchanging the ranks' rows");
  }
}

}  // namespace hingefit::cuda

#else

namespace hingefit::cuda {

AllReduce::AllReduce(const Context& context, Communicator& ranks) : context_(&context), ranks_(ranks.size()) {
  throw DeviceError("this build of hingefit has no NCCL support; rebuild it with NCCL, or use --device cpu");
}
void AllReduce::destroy(ncclComm* /*handle*/) {}
void AllReduce::enqueue(float* /*values*/, std::int64_t /*count*/) const {}
void AllReduce::enqueue_exchange(void* /*first_row*/, std::int64_t /*rows*/,
                                 std::int64_t /*row_bytes*/) const {}

}  // namespace hingefit::cuda

#endif
