#pragma once

#include <cstdint>
#include <optional>

#include "backend/cuda/runtime/context.hpp"
#include "data/row_source.hpp"
#include "support/thread_pool.hpp"

namespace hingefit::cuda {

/// The largest in some rows.
struct Magnitudes {
  float input = 0;  ///< Measured only if asked for.
  float target = 0;
  float weight = 0;

  void include(const Magnitudes& other);
};

/// Host memory for rows on their way to the GPU. It has two halves, so that threads can fill one with a
/// piece of the rows while the other is copied.
class RowStaging {
 public:
  RowStaging(const RowShape& shape, int input_stride);

  void allow_threads(int threads) { most_threads_ = threads; }
  [[nodiscard]] std::int64_t piece_rows() const { return piece_rows_; }

  /// Makes room for the pieces of so many rows. No copy may be under way.
  void reserve(std::int64_t rows);
  [[nodiscard]] RowBuffer half(int index) const;
  Magnitudes fill(const RowBuffer& half, const RowSource& source, RowRange piece, bool measures_inputs);

 private:
  [[nodiscard]] std::int64_t row_floats() const { return input_stride_ + shape_.targets + 1; }

  RowShape shape_;
  int input_stride_;
  std::int64_t piece_rows_;
  int most_threads_ = 1;
  std::int64_t floats_so_far_ = 0;
  std::int64_t reserved_rows_ = 0;
  AlignedFloats pageable_;
  PinnedBuffer<float> pinned_;
  float* memory_ = nullptr;  ///< One of the two above.
  std::optional<ThreadPool> pool_;
};

}  // namespace hingefit::cuda
