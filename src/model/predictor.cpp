#include "hingefit/predictor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "backend/cpu/cpu_inference.hpp"
#include "backend/cpu/packing.hpp"
#include "backend/cpu/plan.hpp"
#include "hingefit/errors.hpp"
#include "model/finite_rows.hpp"
#include "model/model.hpp"

namespace hingefit {
namespace {

constexpr std::int64_t stack_floats = 16 << 10;
constexpr int stack_results = 256;
constexpr double cycles_worth_sharing = 20'000;

const cpu::Kernels& best_kernels() { return *cpu::supported_kernels().front(); }

// A tile, and then every member's outputs for it.
std::int64_t scratch_floats(const cpu::PackedNetwork& layout, int members) {
  return layout.tile_floats + (std::int64_t{members} * layout.tile_rows * layout.layers.back().outputs);
}

int tile_rows_that_fit_the_stack(const ModelData& model) {
  for (const int rows : {48, 16}) {
    const auto layout =
        cpu::pack_network(model.architecture, best_kernels(), {.rows = rows, .encodes = true});
    if (scratch_floats(layout, model.members()) <= stack_floats) return rows;
  }
  return 1;
}

}  // namespace

class Predictor::Prepared {
 public:
  Prepared(const Model& model, int threads)
      : model_(model),
        networks_({.architecture = model.data().architecture, .parameters = model.data().parameters},
                  best_kernels(), tile_rows_that_fit_the_stack(model.data())),
        inputs_(static_cast<int>(model.data().encoding.schema().inputs.size())),
        outputs_(model.data().encoding.outputs()),
        scratch_floats_(scratch_floats(networks_.layout(), networks_.members())),
        rows_worth_sharing_(
            1 + static_cast<std::int64_t>(cycles_worth_sharing / model.members() /
                                          cpu::forward_cycles(model.data().architecture, best_kernels()))),
        pool_(threads) {}

  [[nodiscard]] int inputs() const { return inputs_; }
  [[nodiscard]] int outputs() const { return outputs_; }

  template <Real T>
  void predict(std::span<const T> rows, std::span<T> results) const {
    const std::int64_t count = std::ssize(rows) == inputs_ ? 1 : std::ssize(rows) / inputs_;
    if (count * inputs_ != std::ssize(rows) || count * outputs_ != std::ssize(results)) {
      throw InputError(
          fmt::format("the model takes {} values a row and gives {}, but {} were passed with room for {}",
                      inputs_, outputs_, rows.size(), results.size()));
    }
    const std::int64_t parts = std::min<std::int64_t>(count / rows_worth_sharing_, 4L * pool_.size());
    // The pool serves one caller at a time, and any other does its own work.
    if (std::unique_lock lock(pool_mutex_, std::defer_lock);
        pool_.size() > 1 && parts > 1 && lock.try_lock()) {
      std::atomic<bool> failed = false;
      pool_.run(1, static_cast<int>(parts), [&](std::int64_t /*phase*/, int part, int /*thread*/) {
        const std::int64_t first = count * part / parts;
        const std::int64_t size = (count * (part + 1) / parts) - first;
        try {
          predict_alone(rows.subspan(first * inputs_, size * inputs_), size,
                        results.subspan(first * outputs_));
        } catch (const std::exception&) {
          failed = true;  // The caller's thread then meets the fault itself.
        }
      });
      if (!failed) return;
    }
    predict_alone(rows, count, results);
  }

 private:
  template <Real T>
  void predict_alone(std::span<const T> rows, std::int64_t count, std::span<T> results) const {
    check_finite(rows, inputs_);
    if (scratch_floats_ <= stack_floats && outputs_ <= stack_results) {
      alignas(64) std::array<float, stack_floats> scratch;
      std::array<double, stack_results> decoded;
      return predict_in(scratch.data(), decoded.data(), rows.data(), count, results.data());
    }
    // So large a model allocates on each thread's first call.
    thread_local AlignedFloats scratch;
    thread_local std::int64_t capacity = 0;
    thread_local std::vector<double> decoded;
    if (capacity < scratch_floats_) scratch = AlignedFloats(scratch_floats_);
    capacity = std::max(capacity, scratch_floats_);
    decoded.resize(std::max<std::size_t>(decoded.size(), std::max(outputs_, stack_results)));
    predict_in(scratch.data(), decoded.data(), rows.data(), count, results.data());
  }

  template <Real T>
  void predict_in(float* scratch, double* decoded, const T* rows, std::int64_t count, T* results) const {
    const Encoding& encoding = model_.data().encoding;
    const cpu::PackedNetwork& layout = networks_.layout();
    const cpu::TileMatrix& in = layout.layers.front().in;
    float* outputs = scratch + layout.tile_floats;
    for (std::int64_t done = 0; done < count; done += layout.tile_rows) {
      const cpu::Tile tile{.memory = scratch,
                           .rows = static_cast<int>(std::min<std::int64_t>(layout.tile_rows, count - done))};
      // With no hidden layer, the padding after a row is multiplied by zero, so it must be finite.
      if (layout.layers.size() == 1) std::fill_n(tile.at(in), tile.rows * in.stride, 0.0F);
      encoding.encode_rows(rows + (done * inputs_), tile.rows, tile.at(layout.inputs), layout.inputs.stride);
      const std::int64_t member_stride = std::int64_t{tile.rows} * outputs_;
      for (int member = 0; member < networks_.members(); ++member) {
        networks_.forward(member, tile, outputs + (member * member_stride));
      }
      for (int row = 0, some = 0; row < tile.rows; row += some) {
        some = tile.rows == 1 ? 1 : std::clamp(stack_results / outputs_, 1, tile.rows - row);
        encoding.decode_rows(outputs + (std::int64_t{row} * outputs_), some, networks_.members(),
                             member_stride, decoded);
        results = std::transform(decoded, decoded + (std::int64_t{some} * outputs_), results,
                                 [](double value) { return static_cast<T>(value); });
      }
    }
  }

  Model model_;
  cpu::PackedNetworks networks_;
  int inputs_;
  int outputs_;
  std::int64_t scratch_floats_;
  std::int64_t rows_worth_sharing_;
  mutable std::mutex pool_mutex_;
  mutable ThreadPool pool_;
};

Predictor::Predictor(const Model& model, int threads) {
  if (threads < 1) throw OptionError(fmt::format("a Predictor needs at least one thread, not {}", threads));
  prepared_ = std::make_shared<const Prepared>(model, threads);
}

int Predictor::inputs() const { return prepared_->inputs(); }
int Predictor::outputs() const { return prepared_->outputs(); }

void Predictor::predict(std::span<const float> rows, std::span<float> results) const {
  prepared_->predict(rows, results);
}
void Predictor::predict(std::span<const double> rows, std::span<double> results) const {
  prepared_->predict(rows, results);
}

}  // namespace hingefit
