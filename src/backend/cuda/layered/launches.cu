#include <algorithm>
#include <bit>

#include "backend/cuda/layered/launches.hpp"
#include "backend/cuda/runtime/sizes.hpp"
#include "kernels/cuda/layered/head.cuh"
#include "kernels/cuda/layered/layers.cuh"
#include "kernels/cuda/layered/tangents.cuh"
#include "kernels/cuda/layered/thin.cuh"

namespace hingefit::cuda::layered {
namespace {

template <class T>
constexpr size_t column_sum_bytes = block_threads * sizeof(Floats<vector_size<T>>);

template <class Kernel>
void enqueue(const Context& context, const Kernel& kernel, const Sweep& sweep, size_t shared_bytes = 0) {
  const LaunchShape shape{.blocks = dim3(sweep.members, sweep.row_blocks, sweep.column_blocks),
                          .threads = block_threads,
                          .shared_bytes = shared_bytes};
  check(launch(kernel, shape, context.stream()), "launching a kernel");
}

// Enough blocks to fill the GPU, and no more: each leaves a partial sum.
Sweep cover(const Launcher& launcher, int rows, int vectors, int most_lanes, bool whole_rows) {
  const int lanes = std::min(most_lanes, static_cast<int>(std::bit_ceil<unsigned>(vectors)));
  const int column_blocks = whole_rows ? 1 : divide_up(vectors, lanes);
  const int64_t blocks =
      int64_t{launcher.blocks_per_multiprocessor} * launcher.context->gpu().multiprocessors;
  const int64_t row_blocks = std::clamp<int64_t>(blocks / launcher.members / column_blocks, 1,
                                                 divide_up(rows, block_threads / lanes));
  return {.members = launcher.members,
          .row_blocks = static_cast<int>(row_blocks),
          .column_blocks = column_blocks,
          .lanes = lanes,
          .rows = rows,
          .vectors = vectors};
}

}  // namespace

Sweep Launcher::sweep(int rows, int width, int most_lanes) const {
  return cover(*this, rows, width * bytes_per_value(precision) / 16, most_lanes, false);
}

Sweep Launcher::thin_sweep(int rows, int width) const {
  Launcher single = *this;
  single.blocks_per_multiprocessor = 1;
  return cover(single, rows, width / thin_columns, warp_size, false);
}

Sweep Launcher::whole_row_sweep(int rows, int items, int most_lanes) const {
  return cover(*this, rows, items, most_lanes, true);
}

void Launcher::operator()(const GatherArguments& arguments) const {
  enqueue(*context, Gather{arguments}, arguments.sweep);
}

void Launcher::operator()(const ActivateArguments& arguments) const {
  with_working_type(precision,
                    [&]<class T>(T) { enqueue(*context, Activate<T>{arguments}, arguments.sweep); });
}

void Launcher::operator()(const DropoutArguments& arguments) const {
  with_working_type(precision,
                    [&]<class T>(T) { enqueue(*context, DropOut<T>{arguments}, arguments.sweep); });
}

void Launcher::operator()(const TangentArguments& arguments) const {
  if (arguments.out.grads.data == nullptr)
    return enqueue(*context, ActivateWithTangents{{arguments}}, arguments.sweep);
  enqueue(*context, BackwardWithTangents{{arguments}}, arguments.sweep, column_sum_bytes<float>);
}

void Launcher::operator()(const BackwardArguments& arguments) const {
  with_working_type(precision, [&]<class T>(T) {
    enqueue(*context, Backward<T>{arguments}, arguments.sweep, column_sum_bytes<T>);
  });
}

void Launcher::operator()(const ThinArguments& arguments) const {
  with_working_type(precision, [&]<class T>(T) {
    if (arguments.errors.row_stride == thin_outputs) {
      enqueue(*context, ThinBackward<T, thin_outputs>{arguments}, arguments.sweep, column_sum_bytes<float>);
    } else {
      enqueue(*context, ThinBackward<T, thin_outputs / 2>{arguments}, arguments.sweep,
              column_sum_bytes<float>);
    }
  });
}

void Launcher::operator()(const OutputArguments& arguments) const {
  enqueue(*context, FinishOutputs{arguments}, whole_row_sweep(arguments.rows * arguments.width, 1, 1));
}

void Launcher::operator()(const LossArguments& arguments) const {
  if (arguments.softmaxes != nullptr) {
    RowSoftmax softmax{arguments};
    softmax.sweep = whole_row_sweep(arguments.sweep.rows, arguments.objective.outputs, warp_size);
    enqueue(*context, softmax, softmax.sweep);
  }
  with_working_type(precision, [&]<class T>(T) {
    enqueue(*context, LossAndGrads<T>{arguments}, arguments.sweep, column_sum_bytes<T>);
  });
}

void Launcher::operator()(const HeadArguments& arguments) const {
  with_working_type(precision, [&]<class T>(T) {
    const auto run = [&](const auto& kernel) {
      enqueue(*context, kernel, arguments.sweep, kernel.shared_bytes);
    };
    if (arguments.objective.outputs == 1) {
      run(NarrowHead<T, 1>{arguments});
    } else {
      run(NarrowHead<T, narrow_outputs>{arguments});
    }
  });
}

}  // namespace hingefit::cuda::layered
