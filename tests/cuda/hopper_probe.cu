#include "backend/cuda/runtime/context.hpp"
#include "kernels/cuda/fused/warpgroup/panel.cuh"
#include "tests/cuda/hopper_probe.hpp"

namespace hingefit::cuda {
namespace {

using namespace fused;

template <class T>
struct MatmulProbe {
  static constexpr int max_threads = warpgroup_threads;
  static constexpr int min_blocks = 1;

  MatmulForm form;
  const uint4* panels;
  float* result;

  __device__ void operator()() const {
    for (int i = static_cast<int>(threadIdx.x); i < 3 * panel_bytes / chunk_bytes; i += max_threads) {
      copy_line_async(in_shared<char>(swizzled(i / 8, i % 8)), panels + i);
    }
    commit_copies();
    wait_for_copies();
    publish_to_matmuls();
    sync_block();
    Words<4> a;
    a.load_from(static_cast<int>(threadIdx.x / warp_size) * band_bytes);
    a.pin_all();
    switch (form) {
      case MatmulForm::registers_across: return multiply<8>(a, Across(panel_bytes));
      case MatmulForm::registers_down: return multiply<8>(a, Down(panel_bytes));
      case MatmulForm::shared_across: return multiply<8>(Across(0), Across(panel_bytes));
      case MatmulForm::shared_down_wide:
        return multiply<9>(Down(0), Down(panel_bytes).followed_by(Down(2 * panel_bytes)));
      case MatmulForm::registers_thin: return multiply<2>(a, Across(panel_bytes));
      case MatmulForm::shared_thin: return multiply<2>(Down(0), Down(panel_bytes));
    }
  }

  template <int Pieces, class A, class B>
  __device__ __forceinline__ void multiply(const A& a, B b) const {
    Band<Pieces> sums{};
    start_group<T, false>(sums, a, b);
    start_group<T, true>(sums, a, b);
    wait_for(sums);
    const int row = (static_cast<int>(threadIdx.x / warp_size) * block_width) + Lanes<T>::row();
#pragma unroll
    for (int piece = 0; piece < Pieces; ++piece) {
      float* upper = result + (row * square_pitch) + (8 * piece) + Lanes<T>::column();
      add_in_memory(upper, sums.pieces[piece][0], sums.pieces[piece][1]);
      add_in_memory(upper + (8 * square_pitch), sums.pieces[piece][2]);
      add_in_memory(upper + (8 * square_pitch) + 1, sums.pieces[piece][3]);
    }
  }
};

}  // namespace

std::array<float, 64 * 72> run_matmul_probe(MatmulForm form, bool bf16, const ProbePanels& panels) {
  std::array<float, square_floats> result{};
  result.fill(1);
  Context context(0);
  const auto operands = context.allocate<ProbePanels>(1);
  const auto sums = context.allocate<float>(square_floats);
  context.upload(operands.get(), &panels, 1);
  context.upload(sums.get(), result.data(), square_floats);
  const auto run = [&]<class T>(T) {
    check(launch(MatmulProbe<T>{form, reinterpret_cast<const uint4*>(operands.get()), sums.get()},
                 {.blocks = dim3(1), .threads = warpgroup_threads, .shared_bytes = sizeof panels},
                 context.stream()),
          "launching a probe");
  };
  bf16 ? run(__nv_bfloat16{}) : run(__half{});
  context.download(result.data(), sums.get(), square_floats);
  context.wait();
  return result;
}

}  // namespace hingefit::cuda
