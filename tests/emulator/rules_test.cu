// The emulator must object to each kind of mistake that it claims to catch.

#include <gtest/gtest.h>

#include "backend/cuda/runtime/context.hpp"
#include "kernels/cuda/hopper.cuh"
#include "kernels/cuda/launch.cuh"
#include "tests/emulator/emulator.hpp"

namespace hingefit::cuda {
namespace {

template <class Body>
struct Kernel {
  static constexpr int max_threads = 128;
  static constexpr int min_blocks = 1;
  Body body;
  uint32_t* result;
  void operator()() const { body(dynamic_shared<uint32_t>(), result); }
};

constexpr LaunchShape two_warps{.blocks = dim3(1), .threads = 64, .shared_bytes = 256};

// Runs body(shared, result) on a result that starts at zero.
template <class Body>
uint32_t run(Body body, const LaunchShape& shape = two_warps, emulator::Order order = {}) {
  const emulator::ScopedSettings scope({.order = order});
  Context context(0);
  const auto buffer = context.allocate<uint32_t>(1);
  context.zero(buffer.get(), 1);
  check(launch(Kernel<Body>{body, buffer.get()}, shape, context.stream()), "launching");
  uint32_t result = 0;
  context.download(&result, buffer.get(), 1);
  context.wait();
  return result;
}

constexpr uint32_t poison = 0xffffffff;

TEST(Emulator, ShowsAMissingBarrierOrWarpSyncInSomeOrder) {
  for (const unsigned reader : {1, 63}) {
    const auto body = [reader](uint32_t* shared, uint32_t* result) {
      if (threadIdx.x == 0) shared[0] = 5;
      if (threadIdx.x == reader) *result = shared[0];
    };
    EXPECT_EQ(run(body, two_warps, emulator::Order::forward), 5);
    EXPECT_EQ(run(body, two_warps, emulator::Order::reversed), poison);
  }
}

TEST(Emulator, LandsACopyOnlyAtItsWait) {
  for (const bool wait : {false, true}) {
    const auto body = [wait](uint32_t* shared, uint32_t* result) {
      if (threadIdx.x != 0) return;
      shared[0] = 5;
      copy_async<4>(shared, result);
      commit_copies();
      wait ? wait_for_copies<0>() : wait_for_copies<1>();
      *result = shared[0];
    };
    EXPECT_EQ(run(body), wait ? 0 : poison);
  }
}

TEST(Emulator, RunsNothingUntilTheHostWaits) {
  Context context(0);
  const auto buffer = context.allocate<uint32_t>(1);
  uint32_t result = 5;
  context.download(&result, buffer.get(), 1);
  EXPECT_EQ(result, 5);
  context.wait();
  EXPECT_EQ(result, poison);
}

constexpr LaunchShape warpgroup{.blocks = dim3(1), .threads = 128, .shared_bytes = 2048};

// Starts a matmul of ones, of which each sum is 16.
void start_ones(uint32_t* shared, float (&sums)[2][4]) {
  constexpr uint32_t ones = 0x3c003c00;
  std::fill_n(shared + (4 * threadIdx.x), 4, ones);
  sync_block();
  start_matmul<__half, false>(sums, {ones, ones, ones, ones}, SharedOperand<false>(0));
  commit_matmuls();
}

TEST(Emulator, LandsAMatmulOnlyAtItsWait) {
  const auto body = [](uint32_t* shared, uint32_t* result) {
    float sums[2][4]{};
    start_ones(shared, sums);
    const float early = sums[0][0];
    wait_for_matmuls();
    if (threadIdx.x == 0) *result = static_cast<uint32_t>((100 * early) + sums[0][0]);
  };
  EXPECT_EQ(run(body, warpgroup), 16);
}

TEST(EmulatorDeathTest, StopsAtAnOperandThatChangesUnderAMatmul) {
  const auto body = [](uint32_t* shared, auto*) {
    float sums[2][4]{};
    start_ones(shared, sums);
    shared[0] = 0;
    wait_for_matmuls();
  };
  EXPECT_DEATH(run(body, warpgroup), "an operand changed");
}

struct Impatient {
  static constexpr int max_threads = 64;
  static constexpr int min_blocks = 1;
  static constexpr bool starts_early = true;
  void operator()() const {}
};

TEST(EmulatorDeathTest, StopsAtAKernelThatNeverFollowsThePreviousOne) {
  const auto launch_and_wait = [] {
    const Context context(0);
    check(launch(Impatient{}, two_warps, context.stream()), "launching");
    context.wait();
  };
  EXPECT_DEATH(launch_and_wait(), "never followed");
}

TEST(EmulatorDeathTest, StopsAtDivergence) {
  EXPECT_DEATH(run([](auto*, auto*) { threadIdx.x == 3 ? sync_warp() : sync_block(); }), "a warp diverged");
  EXPECT_DEATH(run([](auto*, auto*) { threadIdx.x < 32 ? sync_block() : void(); }), "only 32 of 64 threads");
  const auto two_barriers = [](auto*, auto*) {
    if (threadIdx.x < 32) sync_block();
    if (threadIdx.x >= 32) sync_block();
  };
  EXPECT_DEATH(run(two_barriers), "warps disagree at a barrier");
}

TEST(EmulatorDeathTest, StopsAtABadLaunch) {
  const auto nothing = [](auto*, auto*) {};
  EXPECT_DEATH(run(nothing, {.blocks = dim3(1), .threads = 160}), "launch bounds");
  EXPECT_DEATH(run(nothing, {.blocks = dim3(1, 65536), .threads = 32}), "empty or too large");
  EXPECT_DEATH(run(nothing, {.blocks = dim3(1), .threads = 32, .shared_bytes = 228 << 10}),
               "too much shared");
}

TEST(EmulatorDeathTest, StopsAtAMisplacedAccess) {
  const auto misaligned = [](uint32_t* shared, auto*) {
    uint32_t matrices[4];
    load_matrices(matrices, shared + 1);
  };
  EXPECT_DEATH(run(misaligned), "16 aligned bytes of shared memory");
  EXPECT_DEATH(run([](uint32_t* shared, auto*) { shared[64] = 0; }), "heap-buffer-overflow");
  EXPECT_DEATH(run([](auto*, uint32_t* result) { result[1] = 0; }), "AddressSanitizer");
  Context context(0);
  const auto buffer = context.allocate<uint32_t>(1);
  EXPECT_DEATH(*buffer = 0, "SEGV");
}

}  // namespace
}  // namespace hingefit::cuda
