#pragma once

#include <cstdint>

#include "backend/cuda/device_parameters.hpp"
#include "backend/cuda/row_staging.hpp"
#include "backend/cuda/runtime/context.hpp"
#include "data/row_source.hpp"
#include "hingefit/choices.hpp"

namespace hingefit::cuda {

/// Room on the GPU for rows of one shape: inputs in the working precision, targets and weights in fp32.
class DeviceRows {
 public:
  DeviceRows(Context& context, const RowShape& shape, int input_stride, Precision precision);

  void allow_threads(int threads) { staging_.allow_threads(threads); }

  /// Fills the first rows, through a staging buffer of bounded size, and waits. Throws InputError for an
  /// input that the precision cannot hold.
  Magnitudes upload(const RowSource& source, RowRange range) { return upload(*context_, source, range, 0); }
  /// The same from `first_row` on, by any stream of the GPU.
  Magnitudes upload(const Context& context, const RowSource& source, RowRange range, std::int64_t first_row);

  [[nodiscard]] const RowShape& shape() const { return shape_; }
  [[nodiscard]] int input_stride() const { return input_stride_; }
  [[nodiscard]] Precision precision() const { return precision_; }
  [[nodiscard]] void* inputs() const { return inputs_.get(); }
  [[nodiscard]] float* targets() const { return targets_.get(); }
  [[nodiscard]] float* weights() const { return weights_.get(); }

 private:
  void enqueue_copy(const Context& context, const RowBuffer& staged, RowRange rows);

  const Context* context_;
  RowShape shape_;
  int input_stride_;
  Precision precision_;
  RowStaging staging_;
  DeviceBuffer<std::byte> inputs_;
  DeviceBuffer<float> targets_;
  DeviceBuffer<float> weights_;
  DeviceBuffer<float> unrounded_;
};

/// As the networks' first layer takes them, or in floats if they are to be encoded.
DeviceRows rows_for(Context& context, const RowShape& shape, const DeviceNetworks& networks, bool is_encoded);

}  // namespace hingefit::cuda
