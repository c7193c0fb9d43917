#include "backend/cuda/row_maker.hpp"
#include "backend/cuda/runtime/sizes.hpp"
#include "kernels/cuda/synthetic.cuh"

namespace hingefit::cuda {
namespace {

std::vector<Affine> scales_of(const RowFormula& formula) {
  std::vector<Affine> scales;
  const auto add = [&](double offset, double inverse_scale) {
    scales.push_back({static_cast<float>(inverse_scale), static_cast<float>(-offset * inverse_scale)});
  };
  for (int i = 0; i < formula.task->inputs; ++i)
    add(formula.scaling.offsets[i], formula.scaling.inverse_scales[i]);
  add(formula.target_offset, formula.target_inverse_scale);
  return scales;
}

}  // namespace

RowMaker::RowMaker(Context& context, const RowFormula& formula)
    : context_(&context),
      task_(*formula.task),
      teacher_(context, task_.make_teacher()),
      scales_(context, scales_of(formula)) {
  task_.teacher = teacher_.size() > 0 ? teacher_.data() : nullptr;
  teacher_.upload(context);
  scales_.upload(context);
}

void RowMaker::enqueue(const DeviceRows& rows, const Window& window, int64_t members, int64_t steps) const {
  with_working_type(rows.precision(), [&]<class T>(T) {
    using Kernel = MakeRows<T>;
    const auto blocks = static_cast<int>(divide_up(window.step_rows, Kernel::max_threads));
    const Kernel kernel{
        {task_, scales_.data(), window, blocks, rows.inputs(), rows.targets(), rows.input_stride()}};
    const LaunchShape shape{.blocks = dim3(members * blocks, steps),
                            .threads = Kernel::max_threads,
                            .shared_bytes = Kernel::shared_bytes};
    check(launch(kernel, shape, context_->stream()), "making rows");
  });
}

}  // namespace hingefit::cuda
