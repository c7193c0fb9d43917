#pragma once

#include <utility>
#include <vector>

#include "backend/cuda/runtime/context.hpp"

namespace hingefit::cuda {

/// Entries that the host works out once, for kernels to read. Like an engine's constructor, its own only
/// allocates.
template <class Entry>
class DeviceTable {
 public:
  DeviceTable(Context& context, std::vector<Entry> entries)
      : entries_(std::move(entries)), on_gpu_(context.allocate<Entry>(size())) {}

  void upload(const Context& context) const {
    if (size() > 0) context.upload(on_gpu_.get(), entries_.data(), size());
  }

  [[nodiscard]] const Entry* data() const { return on_gpu_.get(); }
  [[nodiscard]] int size() const { return static_cast<int>(entries_.size()); }

 private:
  std::vector<Entry> entries_;
  DeviceBuffer<Entry> on_gpu_;
};

}  // namespace hingefit::cuda
