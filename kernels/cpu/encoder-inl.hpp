// The input encodings, with rows across the lanes, and the update of the parameters that a batch touched.

#if defined(HINGEFIT_ENCODER_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HINGEFIT_ENCODER_INL
#undef HINGEFIT_ENCODER_INL
#else
#define HINGEFIT_ENCODER_INL
#endif

#include <algorithm>
#include <cstring>

#include "kernels/cpu/kernels.hpp"
#include "kernels/cpu/lanes-inl.hpp"
#include "kernels/math/encodings.hpp"

HWY_BEFORE_NAMESPACE();
namespace hingefit::cpu::HWY_NAMESPACE {

using Integers = hn::RebindToSigned<Floats>;
using Unsigned = hn::RebindToUnsigned<Floats>;

struct Indices {
  hn::Vec<Unsigned> v;

  Indices() = default;
  Indices(hn::Vec<Unsigned> vector) : v(vector) {}
  explicit Indices(std::uint32_t value) : v(hn::Set(Unsigned(), value)) {}
};

inline Indices operator+(Indices a, Indices b) { return hn::Add(a.v, b.v); }
inline Indices operator*(Indices a, Indices b) { return hn::Mul(a.v, b.v); }
inline Indices operator^(Indices a, Indices b) { return hn::Xor(a.v, b.v); }
inline Indices operator&(Indices a, Indices b) { return hn::And(a.v, b.v); }
inline Indices index_of(Lanes whole) { return hn::BitCast(Unsigned(), hn::ConvertTo(Integers(), whole.v)); }

// The Store of kernels/math/encodings.hpp. Lanes past the last row read as zeros.
struct EncoderLanes {
  using Number = Lanes;
  BoundPart bound;
  EncoderRows rows;
  PartGradient gradient;
  std::int64_t row;
  Condition present;

  [[nodiscard]] float* at(float* columns, int column) const { return columns + (column * rows.stride) + row; }
  [[nodiscard]] Lanes read(float* columns, int column) const {
    return select(present, load_unaligned(at(columns, column)), Lanes(0));
  }

