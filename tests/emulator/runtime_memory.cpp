// The fake runtime's memory. Device memory starts as NaN, has a guard page on each side, and is closed to
// the host. Its addresses are never reused.

#include <cuda_runtime_api.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <set>
#include <string>

#include "tests/emulator/emulator.hpp"
#include "tests/emulator/internal.hpp"
#include "tests/emulator/sanitizers.hpp"

namespace hingefit::emulator {
namespace {

constexpr size_t page_bytes = 4096;

std::map<const std::byte*, size_t, std::greater<>> allocations;
std::set<const std::byte*> managed;  // These stay open.
size_t bytes_in_use = 0;

size_t whole_pages(size_t bytes) { return (bytes + page_bytes - 1) / page_bytes * page_bytes; }

void protect(const std::byte* start, size_t bytes, bool open) {
  const int access = open ? PROT_READ | PROT_WRITE : PROT_NONE;
  require(mprotect(const_cast<std::byte*>(start), whole_pages(bytes), access) == 0, "mprotect failed");
}

// Private views of one file, so that only the pages that get used cost anything.
void map_nan_pages(std::byte* start, size_t bytes) {
  constexpr size_t file_bytes = size_t{4} << 20;
  static const int file = [] {
    const int made = memfd_create("nan", MFD_CLOEXEC);
    const std::string contents(file_bytes, '\xff');
    require(write(made, contents.data(), file_bytes) == static_cast<ssize_t>(file_bytes),
            "memfd_create failed");
    return made;
  }();
  for (size_t done = 0; done < bytes; done += file_bytes) {
    const size_t size = std::min(file_bytes, bytes - done);
    require(mmap(start + done, size, PROT_NONE, MAP_PRIVATE | MAP_FIXED, file, 0) != MAP_FAILED,
            "mmap failed");
  }
}

void require_side(const void* pointer, size_t bytes, bool on_device) {
  require(on_device ? is_device_range(pointer, bytes) : !is_device_range(pointer, 1),
          "a copy or fill overruns its device allocation, or names the wrong direction");
}

}  // namespace

size_t allocated_bytes() { return bytes_in_use; }

bool is_device_range(const void* pointer, size_t bytes) {
  const auto* start = static_cast<const std::byte*>(pointer);
  const auto found = allocations.lower_bound(start);
  return found != allocations.end() && start + bytes <= found->first + found->second;
}

void set_device_memory_open(bool open) {
  for (const auto& [start, bytes] : allocations) protect(start, bytes, open || managed.contains(start));
}

}  // namespace hingefit::emulator

using namespace hingefit::emulator;

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  require(!is_capturing(), "cudaMalloc during a capture");
  const bool told_to_fail = activity().allocations++ == settings().failing_allocation;
  if (told_to_fail || bytes > settings().memory_bytes - bytes_in_use)
    return remember(cudaErrorMemoryAllocation);
  *pointer = nullptr;
  if (bytes == 0) return cudaSuccess;
  void* mapping =
      mmap(nullptr, whole_pages(bytes) + (2 * page_bytes), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(mapping != MAP_FAILED, "the host has no memory for the emulated GPU");
  std::byte* start = static_cast<std::byte*>(mapping) + page_bytes;
  map_nan_pages(start, whole_pages(bytes));
  if_present(__asan_poison_memory_region, start + bytes, whole_pages(bytes) - bytes);
  allocations[start] = bytes;
  bytes_in_use += bytes;
  count_resource(1);
  *pointer = start;
  return cudaSuccess;
}

cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned flags) {
  require(flags == cudaMemAttachGlobal, "managed memory that is attached to the host is not modelled");
  const cudaError_t status = cudaMalloc(pointer, bytes);
  if (status == cudaSuccess)
    protect(*managed.insert(static_cast<const std::byte*>(*pointer)).first, bytes, true);
  return status;
}

cudaError_t cudaFree(void* pointer) {
  if (pointer == nullptr) return cudaSuccess;
  finish_all_streams();
  const auto found = allocations.find(static_cast<const std::byte*>(pointer));
  require(found != allocations.end(), "cudaFree of what cudaMalloc did not return");
  require(mmap(pointer, found->second, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == pointer,
          "mmap failed");
  bytes_in_use -= found->second;
  allocations.erase(found);
  count_resource(-1);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
  require(!is_capturing(), "cudaMallocHost during a capture");
  if (activity().allocations++ == settings().failing_allocation) return remember(cudaErrorMemoryAllocation);
  *pointer = std::memset(operator new(bytes), 0xff, bytes);
  count_resource(1);
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* pointer) {
  finish_all_streams();
  operator delete(pointer);
  count_resource(-1);
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *total = settings().memory_bytes;
  *free = *total - bytes_in_use;
  return cudaSuccess;
}

// Both sides are touched only when the stream runs, which is the latest that CUDA allows.
cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (bytes == 0) return cudaSuccess;
  require_side(target, bytes, kind != cudaMemcpyDeviceToHost);
  require_side(source, bytes, kind != cudaMemcpyHostToDevice);
  enqueue(stream, [=] { std::memcpy(target, source, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* target, int value, size_t bytes, cudaStream_t stream) {
  if (bytes == 0) return cudaSuccess;
  require_side(target, bytes, true);
  enqueue(stream, [=] { std::memset(target, value, bytes); });
  return cudaSuccess;
}
