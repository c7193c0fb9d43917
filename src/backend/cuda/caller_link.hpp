#pragma once

#include "backend/cuda/runtime/context.hpp"
#include "backend/device_calls.hpp"
#include "kernels/cuda/step.hpp"

namespace hingefit::cuda {

/// Joins an engine to a caller's stream and rows. The engine keeps a stream of its own, since the caller's
/// may be one that cannot be captured, and events order the two.
class CallerLink {
 public:
  CallerLink(Context& context, const ColumnCodes& codes, Precision precision, int input_stride);

  void follow(cudaStream_t caller) const { order(caller, context_->stream()); }
  void precede(cudaStream_t caller) const { order(context_->stream(), caller); }

  void encode_inputs(const CallerRows& rows, std::int64_t first, std::int64_t count, void* target) const;
  /// Also writes `step` to `description`.
  void encode_targets(const CallerRows& rows, float* target, const Step& step, Step* description) const;
  void decode(const float* outputs, int members, std::int64_t rows, int width, float* results) const;

 private:
  void order(cudaStream_t first, cudaStream_t second) const;

  const Context* context_;
  Precision precision_;
  int input_stride_;
  int inputs_;
  int targets_;
  bool classifies_;
  DeviceBuffer<math::ColumnCode> codes_;  ///< The inputs', then the targets'.
  Owned<cudaEvent_t, cudaEventDestroy> event_;
};

}  // namespace hingefit::cuda
