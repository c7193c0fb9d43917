// A loss and its gradient in double precision, for small networks. Rows run across the lanes.

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "kernels/cpu/precise_rows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/precise_kernels.cpp"
#include <hwy/foreach_target.h>

// After foreach_target.h.
#include <hwy/highway.h>

// After highway.h, which it relies on.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace hingefit::cpu::HWY_NAMESPACE {
namespace precise {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<double>;
constexpr std::int64_t lanes = hn::MaxLanes(Tag());
constexpr std::int64_t tile_rows = PreciseRows::tile_rows;

// Enough of a number for the activations that are made of exponentials.
struct Doubles {
  hn::Vec<Tag> v;

  Doubles() = default;
  Doubles(hn::Vec<Tag> vector) : v(vector) {}
  explicit Doubles(double value) : v(hn::Set(Tag(), value)) {}
};

inline Doubles load(const double* from) { return hn::LoadU(Tag(), from); }
inline void store(Doubles x, double* to) { hn::StoreU(x.v, Tag(), to); }
inline Doubles operator+(Doubles a, Doubles b) { return hn::Add(a.v, b.v); }
inline Doubles operator-(Doubles a, Doubles b) { return hn::Sub(a.v, b.v); }
inline Doubles operator*(Doubles a, Doubles b) { return hn::Mul(a.v, b.v); }
inline Doubles operator-(Doubles a) { return hn::Neg(a.v); }
inline Doubles multiply_add(Doubles a, Doubles b, Doubles c) { return hn::MulAdd(a.v, b.v, c.v); }
inline Doubles logistic(Doubles x) {
  const auto power = hn::Exp(Tag(), hn::Min(hn::Max(hn::Neg(x.v), Doubles(-700).v), Doubles(700).v));
  return hn::Div(Doubles(1).v, hn::Add(Doubles(1).v, power));
}
inline Doubles tanh(Doubles x) { return multiply_add(logistic(x + x), Doubles(2), Doubles(-1)); }

// Each of `count` lines of `out` is its start plus the weighted lines of `in`.
struct Combination {
  const double* weights;
  std::int64_t out_stride;
  std::int64_t in_stride;
  const double* starts;  ///< Null for zeros.
  const double* in;
  int depth;
};

template <int Lines>
void combine_lines(const Combination& how, std::int64_t line, double* out) {
  constexpr int vectors = 4;
  for (std::int64_t row = 0; row < tile_rows; row += vectors * lanes) {
    std::array<Doubles, std::size_t{Lines} * vectors> sums;
#pragma GCC unroll 8
    for (int i = 0; i < Lines * vectors; ++i)
      sums[i] = Doubles(how.starts != nullptr ? how.starts[line + (i / vectors)] : 0);
    for (std::int64_t k = 0; k < how.depth; ++k) {
#pragma GCC unroll 8
      for (int i = 0; i < Lines * vectors; ++i) {
        sums[i] = multiply_add(
            Doubles(how.weights[((line + (i / vectors)) * how.out_stride) + (k * how.in_stride)]),
            load(how.in + (k * tile_rows) + row + (i % vectors * lanes)), sums[i]);
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < Lines * vectors; ++i)
      store(sums[i], out + ((line + (i / vectors)) * tile_rows) + row + (i % vectors * lanes));
  }
}

[[gnu::flatten]] void combine(const Combination how, int count, double* out) {
  int line = 0;
  for (; line + 2 <= count; line += 2) combine_lines<2>(how, line, out);
  if (line < count) combine_lines<1>(how, line, out);
}

template <class Act>
[[gnu::flatten]] void activate(double* values, double* derivatives, std::int64_t count) {
  if constexpr (Act::id == Activation::tanh || Act::id == Activation::sigmoid ||
                Act::id == Activation::silu) {
    for (std::int64_t i = 0; i < count; i += lanes) {
      const Doubles z = load(values + i);
      const Doubles value = Act::value(z);
      store(value, values + i);
      store(Act::derivative(z, value), derivatives + i);
    }
  } else {
    for (std::int64_t i = 0; i < count; ++i) {
      const math::Activated<double> activated = math::activate(Act{}, values[i]);
      values[i] = activated.value;
      derivatives[i] = activated.derivative;
    }
  }
}

// Adds to a vector of sums for each of a layer's weights, and then for each bias.
[[gnu::flatten]] void add_gradient(const double* in, int inputs, const double* grads, int outputs,
                                   double* sums) {
  double* bias_sums = sums + (lanes * inputs * outputs);
  for (std::int64_t unit = 0; unit < outputs; ++unit, grads += tile_rows) {
    std::array<Doubles, tile_rows / lanes> own;
    Doubles bias = load(bias_sums + (unit * lanes));
#pragma GCC unroll 32
    for (std::size_t v = 0; v < own.size(); ++v) bias = bias + (own[v] = load(grads + (v * lanes)));
    store(bias, bias_sums + (unit * lanes));
    for (std::int64_t i = 0; i < inputs; ++i, sums += lanes) {
      Doubles sum = load(sums);
#pragma GCC unroll 32
      for (std::size_t v = 0; v < own.size(); ++v)
        sum = multiply_add(own[v], load(in + (i * tile_rows) + (v * lanes)), sum);
      store(sum, sums);
    }
  }
}

// Replaces the outputs by the loss's derivatives. Rows past the last get zeros.
double take_loss(const PreciseRows& rows, std::int64_t first, double* outputs) {
  const math::LossSettings& loss = *rows.loss;
  const int count = rows.widths.back();
  double total = 0;
  for (std::int64_t row = 0; row < tile_rows; ++row) {
    const auto output = [&](int i) -> double& { return outputs[(i * tile_rows) + row]; };
    const float* targets =
        rows.values + (std::min(first + row, rows.count - 1) * rows.stride) + rows.widths.front();
    const double weight = first + row >= rows.count ? 0
                          : rows.is_weighted        ? targets[loss.terms_per_row(count)]
                                                    : 1;
    const auto softmax =
        loss.classifies() ? math::Softmax<double>::of(count, output) : math::Softmax<double>();
    for (int i = 0; i < count; ++i) {
      const auto term = loss.classifies() ? softmax.term(output(i), static_cast<int>(targets[0]) == i ? 1 : 0)
                                          : loss.term<double>(i, output(i), targets[i]);
      total += weight * term.value;
      output(i) = weight * term.derivative;
    }
  }
  return total;
}

}  // namespace precise

double precise_pass(const PreciseRows& rows, const double* parameters, double* gradient) {
  using precise::tile_rows;
  const std::span<const int> widths = rows.widths;
  const std::int64_t tile_size = tile_rows * std::reduce(widths.begin(), widths.end(), std::int64_t{0});
  const auto size_of = [&](std::size_t layer) { return (widths[layer] + 1L) * widths[layer + 1]; };
  const std::size_t layers = widths.size() - 1;
  std::int64_t count = 0;
  for (std::size_t layer = 0; layer < layers; ++layer) count += size_of(layer);
  double* const sums = rows.scratch + (2 * tile_size);
  std::fill_n(sums, count * precise::lanes, 0.0);

  double loss = 0;
  for (std::int64_t first = 0; first < rows.count; first += tile_rows) {
    // Each layer's derivatives lie a tile after its values.
    double* values = rows.scratch;
    for (std::int64_t row = 0; row < tile_rows; ++row) {
      const float* inputs = rows.values + (std::min(first + row, rows.count - 1) * rows.stride);
      for (int i = 0; i < widths.front(); ++i) values[(i * tile_rows) + row] = inputs[i];
    }
    std::int64_t offset = 0;
    for (std::size_t layer = 0; layer < layers; offset += size_of(layer++)) {
      const double* weights = parameters + offset;
      const double* in = std::exchange(values, values + (widths[layer] * tile_rows));
      const int outputs = widths[layer + 1];
      precise::combine({weights, widths[layer], 1, weights + size_of(layer) - outputs, in, widths[layer]},
                       outputs, values);
      if (layer + 1 == layers) continue;
      math::with_activation(rows.activation, [&]<class Act>(Act) {
        precise::activate<Act>(values, values + tile_size, outputs * tile_rows);
      });
    }
    loss += precise::take_loss(rows, first, values);
    for (std::size_t layer = gradient != nullptr ? layers : 0; layer-- > 0;) {
      offset -= size_of(layer);
      const double* grads = std::exchange(values, values - (widths[layer] * tile_rows));
      precise::add_gradient(values, widths[layer], grads, widths[layer + 1],
                            sums + (offset * precise::lanes));
      if (layer == 0) break;
      precise::combine({parameters + offset, 1, widths[layer], nullptr, grads, widths[layer + 1]},
                       widths[layer], values);
      for (std::int64_t i = 0; i < widths[layer] * tile_rows; ++i) values[i] *= values[tile_size + i];
    }
  }
  for (std::int64_t i = 0; gradient != nullptr && i < count; ++i)
    gradient[i] += std::reduce(sums + (i * precise::lanes), sums + ((i + 1) * precise::lanes));
  return loss;
}

}  // namespace hingefit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
