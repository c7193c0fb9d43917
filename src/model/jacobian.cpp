#include <fmt/format.h>

#include <algorithm>

#include "backend/choice.hpp"
#include "data/binding.hpp"
#include "data/on_demand.hpp"
#include "hingefit/errors.hpp"
#include "model/finite_rows.hpp"
#include "model/jacobian_worker.hpp"
#include "support/thread_pool.hpp"

namespace hingefit {
namespace {

// Starting threads takes as long as some hundreds of rows, so the last caller's are kept for the next.
void run_tasks(int threads, int tasks, const ThreadPool::Work& work) {
  static std::mutex mutex;
  static std::optional<ThreadPool> kept;
  std::unique_lock lock(mutex, std::defer_lock);
  if (threads == 1 || !lock.try_lock()) return ThreadPool(threads).run(1, tasks, work);
  if (!kept || kept->size() != threads) kept.emplace(threads);
  kept->run(1, tasks, work);
}

std::int64_t count_rows(const ModelData& model, std::size_t values) {
  const std::size_t inputs = model.encoding.schema().inputs.size();
  if (values % inputs != 0)
    throw InputError(fmt::format("the model takes {} values a row, but {} were passed", inputs, values));
  return static_cast<std::int64_t>(values / inputs);
}

template <Real T>
void differentiate(const ModelData& model, std::span<const T> rows, std::span<T> results, Compute compute) {
  const std::int64_t count = count_rows(model, rows.size());
  const std::int64_t inputs = std::ssize(model.encoding.schema().inputs);
  const std::int64_t outputs = model.encoding.outputs();
  if (std::ssize(results) != count * outputs * inputs) {
    throw InputError(fmt::format("{} rows have {} x {} derivatives each, but there is room for {}", count,
                                 outputs, inputs, results.size()));
  }
  const std::int64_t passes = 1 + std::min(inputs, outputs);
  compute = compute_for_prediction({model.architecture, model.parameters}, count * passes, compute);
  const Backend* backend = &choose_backend(compute);
  if (count == 0) return;

  constexpr std::int64_t multiplications_per_thread = 1'000'000;
  const std::int64_t worthwhile =
      std::min(count, count * passes * std::ssize(model.parameters) / multiplications_per_thread);
  const bool is_on_gpu = backend == &cuda_backend();
  const int threads =
      is_on_gpu || worthwhile < 2
          ? 1
          : static_cast<int>(std::min<std::int64_t>(worthwhile, thread_allowance(compute.threads)));
  compute.threads = 1;

  constexpr std::int64_t most_kept_parameters = 1 << 22;
  const bool is_small =
      backend == &cpu_backend() && std::ssize(model.parameters) * threads <= most_kept_parameters;
  std::unique_lock lock(model.jacobian_workers->mutex, std::defer_lock);
  std::vector<std::unique_ptr<JacobianWorker>> own;
  auto& workers =
      is_small && compute.tuning.empty() && lock.try_lock() ? model.jacobian_workers->workers : own;
  workers.resize(std::max<std::size_t>(workers.size(), threads));

  // A block stays in a core's cache, unless it has to repay loading each member.
  const std::int64_t most_rows = is_on_gpu ? 1 << 16 : is_small ? 96 : 768;
  const std::int64_t most_values = is_on_gpu ? 1 << 24 : 1 << 20;
  const std::int64_t block_rows = std::clamp<std::int64_t>(
      most_values / (outputs * std::max<std::int64_t>(inputs, model.encoding.features())), 1,
      std::min(most_rows, divide_up(count, threads)));
  const auto tasks =
      static_cast<int>(std::min<std::int64_t>(divide_up(count, threads * block_rows), 16) * threads);
  run_tasks(threads, tasks, [&](std::int64_t /*phase*/, int task, int thread) {
    if (!workers[thread])
      workers[thread] = std::make_unique<JacobianWorker>(model, block_rows, compute, is_small);
    const RowRange part = part_of({.count = count}, task, tasks);
    for (std::int64_t first = part.first, end = first + part.count; first < end; first += block_rows) {
      const std::int64_t size = std::min(block_rows, end - first);
      check_finite(rows.subspan(first * inputs, size * inputs), inputs, first);
      workers[thread]->run(&rows[first * inputs], size, &results[first * outputs * inputs]);
    }
  });
}

}  // namespace

std::vector<double> Model::jacobian(std::span<const double> rows, const Compute& compute) const {
  std::vector<double> results(rows.size() * data_->encoding.outputs());
  differentiate<double>(*data_, rows, results, compute);
  return results;
}

std::vector<double> Model::jacobian(const Dataset& data, const Compute& compute) const {
  const Schema& schema = data_->encoding.schema();
  std::vector<std::vector<double>> codes(schema.inputs.size());
  std::ranges::transform(schema.inputs, codes.begin(), label_codes);
  std::vector<double> rows;
  for_each_part(data.table(), [&](const Table& part, std::int64_t /*first_row*/) {
    const Binding binding(schema, part, false);
    for (std::int64_t row = 0; row < part.rows; ++row) {
      for (std::size_t i = 0; i < codes.size(); ++i) {
        const double value = binding.inputs[i][row];
        // No label has the code of an unknown one.
        rows.push_back(codes[i].empty() || std::isnan(value) ? value
                       : value < 0                           ? max_magnitude
                                                             : codes[i][static_cast<std::size_t>(value)]);
      }
    }
  });
  data.table().check_files();
  return jacobian(rows, compute);
}

void Model::jacobian(std::span<const float> rows, std::span<float> results, const Compute& compute) const {
  differentiate(*data_, rows, results, compute);
}

}  // namespace hingefit
