#pragma once

#include "kernels/cuda/layered/sweep.cuh"
#include "kernels/cuda/quick.cuh"

namespace hingefit::cuda::layered {

/// The way back through an output layer of `Outputs` padded outputs, in one pass over the layer below: the
/// output weights' gradient, and all that Backward does. Matmuls so thin would take longer than this whole
/// kernel.
template <class T, int Outputs>
struct ThinBackward : ThinArguments {
  static constexpr int max_threads = block_threads;
  static constexpr int min_blocks = 1;
  static constexpr int n = thin_columns;

  struct Row {
    Vector<T, n> sums;
    Vector<T, Outputs> errors;
  };

  __device__ void operator()() const {
    const Place place(sweep);
    Floats<n> gradient[Outputs]{};
    Floats<n> column_sums{};
    if (place.has_column) {
      math::with_activation(activation,
                            [&](auto formula) { pass_back(formula, place, gradient, column_sums); });
    }
    deposit_column_sums(sweep, place, column_sums, out.bias_gradient, out.accumulate);
#pragma unroll
    for (int o = 0; o < Outputs; ++o) {
      deposit_column_sums(sweep, place, gradient[o], weight_gradient, out.accumulate, o * weights.row_stride);
    }
  }

 private:
  __device__ __forceinline__ void pass_back(auto formula, const Place& place, Floats<n> (&gradient)[Outputs],
                                            Floats<n>& column_sums) const {
    Floats<n> biases{};
    if (layer.biases.data != nullptr) biases = load<n>(place.in<float, n>(layer.biases));
    Floats<n> c[Outputs];
#pragma unroll
    for (int o = 0; o < Outputs; ++o) c[o] = load<n>(place.in<float, n>(weights, o));

    place.for_each_row<sizeof(Row) <= 48 ? 3 : 2>(
        [&](int row) {
          return Row{fetch<n>(place.in<T, n>(layer.sums, row)),
                     fetch<Outputs>(errors.row<T>(place.member, row))};
        },
        [&](int row, const Row& fetched) {
          const Floats<Outputs> e = widen(fetched.errors);
          Floats<n> grads = widen(fetched.sums);
#pragma unroll
          for (int i = 0; i < n; ++i) {
            const Quick<float> z(grads[i] + biases[i]);
            const Quick<float> a = formula.value(z);
            float sum = 0;
#pragma unroll
            for (int o = 0; o < Outputs; ++o) {
              sum += e[o] * c[o][i];
              gradient[o][i] += e[o] * a.value;
            }
            grads[i] = sum * formula.derivative(z, a).value;
          }
          store(place.in<T, n>(out.grads, row), grads);
          column_sums += grads;
        });
  }
};

}  // namespace hingefit::cuda::layered
