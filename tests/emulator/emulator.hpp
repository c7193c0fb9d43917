#pragma once

// What tests can set and see of the emulated GPU. The emulator serves one host thread at a time. A broken
// rule of CUDA's aborts the process with a message that starts with "emulator:".

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

namespace hingefit::emulator {

// The order in which blocks, the warps of a block and the lanes of a warp run.
enum class Order : uint8_t { forward, reversed, shuffled };

struct Settings {
  Order order = Order::forward;
  bool has_driver = true;
  int gpus = 1;
  int compute_capability = 90;
  // What the kernels were compiled for. The GPU cannot load them if that is more than it can do.
  int code_capability = compute_capability;
  // Few, so that small cases give a persistent kernel more tiles than blocks.
  int multiprocessors = 3;
  int shared_bytes_per_block = 227 * 1024;
  size_t memory_bytes = size_t{4} << 30;
  // The allocation with this number, counted from 0 as in Activity, fails whatever its size.
  int64_t failing_allocation = -1;
  // Drops queued work once it has been checked, so that jobs of real size can be launched.
  bool dry_run = false;
  // What NCCL's all-reduce does, where there are several processes.
  std::function<void(std::span<float>)> sum_over_ranks{};
};

struct Activity {
  int64_t allocations = 0;
  int64_t waits = 0;  // times that the host waited for the GPU
  int64_t graph_launches = 0;
  int64_t kernels = 0;  // run, whether launched directly or from a graph
  int64_t matmuls = 0;
  uint32_t gpus_used = 0;  // a bit for each on which a call needed a context
};

// Applies settings and restarts the activity counts, until the end of the scope. Outside any scope the
// defaults hold, changed by HINGEFIT_EMULATOR_ORDER (forward, reversed or shuffled) and
// HINGEFIT_EMULATOR_GPU (h100, laptop, rtx4090 or rtx5090).
class ScopedSettings {
 public:
  explicit ScopedSettings(const Settings& settings);
  ScopedSettings(const ScopedSettings&) = delete;
  ScopedSettings& operator=(const ScopedSettings&) = delete;
  ~ScopedSettings();

 private:
  Settings previous_;
};

const Settings& settings();
Activity& activity();

// Leaves no context current, as in a thread that has not used CUDA.
void forget_contexts();

// Device and pinned allocations, streams, graphs and cuBLAS handles that have not been released.
int64_t live_resources();
size_t allocated_bytes();

}  // namespace hingefit::emulator
