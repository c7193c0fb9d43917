#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>

namespace hingefit {

/// Zeroed floats that start on a cache line. A large array asks for huge pages, which shuffled reads need.
class AlignedFloats {
 public:
  AlignedFloats() = default;
  explicit AlignedFloats(std::int64_t count);

  [[nodiscard]] float* data() const { return values_.get(); }

 private:
  struct Free {
    void operator()(float* values) const { std::free(values); }
  };
  std::unique_ptr<float, Free> values_;
};

}  // namespace hingefit
