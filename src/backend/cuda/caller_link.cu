#include <algorithm>

#include "backend/cuda/caller_link.hpp"
#include "backend/cuda/runtime/sizes.hpp"
#include "kernels/cuda/coding.cuh"

namespace hingefit::cuda {
namespace {

template <class Kernel>
void enqueue(const Context& context, const Kernel& kernel, int64_t threads) {
  const LaunchShape shape{.blocks = dim3(static_cast<unsigned>(divide_up(threads, Kernel::max_threads))),
                          .threads = Kernel::max_threads};
  check(launch(kernel, shape, context.stream()), "converting the caller's rows");
}

}  // namespace

CallerLink::CallerLink(Context& context, const ColumnCodes& codes, Precision precision, int input_stride)
    : context_(&context),
      precision_(precision),
      input_stride_(input_stride),
      inputs_(static_cast<int>(codes.inputs.size())),
      targets_(static_cast<int>(codes.targets.size())),
      classifies_(codes.classifies),
      codes_(context.allocate<math::ColumnCode>(inputs_ + targets_)) {
  context.upload(codes_.get(), codes.inputs.data(), inputs_);
  context.upload(codes_.get() + inputs_, codes.targets.data(), targets_);
  context.wait();
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  event_.reset(event);
}

// A wait is for the event's latest record at the time of the call, so one event serves both ways.
void CallerLink::order(cudaStream_t first, cudaStream_t second) const {
  check(cudaEventRecord(event_.get(), first), "joining the caller's stream");
  check(cudaStreamWaitEvent(second, event_.get(), 0), "joining the caller's stream");
}

void CallerLink::encode_inputs(const CallerRows& rows, int64_t first, int64_t count, void* target) const {
  with_working_type(precision_, [&]<class T>(T) {
    const int64_t most_rows = std::max(1, (1 << 30) / input_stride_);
    for (int64_t done = 0; done < count; done += most_rows) {
      const auto part = static_cast<int>(std::min(most_rows, count - done));
      const EncodeInputs<T> kernel{
          {},   rows.inputs + ((first + done) * inputs_),        codes_.get(), inputs_, input_stride_,
          part, static_cast<T*>(target) + (done * input_stride_)};
      enqueue(*context_, kernel, int64_t{kernel.row_step(part)} * input_stride_ / 2);
    }
  });
}

void CallerLink::encode_targets(const CallerRows& rows, float* target, const Step& step,
                                Step* description) const {
  const int64_t count = rows.count * targets_;
  enqueue(*context_,
          EncodeTargets{{}, rows.targets, codes_.get() + inputs_, targets_, count, target, step, description},
          count);
}

void CallerLink::decode(const float* outputs, int members, int64_t rows, int width, float* results) const {
  const math::ColumnCode* codes = classifies_ ? nullptr : codes_.get() + inputs_;
  enqueue(*context_, DecodeOutputs{{}, outputs, codes, members, width, rows, results}, rows);
}

}  // namespace hingefit::cuda
