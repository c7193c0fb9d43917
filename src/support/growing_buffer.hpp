#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <new>

namespace hingefit {

/// Grows by remapping its pages, so that it never holds two copies of its values, as a vector would.
class GrowingBuffer {
 public:
  explicit GrowingBuffer(std::size_t expected_bytes)
      : capacity_(std::max<std::size_t>(expected_bytes, 1 << 16)) {
    adopt(mmap(nullptr, capacity_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    // Shuffled training reads all over it, which is much quicker with large pages.
    madvise(bytes_, capacity_, MADV_HUGEPAGE);
  }
  GrowingBuffer(const GrowingBuffer&) = delete;
  GrowingBuffer& operator=(const GrowingBuffer&) = delete;
  ~GrowingBuffer() { munmap(bytes_, capacity_); }

  template <class T>
  [[nodiscard]] T* values() {
    return static_cast<T*>(bytes_);
  }

  /// Makes room for `count` more values, which may move the others.
  template <class T>
  T* append(std::size_t count) {
    const std::size_t before = size_ / sizeof(T);
    size_ += count * sizeof(T);
    if (size_ > capacity_) {
      const std::size_t larger = size_ + (size_ / 4);
      adopt(mremap(bytes_, capacity_, larger, MREMAP_MAYMOVE));
      capacity_ = larger;
    }
    return values<T>() + before;
  }

 private:
  void adopt(void* mapping) {
    if (mapping == MAP_FAILED) throw std::bad_alloc();
    bytes_ = mapping;
  }

  void* bytes_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_;
};

}  // namespace hingefit
