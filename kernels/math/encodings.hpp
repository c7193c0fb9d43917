#pragma once

// The input encodings, and the passes through one part of them.
//
// A back end brings a Store: one row, or a vector of rows, with a part's parameters. Its `Number` reads
//
//   input(i), input_tangent(i), feature_grad(k), feature_tangent_grad(k)    by the network's numbering
//   parameter(i), entry(first, k), constant(i)                              by the part's
//
// and goes to set_feature(), set_feature_tangent(), add_input_grad(), add_grad() and add_entry_grads(), which
// takes one feature or two.

#include "kernels/math/encodings/embedding.hpp"
#include "kernels/math/encodings/frequency.hpp"
#include "kernels/math/encodings/hash_grid.hpp"
#include "kernels/math/encodings/periodic.hpp"
#include "kernels/math/encodings/piecewise_linear.hpp"
#include "kernels/math/encodings/spherical_harmonics.hpp"
#include "kernels/math/encodings/unchanged.hpp"
#include "kernels/math/list.hpp"

namespace hingefit::math {

using Encodings =
    List<HashGrid, Unchanged, Frequency, SphericalHarmonics, PiecewiseLinear, Periodic, Embedding>;
static_assert(Encodings::covers<EncodingKind>());

inline EncodingTraits traits_of(EncodingKind kind) {
  return dispatch(Encodings{}, kind, []<class Formula>(Formula) { return Formula::traits; });
}

/// The row that a formula sees.
///
/// With tangents, the way back is itself differentiated along them: the gradient of g f(x) + h f'(x) v is the
/// tangent of the first-order pass at x + e v, with the features' gradient h + e g.
template <class Store, bool HasTangents>
struct EncoderRow {
  using Plain = typename Store::Number;
  using Number = std::conditional_t<HasTangents, Dual<Plain>, Plain>;
  const EncoderPart& part;
  Store& store;

  [[nodiscard]] HINGEFIT_FORMULA Number input(int axis) const {
    if constexpr (HasTangents) {
      return {store.input(part.input[axis]), store.input_tangent(part.input[axis])};
    } else {
      return store.input(part.input[axis]);
    }
  }
  [[nodiscard]] HINGEFIT_FORMULA Number feature_grad(int k) const {
    if constexpr (HasTangents) {
      return {store.feature_tangent_grad(part.first_feature + k), store.feature_grad(part.first_feature + k)};
    } else {
      return store.feature_grad(part.first_feature + k);
    }
  }
  HINGEFIT_FORMULA void emit(int k, Number feature) {
    if constexpr (HasTangents) {
      store.set_feature_tangent(part.first_feature + k, feature.tangent);
    } else {
      store.set_feature(part.first_feature + k, feature);
    }
  }
  HINGEFIT_FORMULA static Plain result(Number grad) {
    if constexpr (HasTangents) {
      return grad.tangent;
    } else {
      return grad;
    }
  }

  [[nodiscard]] HINGEFIT_FORMULA float constant(int i) const { return store.constant(i); }
  [[nodiscard]] HINGEFIT_FORMULA Plain parameter(int i) const { return store.parameter(i); }
  [[nodiscard]] HINGEFIT_FORMULA Plain entry(auto first, int k) const { return store.entry(first, k); }
  HINGEFIT_FORMULA void add_grad(int i, Number grad) { store.add_grad(i, result(grad)); }
  HINGEFIT_FORMULA void add_entry_grads(auto first, int k, auto... grads) {
    store.add_entry_grads(first, k, result(grads)...);
  }
};

/// Sums each feature's derivative along one axis, times its gradient.
template <class Row>
struct AlongAxis : Row {
  using Inner = typename Row::Number;
  using Number = Dual<Inner>;
  int axis;
  Inner sum;

  [[nodiscard]] HINGEFIT_FORMULA Number input(int other) const {
    return {Row::input(other), Inner(other == axis ? 1.0F : 0.0F)};
  }
  HINGEFIT_FORMULA void emit(int k, Number feature) {
    sum = multiply_add(Row::feature_grad(k), feature.tangent, sum);
  }
};

enum class EncoderPass : std::uint8_t {
  features,  ///< With tangents, it gives only those of the features.
  parameter_grads,
  input_grads,
};

template <EncoderPass Pass, bool HasTangents, class Formula, class Store>
HINGEFIT_FORMULA void pass_through(const EncoderPart& part, Store& store) {
  using Row = EncoderRow<Store, HasTangents>;
  Row row{part, store};
  if constexpr (Pass == EncoderPass::features) {
    Formula::features(part, row);
  } else if constexpr (Pass == EncoderPass::input_grads) {
    HINGEFIT_NO_UNROLL
    for (int axis = 0; axis < part.inputs; ++axis) {
      AlongAxis<Row> along{row, axis, typename Row::Number(0)};
      Formula::features(part, along);
      store.add_input_grad(part.input[axis], Row::result(along.sum));
    }
  } else if constexpr (Formula::traits.has_parameters) {
    Formula::parameter_grads(part, row);
  }
}

/// The same, for a back end that takes one row at a time.
template <EncoderPass Pass, bool HasTangents, class Store>
HINGEFIT_FORMULA void pass_through(const EncoderPart& part, Store& store) {
  dispatch(Encodings{}, part.kind, [&]<class Formula>(Formula) HINGEFIT_INLINE {
    pass_through<Pass, HasTangents, Formula>(part, store);
  });
}

}  // namespace hingefit::math
