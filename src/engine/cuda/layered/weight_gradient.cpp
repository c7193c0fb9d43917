#include "engine/cuda/layered/weight_gradient.hpp"

#include <algorithm>
#include <bit>

#include "engine/cuda/sizes.hpp"

namespace hingefit::cuda::layered {

int weight_gradient_splits(const Layer& layer, std::int64_t rows, int members, const Card& card) {
  const std::int64_t tiles =
      std::int64_t{divide_up(layer.inputs, 128)} * divide_up(layer.outputs, 128) * members;
  // Below some hundreds of rows a run's partial sum costs more traffic than its operands.
  const std::int64_t most = std::min(2L * card.multiprocessors / tiles, rows / 512);
  return static_cast<int>(std::bit_floor<std::uint64_t>(std::max<std::int64_t>(most, 1)));
}

Blas::Product weight_gradient(Matrices deltas, Matrices inputs, int rows, int members,
                              const Partials& gradient) {
  // Members' rows follow one another, so each run of each member is one matrix of a batch.
  deltas.matrix_stride /= gradient.count;
  inputs.matrix_stride /= gradient.count;
  return {.a = deltas,
          .b = inputs,
          .c = {.data = gradient.data, .row_stride = inputs.row_stride, .matrix_stride = gradient.stride},
          .rows = deltas.row_stride,
          .columns = inputs.row_stride,
          .inner = rows / gradient.count,
          .count = members * gradient.count,
          .transpose_a = true,
          .float_result = true};
}

}  // namespace hingefit::cuda::layered
