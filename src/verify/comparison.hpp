#pragma once

#include <span>
#include <string>
#include <vector>

#include "hingefit/verify.hpp"
#include "nn/architecture.hpp"

namespace hingefit::conformance {

using Values = std::span<const double>;

inline constexpr double fp32_roundoff = 0x1p-24;
/// An output is a sum of terms of about this size, however nearly they cancel.
inline constexpr double size_of_terms = 0.25;

/// Of a matmul's operands. Every engine adds the matmuls in fp32 or better.
double roundoff(Precision precision);
/// The relative error that rounding accounts for, where sums run over a layer or over `rows`.
double rounding_tolerance(const Architecture& architecture, std::int64_t rows, Precision precision);

double root_mean_square(Values values);
std::vector<double> difference(Values left, Values right);

/// Keeps in `check` the comparison that uses the most of its tolerance. `size` is what errors are relative
/// to.
void compare(Check& check, std::string tensor, Values actual, Values expected, double size, double tolerance);

/// Compares arrays of [member][parameter], a tensor at a time. `rounding` is the relative error, in the
/// values `stored`, that storing them in fp32 accounts for.
void compare_layers(Check& check, const Architecture& architecture, std::string_view what, Values actual,
                    Values expected, double tolerance, Values stored, double rounding);

}  // namespace hingefit::conformance
