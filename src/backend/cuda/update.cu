#include <algorithm>
#include <bit>

#include "backend/cuda/runtime/sizes.hpp"
#include "backend/cuda/update.hpp"
#include "kernels/cuda/update.cuh"

namespace hingefit::cuda {
namespace {

struct Tensor {
  int64_t offset;
  int rows;
  int columns;
  int row_stride;
  math::TensorRates rates;
};

void add_pieces(std::vector<UpdatePiece>& pieces, const Tensor& tensor, const Partials& gradient) {
  // A thread asks for all of its parts at once, but a row of threads reads at least 128 bytes.
  const int sharers =
      static_cast<int>(std::bit_ceil<unsigned>(std::min(divide_up(gradient.count, parts_at_once), 32)));
  const int lanes = update_threads / sharers;
  const int64_t size = int64_t{tensor.rows} * tensor.row_stride;
  for (int64_t first = 0; first < size; first += int64_t{4} * lanes) {
    Partials of_piece = gradient;
    of_piece.data += first;
    pieces.push_back({.gradient = of_piece,
                      .offset = tensor.offset + first,
                      .quads = static_cast<int>(std::min<int64_t>(lanes, (size - first) / 4)),
                      .lanes = lanes,
                      .first_column = static_cast<int>(first % tensor.row_stride),
                      .row_stride = tensor.row_stride,
                      .columns = tensor.columns,
                      .rates = tensor.rates});
  }
}

}  // namespace

std::vector<UpdatePiece> cut_into_pieces(const ParameterLayout& layout, const StepSums& sums,
                                         const Job& job) {
  std::vector<UpdatePiece> pieces;
  for (size_t layer = 0; layer < sums.layers.size(); ++layer) {
    const Layer& exact = layout.exact[layer];
    const Layer& padded = layout.padded[layer];
    add_pieces(pieces,
               {.offset = padded.weight_offset,
                .rows = exact.outputs,
                .columns = exact.inputs,
                .row_stride = padded.inputs,
                .rates = job.rates_of(2 * layer)},
               sums.layers[layer].weights);
    add_pieces(pieces,
               {.offset = padded.bias_offset(),
                .rows = 1,
                .columns = exact.outputs,
                .row_stride = round_up(exact.outputs, 4),
                .rates = job.rates_of((2 * layer) + 1)},
               sums.layers[layer].biases);
  }
  return pieces;
}

int compiled_capability() {
  cudaFuncAttributes compiled{};
  check(cudaFuncGetAttributes(&compiled, kernel_entry<NextSteps>()),
        "loading the kernels (build for this GPU with CMAKE_CUDA_ARCHITECTURES, or update the driver)");
  return compiled.ptxVersion;
}

void enqueue_update(const Context& context, const DeviceNetworks& networks,
                    const UpdateArguments& arguments) {
  with_working_type(networks.precision(), [&]<class T>(T) {
    const LaunchShape shape{.blocks = dim3(networks.members() * (arguments.piece_count + 1)),
                            .threads = update_threads,
                            .shared_bytes = SumAndUpdate<T>::shared_bytes};
    check(launch(SumAndUpdate<T>{arguments}, shape, context.stream()), "launching the optimiser");
  });
}

void enqueue_next_steps(const Context& context, const Step* run, int* done, Step* window, int count) {
  check(launch(NextSteps{.run = run, .done = done, .window = window, .count = count},
               {.blocks = dim3(1), .threads = warp_size}, context.stream()),
        "launching a step");
}

}  // namespace hingefit::cuda
