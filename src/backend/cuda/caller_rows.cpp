#include "backend/cuda/caller_rows.hpp"

#include <algorithm>

#include "backend/cuda/caller_link.hpp"
#include "backend/cuda/device_engine.hpp"
#include "backend/cuda/device_inference.hpp"
#include "data/encoding.hpp"

namespace hingefit::cuda {
namespace {

ColumnCodes codes_of(const Encoding& encoding) {
  ColumnCodes codes{.outputs = encoding.output_code(),
                    .features = encoding.features(),
                    .are_plain = encoding.missing().only_nan()};
  for (int i = 0; const ColumnEncoding& column : encoding.schema().inputs) {
    codes.inputs.push_back(encoding.input_code(i++));
    codes.are_plain &=
        column.kind != ColumnKind::category && column.repeat == 0 && column.extra_features() == 0;
  }
  for (const ColumnEncoding& column : encoding.schema().targets) codes.targets.push_back(column.code());
  return codes;
}

// Gives an engine room for the caller's rows.
struct ZeroRows final : RowSource {
  using RowSource::RowSource;
  void gather(std::span<const std::int64_t> rows, const RowBuffer& out) const override {
    for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
      std::fill_n(out.inputs + (i * out.input_stride), shape().inputs, 0.0F);
      std::fill_n(out.targets + (i * out.target_stride), shape().targets, 0.0F);
    }
  }
};

class CallerSteps final : public DeviceSteps {
 public:
  CallerSteps(const Job& job, const Encoding& encoding, const Compute& compute)
      : engine_(start_engine(job,
                             ZeroRows({.rows = job.batching.batch_size,
                                       .inputs = encoding.features(),
                                       .targets = encoding.row_targets()}),
                             compute, Holding::all, 0)),
        link_(engine_->context(), codes_of(encoding)) {}

  [[nodiscard]] Engine& engine() override { return *engine_; }

  void enqueue_step(const CallerRows& rows, std::int64_t number, const StepScalars& scalars,
                    double* losses) override {
    const CurrentGpu current(engine_->context().gpu_index());
    Step step =
        engine_->describe_step({.training_rows = rows.count, .batch_size = rows.count}, number, scalars);
    step.losses = losses != nullptr ? losses : engine_->losses();
    link_.follow(rows.stream);
    link_.encode_inputs(rows, {.first = 0, .count = rows.count}, engine_->rows());
    link_.encode_targets(rows, engine_->rows(), step, engine_->steps());
    engine_->enqueue_steps(1);
    link_.precede(rows.stream);
  }

 private:
  std::unique_ptr<DeviceEngine> engine_;
  CallerLink link_;
};

class CallerPredictions final : public DevicePredictions {
 public:
  CallerPredictions(const Networks& networks, const Encoding& encoding, const Compute& compute)
      : inference_(networks, compute),
        link_(inference_.context(), codes_of(encoding)),
        members_(networks.members()),
        outputs_(encoding.outputs()) {}

  void enqueue_predictions(const CallerRows& rows, float* results) override {
    const CurrentGpu current(inference_.context().gpu_index());
    const std::int64_t piece = inference_.rows().shape().rows;
    link_.follow(rows.stream);
    for (std::int64_t done = 0; done < rows.count; done += piece) {
      const std::int64_t count = std::min(piece, rows.count - done);
      link_.encode_inputs(rows, {.first = done, .count = count}, inference_.rows());
      link_.decode(inference_.enqueue_forward(count), members_, count, results + (done * outputs_));
    }
    link_.precede(rows.stream);
  }

 private:
  DeviceInference inference_;
  CallerLink link_;
  int members_;
  int outputs_;
};

}  // namespace

std::unique_ptr<DeviceSteps> make_caller_steps(const Job& job, const Encoding& encoding,
                                               const Compute& compute) {
  return std::make_unique<CallerSteps>(job, encoding, compute);
}

std::unique_ptr<DevicePredictions> make_caller_predictions(const Networks& networks, const Encoding& encoding,
                                                           const Compute& compute) {
  return std::make_unique<CallerPredictions>(networks, encoding, compute);
}

}  // namespace hingefit::cuda
