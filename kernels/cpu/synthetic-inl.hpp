// Synthetic rows, one in each lane.

#if defined(HINGEFIT_SYNTHETIC_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HINGEFIT_SYNTHETIC_INL
#undef HINGEFIT_SYNTHETIC_INL
#else
#define HINGEFIT_SYNTHETIC_INL
#endif

#include <algorithm>
#include <span>

#include "kernels/cpu/lanes-inl.hpp"
#include "kernels/math/synthetic.hpp"

HWY_BEFORE_NAMESPACE();
namespace hingefit::cpu::HWY_NAMESPACE {

struct SyntheticLanes {
  math::SyntheticTask task;
  std::array<math::Random, lanes> draws{};
  float* inputs = nullptr;
  int rows = 0;

  [[nodiscard]] Lanes uniform(int index) const {
    HWY_ALIGN std::array<float, lanes> values;
#pragma GCC unroll 1  // Or the loop is gone before the vectoriser sees it.
    for (int i = 0; i < lanes; ++i) values[i] = static_cast<float>(draws[i].uniform(index));
    return load(values.data());
  }

  // NOLINTNEXTLINE(modernize-use-nodiscard): it also stores the input
  Lanes input(int index) const {
    HWY_ALIGN std::array<float, lanes> values;
#pragma GCC unroll 1
    for (int i = 0; i < lanes; ++i) values[i] = task.input(draws[i], index);
    float* column = inputs + index;
    for (int i = 0; i < rows; ++i, column += task.inputs) *column = values[i];
    return load(values.data());
  }
};

[[gnu::flatten]] inline void make_rows(const math::SyntheticTask& task, std::span<const std::int64_t> rows,
                                       float* inputs, float* targets) {
  SyntheticLanes part{.task = task};
  for (std::int64_t done = 0; done < std::ssize(rows); done += lanes) {
    part.rows = static_cast<int>(std::min<std::int64_t>(lanes, std::ssize(rows) - done));
    part.inputs = inputs + (done * task.inputs);
    for (int i = 0; i < part.rows; ++i) part.draws[i] = part.task.draws(rows[done + i]);
    HWY_ALIGN std::array<float, lanes> values;
    store(part.task.target<Lanes>(part), values.data());
    std::copy_n(values.begin(), part.rows, targets + done);
  }
}

}  // namespace hingefit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
