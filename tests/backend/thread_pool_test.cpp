#include "support/thread_pool.hpp"

#include <gtest/gtest.h>

#include <numeric>

#include "support/processor.hpp"

namespace hingefit {
namespace {

// Plain memory, so that ThreadSanitizer sees any gap in the pool's ordering.
TEST(ThreadPool, EachTaskRunsOnceAndSeesThePhaseBefore) {
  for (const auto& [threads, tasks] : {std::pair{1, 3}, {2, 2}, {3, 7}, {5, 2}}) {
    ThreadPool pool(threads);
    for (int run = 0; run < 20; ++run) {
      constexpr int phases = 50;
      std::vector counts(phases + 1, std::vector<int>(tasks, 0));
      std::vector<int> scratch(threads, 0);
      counts[0].assign(tasks, 1);
      pool.run(phases, tasks, [&](std::int64_t phase, int task, int thread) {
        counts[phase + 1][task] += std::reduce(counts[phase].begin(), counts[phase].end()) == tasks ? 1 : 100;
        ++scratch[thread];
      });
      ASSERT_EQ(counts.back(), counts.front());
      ASSERT_EQ(std::reduce(scratch.begin(), scratch.end()), phases * tasks);
    }
  }
}

// Task 0 can end only after task 1, which is queued behind it on the same thread.
TEST(ThreadPool, AnIdleThreadTakesOverFromOneThatIsHeldUp) {
  ThreadPool pool(2);
  std::atomic<int> second_thread = -1;
  int first_thread = -1;
  pool.run(1, 4, [&](std::int64_t /*phase*/, int task, int thread) {
    if (task == 1) second_thread = thread;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
    while (task == 0 && second_thread < 0 && std::chrono::steady_clock::now() < deadline)
      std::this_thread::yield();
    if (task == 0) first_thread = second_thread < 0 ? -1 : thread;
  });
  EXPECT_GE(first_thread, 0);
}

TEST(ThreadPool, LeavesTheCallersFloatingPointModeAlone) {
  const std::uint64_t before = float_control() & flush_denormals_bits;
  std::uint64_t during = 0;
  ThreadPool(1).run(1, 1,
                    [&](std::int64_t /*phase*/, int /*task*/, int /*thread*/) { during = float_control(); });
  EXPECT_EQ(during & flush_denormals_bits, flush_denormals_bits);
  EXPECT_EQ(float_control() & flush_denormals_bits, before);
}

}  // namespace
}  // namespace hingefit
