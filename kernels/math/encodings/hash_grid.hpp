#pragma once

#include "kernels/math/encodings/traits.hpp"

namespace hingefit::math {

/// One level of Müller et al.'s multiresolution grid (arXiv 2201.05989). Its parameters are [entry][feature].
struct HashGrid {
  static constexpr auto id = EncodingKind::hash_grid;
  static constexpr EncodingTraits traits{.fewest_inputs = 1,
                                         .most_inputs = max_part_inputs,
                                         .has_parameters = true,
                                         .is_table = true,
                                         .levels = 16,
                                         .most_levels = 32,
                                         .features = 2};

  /// The cell that a row lies in. Bit d of a corner's number says which end of axis d it is at.
  template <int Axes, class Row>
  struct Cell {
    using T = typename Row::Number;
    using Plain = typename Row::Plain;
    using Index = decltype(index_of(Plain(0)));
    static constexpr int corners = 1 << Axes;
    T rise[Axes];
    Index first[corners];  ///< Of each corner's parameters.

    HINGEFIT_FORMULA Cell(const EncoderPart& part, const Row& row) {
      first[0] = Index(0);
      HINGEFIT_UNROLL
      for (int axis = 0; axis < Axes; ++axis) {
        const T place = from_0_to_1(place_in_box(part, row, axis)) * T(part.cells[axis]);
        const Plain cell = minimum(floor(plain(place)), Plain(part.cells[axis] - 1));
        const T within = place - T(cell);
        rise[axis] = part.is_smooth ? within * within * multiply_add(within, T(-2), T(3)) : within;
        const Index near = index_of(cell) * Index(part.stride[axis]);
        const Index far = near + Index(part.stride[axis]);
        const int known = 1 << axis;
        // With a fixed count, nvcc keeps the corners in registers.
        HINGEFIT_UNROLL
        for (int i = 0; i < corners / 2; ++i) {
          if (i >= known) continue;
          first[i + known] = part.is_hashed ? first[i] ^ far : first[i] + far;
          first[i] = part.is_hashed ? first[i] ^ near : first[i] + near;
        }
      }
      const Index mask(part.is_hashed ? part.entries - 1 : ~0U);
      HINGEFIT_UNROLL
      for (int i = 0; i < corners; ++i) first[i] = (first[i] & mask) * Index(part.features);
    }

    template <int Axis = Axes - 1, int Corner = 0>
    [[nodiscard]] HINGEFIT_FORMULA T interpolate(const Row& row, int feature) const {
      if constexpr (Axis < 0) {
        return T(row.entry(first[Corner], feature));
      } else {
        const T near = interpolate<Axis - 1, Corner>(row, feature);
        return multiply_add(interpolate<Axis - 1, Corner + (1 << Axis)>(row, feature) - near, rise[Axis],
                            near);
      }
    }

    template <int Axis = Axes - 1, int Corner = 0>
    HINGEFIT_FORMULA void share_out(Row& row, int feature, auto... grads) const {
      if constexpr (Axis < 0) {
        row.add_entry_grads(first[Corner], feature, grads...);
      } else {
        share_out<Axis - 1, Corner>(row, feature, (grads * (T(1) - rise[Axis]))...);
        share_out<Axis - 1, Corner + (1 << Axis)>(row, feature, (grads * rise[Axis])...);
      }
    }
  };

  template <int Axes = max_part_inputs, class Row>
  HINGEFIT_FORMULA static void features(const EncoderPart& part, Row& row) {
    if constexpr (Axes > 1) {
      if (part.inputs < Axes) return features<Axes - 1>(part, row);
    }
    const Cell<Axes, Row> cell(part, row);
    HINGEFIT_NO_UNROLL
    for (int k = 0; k < part.features; ++k) row.emit(k, cell.interpolate(row, k));
  }

  template <int Axes = max_part_inputs, class Row>
  HINGEFIT_FORMULA static void parameter_grads(const EncoderPart& part, Row& row) {
    if constexpr (Axes > 1) {
      if (part.inputs < Axes) return parameter_grads<Axes - 1>(part, row);
    }
    const Cell<Axes, Row> cell(part, row);
    // A pair of features can be added to as one.
    const int step = 2 - (part.features % 2);
    HINGEFIT_NO_UNROLL
    for (int k = 0; k < part.features; k += step) {
      step == 2 ? cell.share_out(row, k, row.feature_grad(k), row.feature_grad(k + 1))
                : cell.share_out(row, k, row.feature_grad(k));
    }
  }
};

}  // namespace hingefit::math
