#include "verify/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace hingefit::conformance {

double roundoff(Precision precision) {
  if (precision == Precision::bf16) return 0x1p-8;
  return precision == Precision::fp16 || precision == Precision::tf32 ? 0x1p-11 : fp32_roundoff;
}

// Each layer rounds its operands on the way forward and on the way back, and fp32 sums drift with the root
// of their length.
double rounding_tolerance(const Architecture& architecture, std::int64_t rows, Precision precision) {
  const auto longest_sum = std::max<std::int64_t>(std::ranges::max(architecture.widths), rows);
  return 2 * static_cast<double>(architecture.widths.size() + (architecture.encoder ? 1 : 0)) *
         (roundoff(precision) + (fp32_roundoff * (8 + std::sqrt(longest_sum))));
}

double root_mean_square(Values values) {
  double sum = 0;
  for (const double value : values) sum += value * value;
  return std::sqrt(sum / static_cast<double>(values.size()));
}

std::vector<double> difference(Values left, Values right) {
  std::vector<double> result(left.size());
  std::ranges::transform(left, right, result.begin(), std::minus());
  return result;
}

void compare(Check& check, std::string tensor, Values actual, Values expected, double size,
             double tolerance) {
  const double distance = root_mean_square(difference(actual, expected));
  const double error = distance == 0 ? 0 : distance / size;
  const bool better = !check.tensor.empty() && error / tolerance <= check.error / check.tolerance;
  if (better || std::isnan(check.error)) return;
  check.tensor = std::move(tensor);
  check.error = error;
  check.tolerance = tolerance;
}

void compare_layers(Check& check, const Architecture& architecture, std::string_view what, Values actual,
                    Values expected, double tolerance, Values stored, double rounding) {
  std::int64_t base = 0;
  for (std::size_t member = 0; base < std::ssize(expected); ++member) {
    const std::vector<ParameterTensor> tensors = architecture.tensors();
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const auto part = [&](Values all) { return all.subspan(base + tensors[i].offset, tensors[i].count); };
      double size = root_mean_square(part(expected));
      // A short tensor can cancel by chance, so its whole layer's size is a floor.
      if (tensors[i].offset < architecture.layer_parameter_count()) {
        const Layer layer = architecture.layers()[i / 2];
        size = std::max(size, root_mean_square(expected.subspan(base + layer.weight_offset,
                                                                layer.end() - layer.weight_offset)));
      }
      const double slack = size > 0 ? rounding * root_mean_square(part(stored)) / size : 0;
      compare(check, fmt::format("member {} {} {}", member, tensors[i].name, what), part(actual),
              part(expected), size, tolerance + slack);
    }
    base += architecture.parameter_count();
  }
}

}  // namespace hingefit::conformance
