#include "support/aligned_floats.hpp"

#include <sys/mman.h>

#include <cstring>
#include <new>

namespace hingefit {

AlignedFloats::AlignedFloats(std::int64_t count) {
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  const std::size_t wanted = count * sizeof(float);
  const std::size_t alignment = wanted >= huge_page / 2 ? huge_page : 128;
  const std::size_t bytes = (wanted / alignment + 1) * alignment;
  values_.reset(static_cast<float*>(std::aligned_alloc(alignment, bytes)));
  if (!values_) throw std::bad_alloc();
  // A huge page that would be less than half used is not worth its memory.
  const std::size_t huge_bytes = (wanted + (huge_page / 2)) / huge_page * huge_page;
  if (huge_bytes > 0) madvise(values_.get(), huge_bytes, MADV_HUGEPAGE);
  std::memset(values_.get(), 0, wanted);
}

}  // namespace hingefit
