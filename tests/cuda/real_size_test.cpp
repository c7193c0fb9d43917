// Jobs far too large to emulate, on GPUs of real size. Nothing is computed, but every allocation, launch and
// matmul is made, and the emulator aborts if one breaks a limit.

#include "backend/choice.hpp"
#include "cuda/gpu_test.hpp"
#include "cuda/gpus.hpp"
#include "emulator/emulator.hpp"
#include "hingefit/errors.hpp"

namespace hingefit::cuda {
namespace {

struct BlankRows final : RowSource {
  using RowSource::RowSource;
  void gather(std::span<const std::int64_t> /*rows*/, const RowBuffer& /*out*/) const override {}
};

struct Shape {
  std::vector<int> widths;
  std::int64_t batch_size;
  int members = 1;
};

void launch_a_step(const Shape& shape, const Compute& compute) {
  const Job job{.architecture = {.widths = shape.widths},
                .batching = {.training_rows = shape.batch_size, .batch_size = shape.batch_size},
                .members = std::vector<Member>(shape.members)};
  const BlankRows rows(
      {.rows = shape.batch_size, .inputs = shape.widths.front(), .targets = shape.widths.back()});
  std::vector<double> losses(shape.members);
  make_engine(job, rows, compute)->run(0, std::vector<StepScalars>(1), losses);
}

TEST(RealSizes, LaunchWithinEachGpusLimits) {
  const std::vector<Shape> shapes{{{32, 256, 1}, 65'536},           {{4, 64, 64, 64, 1}, 1 << 20},
                                  {{128, 128, 128, 128, 16}, 4096}, {{16, 64, 64, 1}, 256, 256},
                                  {{1024, 2048, 2048, 10}, 1000},   {{784, 100, 10}, 1000},
                                  {{2, 8000, 1}, 400'000},          {{2, max_width, 2}, 3},
                                  {{2, 3, 1}, 5, max_members},      {{16, 64, 1}, 256}};
  for (const Gpu& gpu : {h100(), a100(), rtx4090(), rtx5090(), laptop()}) {
    const emulator::ScopedSettings scope({.compute_capability = gpu.compute_capability,
                                          .multiprocessors = gpu.multiprocessors,
                                          .shared_bytes_per_block = gpu.shared_bytes_per_block,
                                          .memory_bytes = static_cast<std::size_t>(gpu.memory_bytes),
                                          .dry_run = true});
    for (const Compute& compute : every_engine()) {
      if (compute.precision != Precision::fp32 && compute.precision != Precision::bf16) continue;
      std::size_t launched = 0;
      for (const Shape& shape : shapes) {
        try {
          launch_a_step(shape, compute);
          ++launched;
        } catch (const UnsupportedError&) {
          continue;
        }
      }
      EXPECT_GE(launched, compute.engine == all_engines().back().name ? shapes.size() : 3)
          << compute.engine << " on " << gpu.name;
    }
  }
}

}  // namespace
}  // namespace hingefit::cuda
