#include "hingefit/synthetic.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numbers>
#include <numeric>
#include <vector>

#include "data/npy.hpp"
#include "data/on_demand.hpp"
#include "hingefit/errors.hpp"
#include "hingefit/output_file.hpp"
#include "kernels/cpu/kernels.hpp"
#include "kernels/math/synthetic.hpp"
#include "support/text.hpp"

namespace hingefit {
namespace {

constexpr std::int64_t max_synthetic_values = std::int64_t{1} << 56;
constexpr std::int64_t fresh_rows = 100'000;

int default_inputs(SyntheticKind kind) {
  if (kind == SyntheticKind::friedman) return 10;
  return kind == SyntheticKind::zigzag || kind == SyntheticKind::sine ? 1 : 8;
}

class Generator {
 public:
  explicit Generator(const SyntheticOptions& options)
      : task_{.kind = options.kind,
              .inputs = options.inputs.value_or(default_inputs(options.kind)),
              .random = math::Random(options.seed)} {
    const int fewest = options.kind == SyntheticKind::friedman ? 5 : 1;
    if (task_.inputs < fewest || task_.inputs >= max_columns) {
      throw OptionError(
          fmt::format("--inputs is {}; it must be from {} to {}", task_.inputs, fewest, max_columns - 1));
    }
    if (const std::int64_t most = max_synthetic_values / width(); options.rows < 1 || options.rows > most) {
      throw OptionError(fmt::format("--rows is {}; it must be from 1 to {}", options.rows, most));
    }
    const double loudest = options.kind == SyntheticKind::classes ? 0.5 : 1e30;
    if (std::isnan(options.noise) || options.noise < 0 || options.noise > loudest) {
      throw OptionError(fmt::format("--noise is {}; it must be from 0 to {}", options.noise, loudest));
    }
    task_.noise = static_cast<float>(options.noise);
    teacher_ = task_.make_teacher();
    if (!teacher_.empty()) task_.teacher = teacher_.data();
  }
  Generator(const Generator&) = delete;
  Generator& operator=(const Generator&) = delete;

  [[nodiscard]] const math::SyntheticTask& task() const { return task_; }
  [[nodiscard]] int width() const { return task_.inputs + 1; }

  void make_rows(std::span<const std::int64_t> rows, float* inputs, float* targets) const {
    cpu::supported_kernels().front()->make_rows(task_, rows, inputs, targets);
  }

  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> names;
    for (int i = 1; i < width(); ++i) names.push_back(task_.inputs == 1 ? "x" : fmt::format("x{}", i));
    names.emplace_back("y");
    return names;
  }

 private:
  math::SyntheticTask task_;
  std::vector<math::SyntheticTask::OfUnits> teacher_;
};

Metrics noise_floor(const SyntheticOptions& options) {
  const double noise = options.noise;
  if (options.kind != SyntheticKind::classes) {
    return {.rmse = noise, .mae = noise * std::sqrt(2 / std::numbers::pi)};
  }
  return {.accuracy = 1 - noise,
          .log_loss = noise == 0 ? 0 : -(noise * std::log(noise)) - ((1 - noise) * std::log1p(-noise))};
}

}  // namespace

Dataset synthesize(const SyntheticOptions& options) {
  const auto generator = std::make_shared<const Generator>(options);
  Table table =
      on_demand_table({.rows = options.rows,
                       .inputs = generator->task().inputs,
                       .names = generator->names(),
                       .classes = options.kind == SyntheticKind::classes,
                       .read = [generator](std::span<const std::int64_t> rows, float* inputs,
                                           float* targets) { generator->make_rows(rows, inputs, targets); }},
                      std::string(name_of(options.kind)), &generator->task());
  table.layout = fmt::format("synthetic {} rows", name_of(options.kind));
  return Dataset(std::make_shared<Table>(std::move(table)));
}

SyntheticScore score_on_fresh_rows(const Model& model, const SyntheticOptions& options,
                                   const PredictOptions& predict) {
  const Generator generator(options);
  const auto read_beyond = [&](std::span<const std::int64_t> rows, float* inputs, float* targets) {
    std::vector<std::int64_t> beyond(rows.begin(), rows.end());
    for (std::int64_t& row : beyond) row += options.rows;
    generator.make_rows(beyond, inputs, targets);
  };
  const Dataset fresh = rows_on_demand({.rows = fresh_rows,
                                        .inputs = generator.task().inputs,
                                        .names = generator.names(),
                                        .read = read_beyond});
  return {.fresh = model.evaluate(fresh, predict), .floor = noise_floor(options)};
}

void write_synthetic(const SyntheticOptions& options, const std::filesystem::path& path) {
  const Generator generator(options);
  const bool as_npy = folded(path.extension().string()) == ".npy";
  OutputFile output(path);
  output.write(as_npy ? npy_header(options.rows, generator.width())
                      : fmt::format("{}\n", fmt::join(generator.names(), ",")));
  const std::size_t width = generator.task().inputs;
  std::vector<std::int64_t> rows(1 + ((1 << 16) / width));
  std::vector<float> inputs(rows.size() * width);
  std::vector<float> targets(rows.size());
  fmt::memory_buffer bytes;
  const auto append = [&](std::span<const float> values) {
    if (as_npy) {
      bytes.append(std::string_view(reinterpret_cast<const char*>(values.data()), values.size_bytes()));
    } else {
      for (const float value : values) fmt::format_to(fmt::appender(bytes), FMT_COMPILE("{},"), value);
    }
  };
  for (std::int64_t first = 0; first < options.rows; first += std::ssize(rows)) {
    rows.resize(std::min(std::ssize(rows), options.rows - first));
    std::iota(rows.begin(), rows.end(), first);
    generator.make_rows(rows, inputs.data(), targets.data());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      append(std::span(inputs).subspan(i * width, width));
      append(std::span(targets).subspan(i, 1));
      if (!as_npy) bytes[bytes.size() - 1] = '\n';
    }
    output.write({bytes.data(), bytes.size()});
    bytes.clear();
  }
  output.commit();
}

}  // namespace hingefit
