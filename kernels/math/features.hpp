#pragma once

// Piecewise-linear features of one standardised value, which let a network bend sharply wherever it has data.

#include "kernels/math/primitives.hpp"

namespace hingefit::math {

/// The identity up to `limit` either side of zero, and logarithmic beyond. A limit of 0 is no limit.
template <class T>
HINGEFIT_FORMULA T softly_limited(T z, T limit) {
  if (limit == 0 || abs(z) <= limit) return z;
  return std::copysign(limit + std::log1p(abs(z) - limit), z);
}

/// The derivative of softly_limited().
template <class T>
HINGEFIT_FORMULA T soft_limit_derivative(T z, T limit) {
  return limit == 0 || abs(z) <= limit ? T(1) : 1 / (1 + abs(z) - limit);
}

/// Rises from -1/2 at `low` to 1/2 at `high`.
HINGEFIT_FORMULA float ramp(float z, float low, float high) {
  return clamp((z - low) / (high - low), 0.0F, 1.0F) - 0.5F;
}

/// Small beside a ramp, so that a network turns to the waves only for what the ramps cannot explain.
inline constexpr float wave_amplitude = 0.125F;

/// Each frequency has two waves, a quarter of a turn apart.
inline constexpr int wave_phases = 2;
HINGEFIT_FORMULA float wave_phase(int index) { return 0.25F * static_cast<float>(index); }

/// A triangle wave with a crest at each whole number of `turns`, which must not be negative.
HINGEFIT_FORMULA float wave(float turns) {
  const float phase = turns - static_cast<float>(static_cast<int>(turns));
  return wave_amplitude * ((4 * abs(phase - 0.5F)) - 1);
}

HINGEFIT_FORMULA float wave_derivative(float turns) {
  return (turns - static_cast<float>(static_cast<int>(turns)) < 0.5F ? -4 : 4) * wave_amplitude;
}

}  // namespace hingefit::math
