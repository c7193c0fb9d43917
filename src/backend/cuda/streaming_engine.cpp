#include "backend/cuda/streaming_engine.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "backend/cuda/device_engine.hpp"
#include "backend/cuda/own_rows.hpp"
#include "backend/cuda/row_maker.hpp"
#include "backend/cuda/runtime/sizes.hpp"
#include "data/epoch_rows.hpp"

namespace hingefit::cuda {
namespace {

RowShape shape_of(const RowSource& source, std::int64_t rows) {
  RowShape shape = source.shape();
  shape.rows = rows;
  return shape;
}

// So many rows of a formula, which has no last one.
class FirstRows final : public RowSource {
 public:
  FirstRows(const RowSource& source, std::int64_t rows)
      : RowSource(shape_of(source, rows)), source_(&source) {}

  void gather(std::span<const std::int64_t> rows, const RowBuffer& out) const override {
    source_->gather(rows, out);
  }
  [[nodiscard]] std::optional<RowFormula> formula() const override { return source_->formula(); }

 private:
  const RowSource* source_;
};

// Rows of a source, chosen by a list.
class ListedRows final : public RowSource {
 public:
  ListedRows(const RowSource& source, std::span<const std::int64_t> list)
      : RowSource(shape_of(source, std::ssize(list))), source_(&source), list_(list) {}

  void gather(std::span<const std::int64_t> rows, const RowBuffer& out) const override {
    std::vector<std::int64_t> listed(rows.size());
    std::ranges::transform(rows, listed.begin(), [this](std::int64_t row) { return list_[row]; });
    source_->prefetch(listed);
    source_->gather(listed, out);
  }

 private:
  const RowSource* source_;
  std::span<const std::int64_t> list_;
};

// The GPU holds two windows of batches for each member, as [member][window][step][row]. While the engine
// trains on one, a second stream fills the other. The batches are just those that any engine would take.
class StreamingEngine final : public Engine {
 public:
  StreamingEngine(const Job& job, const RowSource& source, const Compute& compute, std::int64_t window_steps)
      : job_(job),
        source_(&source),
        members_(std::ssize(job.members)),
        window_steps_(window_steps),
        step_rows_(job.sized_for_one_rank().batching.batch_size),
        feeder_(compute.device.index) {
    Job windowed = job;
    windowed.batching = {.training_rows = 2 * window_steps * job.batching.batch_size,
                         .batch_size = job.batching.batch_size,
                         .shuffle = false};
    // A member passes over what it holds out, which leads it to its own windows.
    for (std::int64_t i = 0; i < members_; ++i)
      windowed.members[i].held_out = {.first = 0, .count = i * member_rows()};
    const auto start_with = [&](const RowSource& sample) {
      engine_ = start_engine(windowed, sample, compute, Holding::window,
                             std::min(job.members.front().held_out.count, window_steps * step_rows_));
    };
    // The engine sets its fp16 scale by the rows that it starts with.
    if (const auto formula = source.formula()) {
      start_with(FirstRows(source, members_ * member_rows()));
      device_members_.emplace(feeder_, job.members).upload(feeder_);
      device_batches_ = feeder_.allocate<WindowBatch>(window_steps_);
      maker_.emplace(feeder_, *formula);
      feeder_.wait();
      return;
    }
    std::vector<std::int64_t> sample(members_ * member_rows());
    const RowRange own = own_part(job.communicator, {.first = 0, .count = source.shape().rows});
    for (std::int64_t i = 0; i < std::ssize(sample) && own.count > 0; ++i)
      sample[i] = own.first + (i % own.count);
    start_with(ListedRows(source, sample));
  }

  [[nodiscard]] EngineInfo info() const override {
    EngineInfo info = engine_->info();
    info.plan += maker_ ? "; rows are made on the GPU" : "; rows stream from the host";
    return info;
  }
  void import_state(const TrainingState& state) override { engine_->import_state(state); }
  [[nodiscard]] TrainingState export_state() override { return engine_->export_state(); }

  void run(std::int64_t first_step, std::span<const StepScalars> scalars, std::span<double> losses) override {
    const CurrentGpu current(feeder_.gpu_index());
    std::span<double> awaited;
    for (std::int64_t done = 0, window = 0; done < std::ssize(scalars); done += window_steps_, window ^= 1) {
      const std::int64_t count = std::min(window_steps_, std::ssize(scalars) - done);
      const std::vector<Step> steps = fill_for_steps(first_step + done, scalars.subspan(done, count), window);
      if (!awaited.empty()) engine_->finish_steps(awaited);
      engine_->begin_steps(steps);
      awaited = losses.subspan(done * members_, count * members_);
    }
    if (!awaited.empty()) engine_->finish_steps(awaited);
  }

  void differentiate(std::int64_t step, std::span<double> losses, std::span<double> gradients) override {
    const CurrentGpu current(feeder_.gpu_index());
    engine_->differentiate(fill_for_steps(step, std::array{StepScalars{}}, 0).front(), losses, gradients);
  }

