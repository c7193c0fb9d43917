// A fake NCCL with the real one's file name. The test supplies the sum between processes.

#include <nccl.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "tests/emulator/emulator.hpp"
#include "tests/emulator/internal.hpp"

struct ncclComm {
  int ranks;
  int rank;
  int gpu = hingefit::emulator::current_gpu();
  bool warmed_up = false;
  // Each piece of queued or recorded work holds a copy.
  std::shared_ptr<int> users = std::make_shared<int>();
};

using namespace hingefit::emulator;

namespace {
constexpr std::string_view the_id = "from rank 0";

void begin_operation(ncclComm_t comm, const void* values, size_t bytes) {
  require(is_device_range(values, bytes), "NCCL: the values overrun their device allocation");
  require(comm->gpu == current_gpu(), "NCCL: another GPU is current");
  require(comm->warmed_up || !is_capturing(), "NCCL: a communicator's first operation was captured");
  require(comm->ranks == 1 || settings().sum_over_ranks, "NCCL: the test has set no sum_over_ranks");
  comm->warmed_up = true;
}
}  // namespace

const char* ncclGetErrorString(ncclResult_t /*result*/) { return "invalid usage"; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  std::ranges::copy(the_id, id->internal);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank) {
  require(!is_capturing(), "NCCL: a communicator was created during a capture");
  require(std::string_view(id.internal, the_id.size()) == the_id, "NCCL: a rank does not have rank 0's id");
  if (rank < 0 || rank >= ranks) return ncclInvalidUsage;
  *comm = new ncclComm{.ranks = ranks, .rank = rank};
  count_resource(1);
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  require(comm->users.use_count() == 1,
          "NCCL: a communicator ended before a graph or queued work that uses it");
  delete comm;
  count_resource(-1);
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* source, void* target, size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t comm, cudaStream_t stream) {
  require(source == target && type == ncclFloat && operation == ncclSum,
          "NCCL: this reduction is not modelled");
  begin_operation(comm, target, count * sizeof(float));
  enqueue(stream, [=, ranks = comm->ranks, user = comm->users] {
    if (ranks > 1) settings().sum_over_ranks({static_cast<float*>(target), count});
  });
  return ncclSuccess;
}

ncclResult_t ncclBroadcast(const void* source, void* target, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  require(source == target && type == ncclUint8, "NCCL: this broadcast is not modelled");
  if (root < 0 || root >= comm->ranks) return ncclInvalidUsage;
  begin_operation(comm, target, count);
  enqueue(stream, [=, ranks = comm->ranks, is_root = comm->rank == root, user = comm->users] {
    const std::span bytes(static_cast<uint8_t*>(target), count);
    std::vector<float> values(count, 0.0F);
    if (is_root) std::ranges::copy(bytes, values.begin());
    if (ranks > 1) settings().sum_over_ranks(values);
    std::ranges::transform(values, bytes.begin(), [](float value) { return static_cast<uint8_t>(value); });
  });
  return ncclSuccess;
}
