#include <algorithm>

#include "backend/cuda/caller_link.hpp"
#include "backend/cuda/runtime/sizes.hpp"
#include "kernels/cuda/coding.cuh"

namespace hingefit::cuda {
namespace {

template <class Kernel>
void enqueue(const Context& context, const Kernel& kernel, int64_t threads) {
  check(launch(kernel, Kernel::covering(threads), context.stream()), "converting the caller's rows");
}

// Gathers arrays into one block, which is to lie at `base`.
class Image {
 public:
  explicit Image(const std::byte* base) : base_(base) {}

  template <class T>
  std::span<const T> add(std::span<const T> values) {
    const size_t offset = bytes_.size();
    bytes_.resize(round_up(offset + values.size_bytes(), alignof(double)));
    std::ranges::copy(std::as_bytes(values), bytes_.data() + offset);
    return base_ != nullptr ? std::span(reinterpret_cast<const T*>(base_ + offset), values.size()) : values;
  }

  [[nodiscard]] const std::vector<std::byte>& bytes() const { return bytes_; }

 private:
  const std::byte* base_;
  std::vector<std::byte> bytes_;
};

}  // namespace

CallerLink::CallerLink(Context& context, ColumnCodes codes) : context_(&context), codes_(std::move(codes)) {
  const auto lay_out = [&](const std::byte* base) {
    Image image(base);
    std::vector<math::InputCode> inputs = codes_.inputs;
    std::vector<math::ColumnCode> numbers;
    for (math::InputCode& input : inputs) {
      const auto move = [&](auto&... spans) { ((spans = image.add(spans)), ...); };
      move(input.missing, input.labels, input.label_shares, input.periods, input.knots, input.wave_turns);
      numbers.push_back(input.number);
    }
    inputs_ = image.add<math::InputCode>(inputs).data();
    numbers_ = image.add<math::ColumnCode>(numbers).data();
    targets_ = image.add<math::ColumnCode>(codes_.targets).data();
    return image.bytes();
  };
  tables_ = context.allocate<std::byte>(std::ssize(lay_out(nullptr)));
  const std::vector<std::byte> bytes = lay_out(tables_.get());
  context.upload(tables_.get(), bytes.data(), std::ssize(bytes));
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

void CallerLink::encode_inputs(const CallerRows& rows, RowRange range, const DeviceRows& target) const {
  const auto width = static_cast<int>(codes_.inputs.size());
  const int stride = target.input_stride();
  const int64_t most_rows = std::max(1, (1 << 30) / std::max(stride, width));
  for (int64_t done = 0; done < range.count; done += most_rows) {
    const auto part = static_cast<int>(std::min(most_rows, range.count - done));
    const void* source =
        static_cast<const float*>(rows.inputs) + ((range.first + done) * width * (rows.has_doubles ? 2 : 1));
    with_working_type(target.precision(), [&]<class T>(T) {
      T* first = static_cast<T*>(target.inputs()) + (done * stride);
      if (codes_.are_plain && !rows.has_doubles) {
        const EncodeInputs<T> kernel{{},   static_cast<const float*>(source), numbers_, width, stride, part,
                                     first};
        return enqueue(*context_, kernel, int64_t{kernel.row_step(part)} * stride / 2);
      }
      const int64_t count = int64_t{part} * width;
      enqueue(*context_,
              EncodeFeatures<T>{
                  {}, source, rows.has_doubles, inputs_, width, codes_.features, stride, count, first},
              count);
    });
  }
}

void CallerLink::encode_targets(const CallerRows& rows, const DeviceRows& target, const Step& step,
                                Step* description) const {
  const int64_t count = rows.count * target.shape().targets;
  enqueue(*context_,
          EncodeTargets{{},
                        rows.targets,
                        targets_,
                        static_cast<int>(codes_.targets.size()),
                        codes_.outputs.quantiles,
                        count,
                        target.targets(),
                        step,
                        description},
          count);
}

void CallerLink::decode(const float* outputs, int members, int64_t rows, float* results) const {
  enqueue(*context_, DecodeOutputs{{}, outputs, codes_.outputs, targets_, members, rows, results}, rows);
}

}  // namespace hingefit::cuda
