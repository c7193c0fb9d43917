#pragma once

// The kernels between the matmuls of a second-order pass. A matmul takes the values and their tangents
// together.

#include "kernels/cuda/layered/sweep.cuh"

namespace hingefit::cuda::layered {

struct TangentKernel : TangentArguments {
  static constexpr int max_threads = block_threads;
  static constexpr int min_blocks = 2;
  static constexpr int n = vector_size<float>;

 protected:
  /// Rewrites each of this thread's values in `target`, and their tangents, by change(its index, the
  /// activation there, the tangent of its sum, value, tangent).
  template <bool Reads, class Change>
  __device__ __forceinline__ void rewrite(const Place& place, const Matrices& target, Change change) const {
    if (!place.has_column) return;
    const Floats<n> biases = load<n>(place.in<float>(layer.biases));
#pragma unroll 1
    for (int row = place.first_row; row < sweep.rows; row += place.row_step) {
      Floats<n> sums = load<n>(place.in<float>(layer.sums, row));
      sums += biases;
      const Floats<n> tangent_sums = load<n>(place.in<float>(layer.sums, sweep.rows + row));
      Floats<n> values = Reads ? load<n>(place.in<float>(target, row)) : Floats<n>{};
      Floats<n> tangents = Reads ? load<n>(place.in<float>(target, sweep.rows + row)) : Floats<n>{};
      const auto apply = [&](auto formula) {
#pragma unroll
        for (int i = 0; i < n; ++i)
          change(i, math::activate(formula, sums[i]), tangent_sums[i], values[i], tangents[i]);
      };
      is_output ? math::with_activation(output_activation, apply) : math::with_activation(activation, apply);
      store(place.in<float>(target, row), values);
      store(place.in<float>(target, sweep.rows + row), tangents);
    }
  }
};

struct ActivateWithTangents : TangentKernel {
  __device__ void operator()() const {
    rewrite<false>(
        Place(sweep), outputs,
        [](int, const math::Activated<float>& activated, float tangent_sum, float& value, float& tangent) {
          value = activated.value;
          tangent = activated.derivative * tangent_sum;
        });
  }
};

struct BackwardWithTangents : TangentKernel {
  __device__ void operator()() const {
    const Place place(sweep);
    Floats<n> column_sums{};
    rewrite<true>(place, out.grads,
                  [&](int i, const math::Activated<float>& activated, float tangent_sum, float& grad,
                      float& tangent_grad) {
                    activated.pass_back(tangent_sum, grad, tangent_grad);
                    column_sums[i] += grad;
                  });
    deposit_column_sums(sweep, place, column_sums, out.bias_gradient, out.accumulate);
  }
};

}  // namespace hingefit::cuda::layered
