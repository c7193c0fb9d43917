// The fake runtime's streams, graphs and launches. Queued work runs only when the host waits for it.

#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "tests/emulator/emulator.hpp"
#include "tests/emulator/internal.hpp"
#include "tests/emulator/threads.hpp"

using Work = std::vector<std::function<void()>>;

// Shared with the work that waits for it, which may outlive the stream.
struct Queue {
  std::deque<std::function<void()>> waiting;
  size_t started = 0;

  [[nodiscard]] size_t end() const { return started + waiting.size(); }
  void run_to(size_t position) {
    while (started < position) {
      const std::function<void()> work = std::move(waiting.front());
      waiting.pop_front();
      ++started;
      work();
    }
  }
};

struct CUevent_st {
  std::shared_ptr<Queue> queue;
  size_t position = 0;
};
struct CUstream_st {
  int gpu = hingefit::emulator::current_gpu();
  std::shared_ptr<Queue> queue = std::make_shared<Queue>();
  std::optional<Work> captured;
};
struct CUgraph_st {
  Work nodes;
};
struct CUgraphExec_st {
  std::shared_ptr<const Work> nodes;
};

namespace hingefit::emulator {
namespace {

std::vector<cudaStream_t> streams;
std::map<const void*, size_t> shared_limits;

CUstream_st& known(cudaStream_t stream) {
  require(std::ranges::count(streams, stream) == 1, "the default stream, or a destroyed one, was used");
  return *stream;
}

void finish(cudaStream_t stream) {
  require(!known(stream).captured, "the host waited for a stream during its capture");
  if (stream->queue->waiting.empty()) return;
  ++activity().waits;
  set_device_memory_open(true);
  stream->queue->run_to(stream->queue->end());
  set_device_memory_open(false);
}

template <class Handle>
cudaError_t create(Handle** handle, Handle value) {
  *handle = new Handle(std::move(value));
  count_resource(1);
  return cudaSuccess;
}

cudaError_t destroy(auto* handle) {
  delete handle;
  count_resource(-1);
  return cudaSuccess;
}

}  // namespace

void enqueue(cudaStream_t stream, std::function<void()> work) {
  CUstream_st& state = known(stream);
  require(state.gpu == current_gpu(), "work was queued while another GPU was current");
  if (settings().dry_run) return;
  if (state.captured) {
    state.captured->push_back(std::move(work));
  } else {
    state.queue->waiting.push_back(std::move(work));
  }
}

bool is_capturing() {
  return std::ranges::any_of(streams, [](cudaStream_t stream) { return stream->captured.has_value(); });
}

void finish_all_streams() { std::ranges::for_each(streams, finish); }

DeviceAccess::DeviceAccess(cudaStream_t stream) {
  finish(stream);
  set_device_memory_open(true);
}

DeviceAccess::~DeviceAccess() { set_device_memory_open(false); }

}  // namespace hingefit::emulator

using namespace hingefit::emulator;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  require(flags == cudaStreamNonBlocking, "streams that wait for the default stream are not modelled");
  create(stream, {});
  streams.push_back(*stream);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  finish(stream);
  std::erase(streams, stream);
  return destroy(stream);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  finish(stream);
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  finish_all_streams();
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  require(flags == cudaEventDisableTiming, "events that keep time are not modelled");
  return create(event, {});
}

cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy(event); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  require(!known(stream).captured, "events in a capture are not modelled");
  *event = {.queue = stream->queue, .position = stream->queue->end()};
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  require(flags == 0 && event->queue && !known(stream).captured, "this wait for an event is not modelled");
  enqueue(stream, [recorded = *event] { recorded.queue->run_to(recorded.position); });
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  require(mode == cudaStreamCaptureModeThreadLocal,
          "a global capture would forbid calls on the caller's threads");
  require(!known(stream).captured, "the stream is already being captured");
  stream->captured.emplace();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  std::optional<Work> nodes = std::exchange(known(stream).captured, std::nullopt);
  if (!nodes) fail("the stream is not being captured");
  return create(graph, {std::move(*nodes)});
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return destroy(graph); }

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  require(flags == 0, "graph flags are not modelled");
  return create(executable, {std::make_shared<const Work>(graph->nodes)});
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { return destroy(executable); }

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  require(!known(stream).captured, "a graph was launched during a capture");
  ++activity().graph_launches;
  enqueue(stream, [nodes = executable->nodes] {
    for (const auto& work : *nodes) work();
  });
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  require(attribute == cudaFuncAttributeMaxDynamicSharedMemorySize, "this kernel attribute is not modelled");
  if (value > settings().shared_bytes_per_block) return remember(cudaErrorInvalidValue);
  shared_limits[kernel] = value;
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*kernel*/) {
  *attributes = {};
  current_gpu();
  if (settings().code_capability > settings().compute_capability)
    return remember(cudaErrorNoKernelImageForDevice);
  attributes->ptxVersion = settings().code_capability;
  return cudaSuccess;
}

// Kernels never overlap here, whatever the launch allows.
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* launch, const void* function, void** arguments) {
  require(launch->numAttrs == 0 || settings().compute_capability >= 90, "only Hopper overlaps kernels");
  const dim3 blocks = launch->gridDim;
  const dim3 threads = launch->blockDim;
  const size_t shared_bytes = launch->dynamicSmemBytes;
  const auto* kernel = static_cast<const KernelEntry*>(function);
  const auto refuse_unless = [&](bool condition, std::string_view rule) {
    if (condition) return;
    fail(fmt::format("{}: ({}, {}, {}) blocks of {} threads with {} shared bytes, for {}", rule, blocks.x,
                     blocks.y, blocks.z, threads.x, shared_bytes, kernel->name));
  };
  const size_t asked = shared_limits.contains(kernel) ? shared_limits[kernel] : size_t{48} * 1024;
  refuse_unless(shared_bytes <= std::min<size_t>(asked, settings().shared_bytes_per_block),
                "too much shared memory");
  refuse_unless(blocks.x > 0 && blocks.y > 0 && blocks.z > 0 && blocks.x <= INT32_MAX && blocks.y <= 65535 &&
                    blocks.z <= 65535,
                "the grid is empty or too large");
  refuse_unless(threads.x > 0 && threads.x % lanes == 0 && threads.y == 1 && threads.z == 1,
                "blocks must be whole warps along x");
  refuse_unless(std::cmp_less_equal(threads.x, std::min(kernel->max_threads, 1024)),
                "more threads than the launch bounds allow");
  const auto* bytes = static_cast<const std::byte*>(arguments[0]);
  enqueue(launch->stream, [=, frozen = std::vector(bytes, bytes + kernel->argument_bytes)] {
    run_grid(*kernel, frozen.data(), blocks, static_cast<int>(threads.x), shared_bytes);
  });
  return cudaSuccess;
}
