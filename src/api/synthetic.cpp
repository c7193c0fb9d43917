#include "hingefit/synthetic.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <vector>

#include "core/table.hpp"
#include "core/text.hpp"
#include "hingefit/errors.hpp"
#include "hingefit/output_file.hpp"
#include "io/npy.hpp"
#include "kernels/math/synthetic.hpp"

namespace hingefit {
namespace {

constexpr std::int64_t max_synthetic_values = std::int64_t{1} << 56;

class Generator {
 public:
  explicit Generator(const SyntheticOptions& options)
      : task_{.kind = options.kind,
              .inputs = options.inputs.value_or(options.kind == SyntheticKind::zigzag ? 1 : 8),
              .noise = static_cast<float>(options.noise),
              .random = math::Random(options.seed)} {
    if (task_.inputs < 1 || task_.inputs >= max_columns) {
      throw OptionError(
          fmt::format("--inputs is {}; it must be from 1 to {}", task_.inputs, max_columns - 1));
    }
    if (const std::int64_t most = max_synthetic_values / width(); options.rows < 1 || options.rows > most) {
      throw OptionError(fmt::format("--rows is {}; it must be from 1 to {}", options.rows, most));
    }
    if (std::isnan(options.noise) || options.noise < 0 || options.noise > 1e30) {
      throw OptionError(fmt::format("--noise is {}; it must be from 0 to 1e30", options.noise));
    }
    if (options.kind != SyntheticKind::teacher) return;
    for (int i = 0; i < task_.teacher_size(); ++i) teacher_.push_back(task_.teacher_value(i));
    task_.teacher = teacher_.data();
  }
  Generator(const Generator&) = delete;
  Generator& operator=(const Generator&) = delete;

  [[nodiscard]] int width() const { return task_.inputs + 1; }
  void make_row(std::int64_t row, float* values) const { values[task_.inputs] = task_.make_row(row, values); }

  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> names;
    for (int i = 1; i < width(); ++i) names.push_back(task_.inputs == 1 ? "x" : fmt::format("x{}", i));
    names.emplace_back("y");
    return names;
  }

 private:
  math::SyntheticTask task_;
  std::vector<float> teacher_;
};

}  // namespace

Dataset synthesize(const SyntheticOptions& options) {
  const Generator generator(options);
  const auto values = std::make_shared<std::vector<float>>(options.rows * generator.width());
  for (std::int64_t row = 0; row < options.rows; ++row)
    generator.make_row(row, &(*values)[row * generator.width()]);
  const auto table =
      std::make_shared<Table>(table_of(MatrixView::row_major(values->data(), options.rows, generator.width()),
                                       {}, {.names = generator.names()}, std::string(name_of(options.kind))));
  table->layout = fmt::format("a synthetic {}", name_of(options.kind));
  table->storage = {values};
  return Dataset(table);
}

void write_synthetic(const SyntheticOptions& options, const std::filesystem::path& path) {
  const Generator generator(options);
  const bool as_npy = folded(path.extension().string()) == ".npy";
  OutputFile output(path);
  output.write(as_npy ? npy_header(options.rows, generator.width())
                      : fmt::format("{}\n", fmt::join(generator.names(), ",")));
  std::vector<float> values(generator.width());
  fmt::memory_buffer bytes;
  for (std::int64_t row = 0; row < options.rows; ++row) {
    generator.make_row(row, values.data());
    if (as_npy) {
      bytes.append(
          std::string_view(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)));
    } else {
      for (const float value : values) fmt::format_to(fmt::appender(bytes), FMT_COMPILE("{},"), value);
      bytes[bytes.size() - 1] = '\n';
    }
    if (bytes.size() < 1 << 18 && row + 1 < options.rows) continue;
    output.write({bytes.data(), bytes.size()});
    bytes.clear();
  }
  output.commit();
}

}  // namespace hingefit
