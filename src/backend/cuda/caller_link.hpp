#pragma once

#include <vector>

#include "backend/cuda/device_rows.hpp"
#include "backend/cuda/runtime/context.hpp"
#include "backend/device_calls.hpp"
#include "kernels/cuda/step.hpp"
#include "kernels/math/column_code.hpp"

namespace hingefit::cuda {

/// An Encoding, as the kernels follow it.
struct ColumnCodes {
  std::vector<math::InputCode> inputs{};  ///< They point into the encoding.
  std::vector<math::ColumnCode> targets{};
  math::OutputCode outputs{};
  int features = 0;
  bool are_plain = false;  ///< Whether each input's `number` is all that it needs.
};

/// Joins an engine to a caller's stream and rows. The engine keeps a stream of its own, since the caller's
/// may be one that cannot be captured, and events order the two.
class CallerLink {
 public:
  CallerLink(Context& context, ColumnCodes codes);

  void follow(cudaStream_t caller) const { order(caller, context_->stream()); }
  void precede(cudaStream_t caller) const { order(context_->stream(), caller); }

  /// Fills the first rows of `target`.
  void encode_inputs(const CallerRows& rows, RowRange range, const DeviceRows& target) const;
  /// Also writes `step` to `description`.
  void encode_targets(const CallerRows& rows, const DeviceRows& target, const Step& step,
                      Step* description) const;
  void decode(const float* outputs, int members, std::int64_t rows, float* results) const;

 private:
  void order(cudaStream_t first, cudaStream_t second) const;

  Context* context_;
  ColumnCodes codes_;
  DeviceBuffer<std::byte> tables_;  ///< What the next three point to.
  const math::InputCode* inputs_ = nullptr;
  const math::ColumnCode* numbers_ = nullptr;
  const math::ColumnCode* targets_ = nullptr;
  Owned<cudaEvent_t, cudaEventDestroy> event_;
};

}  // namespace hingefit::cuda
