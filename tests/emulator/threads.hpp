#pragma once

// The emulator as kernels see it, through the replacement for kernels/cuda/hardware.cuh.

#include <driver_types.h>
#include <vector_types.h>

#include <cstddef>
#include <source_location>

#include "tests/emulator/instructions.hpp"

namespace hingefit {
extern uint3 threadIdx;
extern uint3 blockIdx;
extern uint3 blockDim;
extern uint3 gridDim;
}  // namespace hingefit

namespace hingefit::emulator {

using Site = std::source_location;

// What the fake runtime takes in place of a kernel's address.
struct KernelEntry {
  void (*run)(const void* arguments);
  size_t argument_bytes;
  int max_threads;
  int min_blocks;
  bool starts_early;
  const char* name;
};

void run_grid(const KernelEntry& kernel, const void* arguments, dim3 blocks, int threads,
              size_t shared_bytes);

void* shared_memory();
void require_shared(const void* pointer, size_t bytes, Site site);

// A warp-wide instruction: the lane fills operands(), and execute() returns its results once all 32 lanes
// have reached the same place.
Registers& operands();
const Registers& execute(Instruction instruction, Site site);

void sync_warp(Site site);
void barrier(int id, int threads, Site site);

void copy_async(void* shared, const void* global, int bytes, bool valid, Site site);
void commit_copies();
void wait_for_copies(int pending_groups);

void follow_previous_kernel();

// Shared memory that stmatrix or cp.async wrote, which warpgroup matmuls may not read until it is published.
void note_unpublished(const void* chunk);
void publish_to_matmuls();

// Its results arrive at the wait, and until then its operands in shared memory must not change.
struct WarpgroupMatmul {
  Format format;
  int pieces;
  bool adds;
  float* sums;
  const uint32_t* a_registers;  // or null
  Descriptor a;
  Descriptor b;
};
void start_matmul(const WarpgroupMatmul& matmul, Site site);
void commit_matmuls(Site site);
void wait_for_matmuls(int pending_groups, Site site);

// Finishes a stream's work and lets the host touch device memory, as Thrust's host back end must.
class DeviceAccess {
 public:
  explicit DeviceAccess(cudaStream_t stream);
  DeviceAccess(const DeviceAccess&) = delete;
  DeviceAccess& operator=(const DeviceAccess&) = delete;
  ~DeviceAccess();
};

}  // namespace hingefit::emulator
