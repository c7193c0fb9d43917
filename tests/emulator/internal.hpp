#pragma once

// What the parts of the emulator share.

#include <driver_types.h>

#include <cstddef>
#include <functional>
#include <string_view>

namespace hingefit::emulator {

[[noreturn]] void fail(std::string_view message);

inline void require(bool condition, std::string_view message) {
  if (!condition) fail(message);
}

// Also names the running kernel and thread.
[[noreturn]] void fail_in_kernel(std::string_view message);

// For the start of a block, and the end of a thread.
void forget_unpublished();
void end_matmuls();

// As any call that needs a context does, it starts one on GPU 0 if none is current.
int current_gpu();
void count_resource(int change);

// Keeps an error for cudaGetLastError, and returns it.
cudaError_t remember(cudaError_t error);

// Work runs when the host waits for the stream, or at each launch of the graph being captured.
void enqueue(cudaStream_t stream, std::function<void()> work);
bool is_capturing();
void finish_all_streams();

// True if the bytes lie within one live device allocation.
bool is_device_range(const void* pointer, size_t bytes);

// Device memory faults when touched, except while the GPU runs.
void set_device_memory_open(bool open);

}  // namespace hingefit::emulator
