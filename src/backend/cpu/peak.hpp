#pragma once

#include "hingefit/compute.hpp"

namespace hingefit::cpu {

/// Floating-point operations a second from a bare multiply-add loop on every thread that `compute` allows.
/// It takes about a tenth of a second.
double measure_peak_flops(const Compute& compute);

}  // namespace hingefit::cpu
