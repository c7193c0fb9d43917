#pragma once

#include <deque>
#include <vector>

#include "backend/cuda/device_rows.hpp"
#include "backend/cuda/encoder/device_encoder.hpp"
#include "backend/cuda/layered/buffers.hpp"
#include "backend/cuda/pass.hpp"
#include "backend/engine.hpp"

namespace hingefit::cuda {

/// Prediction on the GPU, a bounded piece of the rows at a time.
class DeviceInference final : public Inference {
 public:
  /// The GPU must be current.
  DeviceInference(const Networks& networks, const Compute& compute);

  [[nodiscard]] EngineInfo info() const override;
  void forward(const RowSource& source, RowRange rows, std::span<float> outputs) override;

  // forward() in parts, for a caller whose rows are on the GPU.
  [[nodiscard]] Context& context() { return context_; }
  [[nodiscard]] const DeviceRows& rows() const { return rows_; }
  /// Queues the pass of the first `count` of rows(), and returns where [member][row][output] will be.
  const float* enqueue_forward(std::int64_t count);

 private:
  /// Members that share their first layer's rows: all of them, or with an encoder only one.
  struct Group {
    DeviceNetworks networks;
    std::unique_ptr<GeneralPass> pass;
    DeviceBuffer<float> encoder_parameters;
    std::optional<DeviceEncoder> encoder;

    Group(Context& context, const Problem& problem, const Plan& plan, const Encoder& given);
    void upload(const Context& context, std::span<const float> parameters, std::int64_t of_encoder);
  };

  [[nodiscard]] std::deque<Group> make_groups(const Encoder& encoder);

  int members_;
  Context context_;
  Problem problem_;
  Plan plan_;
  std::deque<Group> groups_;
  DeviceRows rows_;
  layered::MatrixBuffer features_;
  DeviceBuffer<float> outputs_;
  std::vector<float> staged_outputs_;
};

}  // namespace hingefit::cuda