  [[nodiscard]] Lanes input(int i) const { return read(rows.inputs, i); }
  [[nodiscard]] Lanes input_tangent(int i) const { return read(rows.input_tangents, i); }
  [[nodiscard]] Lanes feature_grad(int k) const { return read(rows.features, k); }
  [[nodiscard]] Lanes feature_tangent_grad(int k) const { return read(rows.feature_tangents, k); }
  [[nodiscard]] float constant(int i) const { return bound.constants[i]; }
  [[nodiscard]] Lanes parameter(int i) const { return Lanes(bound.parameters[i]); }
  [[nodiscard]] Lanes entry(Indices first, int k) const {
    return hn::GatherIndex(Floats(), bound.parameters + k, hn::BitCast(Integers(), first.v));
  }
  void set_feature(int k, Lanes value) const { store_unaligned(value, at(rows.features, k)); }
  void set_feature_tangent(int k, Lanes value) const { store_unaligned(value, at(rows.feature_tangents, k)); }
  void add_input_grad(int i, Lanes grad) const {
    store_unaligned(read(rows.input_grads, i) + grad, at(rows.input_grads, i));
  }
  void add_grad(std::int64_t i, Lanes grad) const {
    store(load(gradient.lane_sums + (i * lanes)) + grad, gradient.lane_sums + (i * lanes));
  }
  // One lane at a time, since two may meet the same entry.
  template <class... Grads>
  void add_entry_grads(Indices first, int k, Grads... grads) const {
    constexpr int count = sizeof...(Grads);
    using Terms [[gnu::vector_size(count * sizeof(float))]] = float;
    HWY_ALIGN std::array<std::uint32_t, lanes> places;
    HWY_ALIGN std::array<float, std::size_t{count} * lanes> terms;
    hn::Store((first + Indices(k)).v, Unsigned(), places.data());
    if constexpr (count == 1) {
      store(grads..., terms.data());
    } else {
      hn::StoreInterleaved2(grads.v..., Floats(), terms.data());
    }
#pragma GCC unroll 1
    for (std::size_t i = 0; i < lanes; ++i) {
      const std::uint32_t place = places[i];
      Terms sum;
      Terms term;
      std::memcpy(&sum, gradient.values + place, sizeof sum);
      std::memcpy(&term, &terms[count * i], sizeof term);
      sum += term;
      std::memcpy(gradient.values + place, &sum, sizeof sum);
      gradient.touched[place / lanes] = 1;
      if constexpr (count > lanes) gradient.touched[place + 1] = 1;
    }
  }
};

template <math::EncoderPass Pass, bool HasTangents, class Formula>
[[gnu::flatten, gnu::noinline]] void pass_rows_as(const BoundPart& bound, const EncoderRows& rows,
                                                  const PartGradient& gradient) {
  const math::EncoderPart part = *bound.part;  // No store can change a local.
  EncoderLanes store{bound, rows, gradient, 0, first_lanes(0)};
  for (; store.row < store.rows.count; store.row += lanes) {
    store.present =
        first_lanes(static_cast<int>(std::min<std::int64_t>(store.rows.count - store.row, lanes)));
    math::pass_through<Pass, HasTangents, Formula>(part, store);
  }
}

template <math::EncoderPass Pass>
void pass_rows(const BoundPart& bound, const EncoderRows& rows, const PartGradient& gradient = {}) {
  math::dispatch(math::Encodings{}, bound.part->kind, [&]<class Formula>(Formula) {
    rows.input_tangents != nullptr ? pass_rows_as<Pass, true, Formula>(bound, rows, gradient)
                                   : pass_rows_as<Pass, false, Formula>(bound, rows, gradient);
  });
}

inline void encode(const BoundPart& bound, const EncoderRows& rows) {
  pass_rows<math::EncoderPass::features>(bound, rows);
}

inline void add_input_grads(const BoundPart& bound, const EncoderRows& rows) {
  pass_rows<math::EncoderPass::input_grads>(bound, rows);
}

inline void add_part_gradient(const BoundPart& bound, std::span<const EncoderRows> batch,
                              const PartGradient& gradient) {
  const std::int64_t shared = math::traits_of(bound.part->kind).is_table ? 0 : bound.part->count;
  std::fill_n(gradient.lane_sums, shared * lanes, 0.0F);
  for (const EncoderRows& rows : batch) pass_rows<math::EncoderPass::parameter_grads>(bound, rows, gradient);
  for (std::int64_t i = 0; i < shared; ++i) {
    gradient.values[i] += sum_of_lanes(load(gradient.lane_sums + (i * lanes)));
    gradient.touched[i / lanes] = 1;
  }
}

inline void update_vector(const math::Update<Lanes>& rule, Lanes gradient, const PackedModel& model,
                          std::int64_t at) {
  Lanes parameter = load(model.parameters + at);
  Lanes mean = load(model.means + at);
  Lanes square = load(model.squares + at);
  rule.apply_if_touched(gradient, parameter, mean, square);
  store(parameter, model.parameters + at);
  store(mean, model.means + at);
  store(square, model.squares + at);
}

[[gnu::flatten]] inline void update_nonzero(const Block& block, const PartialGradients& gradients,
                                            const math::Update<float>& scalar_rule,
                                            const PackedModel& model) {
  const math::Update<Lanes> rule(scalar_rule);
  for (std::int64_t i = 0; i < block.size; i += lanes) {
    const Lanes gradient = load(gradients.first + i);
    if (!hn::AllTrue(Floats(), equal(gradient, Lanes(0)).mask))
      update_vector(rule, gradient, model, block.offset + i);
  }
}

// A list of the touched vectors avoids a branch on each, which would often be mispredicted.
[[gnu::flatten]] inline void update_touched(const Block& shared_block, const PartGradient& shared_gradient,
                                            const math::Update<float>& scalar_rule,
                                            const PackedModel& shared_model) {
  constexpr int word = sizeof(std::uint64_t);
  constexpr int ahead = 8;
  const Block block = shared_block;
  const PartGradient gradient = shared_gradient;
  const PackedModel model = shared_model;
  const math::Update<Lanes> rule(scalar_rule);
  std::array<std::uint32_t, 512> listed;
  for (std::int64_t vector = 0; vector * lanes < block.size;) {
    int count = 0;
    for (; vector * lanes < block.size && count + word <= std::ssize(listed); vector += word) {
      std::uint64_t marks = 0;
      std::memcpy(&marks, gradient.touched + vector, word);
      if (marks == 0) continue;
      for (int i = 0; i < word; ++i) {
        listed[count] = static_cast<std::uint32_t>((vector + i) * lanes);
        count += gradient.touched[vector + i];
      }
      std::memset(gradient.touched + vector, 0, word);
    }
    for (int i = 0; i < count; ++i) {
      const std::int64_t coming = block.offset + listed[std::min(i + ahead, count - 1)];
      for (const float* array : {model.parameters, model.means, model.squares})
        __builtin_prefetch(array + coming);
      update_vector(rule, load(gradient.values + listed[i]), model, block.offset + listed[i]);
      store(Lanes(0), gradient.values + listed[i]);
    }
  }
}

}  // namespace hingefit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