  [[nodiscard]] std::vector<double> held_out_losses() override {
    const CurrentGpu current(feeder_.gpu_index());
    const std::int64_t rows = job_.members.front().held_out.count;
    const RowRange own = own_part(job_.communicator, {.first = 0, .count = rows});
    std::vector<Member> in_window(members_);
    for (std::int64_t i = 0; i < members_; ++i) in_window[i].held_out.first = i * member_rows();
    std::vector<double> means(members_, 0.0);
    for (std::int64_t done = 0; done < own.count;) {
      const std::int64_t count = std::min(window_steps_ * step_rows_, own.count - done);
      std::vector<WindowBatch> batches;
      for (const std::int64_t end = done + count; done < end; done += batches.back().positions.count)
        batches.push_back(
            {.positions = {own.first + done, std::min(step_rows_, end - done)}, .is_held_out = true});
      fill(batches, 0);
      for (std::size_t i = 0; const double sum : engine_->loss_sums(in_window, count))
        means[i++] += sum / static_cast<double>(rows * source_->shape().targets);
    }
    return summed(job_.communicator, std::move(means));
  }

 private:
  [[nodiscard]] std::int64_t member_rows() const { return 2 * window_steps_ * step_rows_; }

  void fill(std::span<const WindowBatch> batches, std::int64_t first_row) {
    DeviceRows& rows = engine_->rows();
    if (maker_) {
      feeder_.upload(device_batches_.get(), batches.data(), std::ssize(batches));
      maker_->enqueue(rows,
                      {job_.batching, device_members_.value().data(), device_batches_.get(), first_row,
                       step_rows_, member_rows()},
                      members_, std::ssize(batches));
      return feeder_.wait();
    }
    // Row 0 pads a short batch, and is not trained on.
    std::vector<std::int64_t> list(batches.size() * step_rows_, 0);
    for (std::int64_t member = 0; member < members_; ++member) {
      for (auto next = list.begin(); const WindowBatch& batch : batches) {
        const std::span own(std::exchange(next, next + step_rows_), batch.positions.count);
        if (batch.is_held_out) {
          std::iota(own.begin(), own.end(), job_.members[member].held_out.first + batch.positions.first);
        } else {
          choose_epoch_rows(*source_, job_.batching, job_.members[member], batch.epoch, batch.positions.first,
                            own);
        }
      }
      rows.upload(feeder_, ListedRows(*source_, list), {.first = 0, .count = std::ssize(list)},
                  (member * member_rows()) + first_row);
    }
  }

  std::vector<Step> fill_for_steps(std::int64_t first_step, std::span<const StepScalars> scalars,
                                   std::int64_t window) {
    const std::int64_t first_row = window * window_steps_ * step_rows_;
    std::vector<WindowBatch> batches;
    std::vector<Step> steps;
    for (std::int64_t i = 0; i < std::ssize(scalars); ++i) {
      Step& step = steps.emplace_back(engine_->describe_step(job_.batching, first_step + i, scalars[i]));
      batches.push_back({.positions = step.positions, .epoch = step.epoch});
      step.positions.first = first_row + (i * step_rows_);
    }
    fill(batches, first_row);
    return steps;
  }

  Job job_;
  const RowSource* source_;
  std::int64_t members_;
  std::int64_t window_steps_;
  std::int64_t step_rows_;
  Context feeder_;
  // For a formula.
  std::optional<DeviceTable<Member>> device_members_;
  DeviceBuffer<WindowBatch> device_batches_;
  std::optional<RowMaker> maker_;

  std::unique_ptr<DeviceEngine> engine_;
};

}  // namespace

std::optional<std::int64_t> choose_window_steps(const Job& job, const RowSource& source,
                                                Precision precision) {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for the free memory");
  const RowShape& shape = source.shape();
  const std::int64_t row_bytes =
      (round_up<std::int64_t>(shape.inputs, 16) * bytes_per_value(precision)) + (4L * (shape.targets + 1));
  const bool has_formula = source.formula().has_value();
  // The GPU fills a window far sooner than the host does, so it needs a longer one to hide the waits.
  const auto window_bytes =
      static_cast<std::int64_t>(std::min<std::size_t>((has_formula ? 256 : 8) << 20, total / 16));
  const std::int64_t rows_per_step = job.sized_for_one_rank().batching.batch_size * std::ssize(job.members);
  const std::int64_t steps = std::clamp<std::int64_t>(
      window_bytes / row_bytes / rows_per_step, 1, DeviceEngine::most_steps_at_once(std::ssize(job.members)));

  const std::int64_t to_hold = has_own_rows(job) ? OwnRows(job, source).shape().rows : shape.rows;
  const bool is_short = to_hold > static_cast<std::int64_t>(free / 2) / row_bytes;
  // A row that is read only once gains nothing from being held, and a rank's own rows would come from the
  // host.
  const bool is_read_once = job.epochs <= 1 && job.members.size() == 1;
  const bool is_made_afresh = has_formula && (is_read_once || has_own_rows(job));
  const bool streams = (is_made_afresh || is_short) && to_hold > 2 * steps * rows_per_step;
  return on_any_rank(job.communicator, streams) ? std::optional(steps) : std::nullopt;
}

std::unique_ptr<Engine> make_streaming_engine(const Job& job, const RowSource& source, const Compute& compute,
                                              std::int64_t window_steps) {
  return std::make_unique<StreamingEngine>(job, source, compute, window_steps);
}

}  // namespace hingefit::cuda
