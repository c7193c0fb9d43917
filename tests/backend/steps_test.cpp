// What a step is given: its rows and its learning rate.

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "kernels/math/row_order.hpp"
#include "nn/schedule.hpp"

namespace hingefit::math {
namespace {

std::vector<std::int64_t> rows_of_epoch(const Batching& batching, const Member& member, std::int64_t epoch) {
  std::vector<std::int64_t> rows;
  const EpochOrder order(batching, member, epoch);
  for (std::int64_t i = 0; i < batching.steps_per_epoch(); ++i) {
    const RowRange batch = batching.positions((epoch * batching.steps_per_epoch()) + i);
    for (std::int64_t k = 0; k < batch.count; ++k) rows.push_back(order(batch.first + k));
  }
  return rows;
}

TEST(RowOrder, AnEpochHasEachTrainingRowOnce) {
  for (const std::int64_t count : {1, 2, 3, 17, 255, 256, 257, 1025, 70'001}) {
    const Member member{.seed = 5, .held_out = {.first = count / 3, .count = 4}};
    auto rows =
        rows_of_epoch({.training_rows = count, .batch_size = std::min<std::int64_t>(count, 16)}, member, 3);
    std::ranges::sort(rows);
    std::vector<std::int64_t> expected(count + 4);
    std::iota(expected.begin(), expected.end(), 0);
    expected.erase(expected.begin() + (count / 3), expected.begin() + (count / 3) + 4);
    EXPECT_EQ(rows, expected) << count;
  }
}

TEST(RowOrder, DependsOnTheSeedAndTheEpoch) {
  const Batching batching{.training_rows = 100, .batch_size = 10};
  EXPECT_NE(rows_of_epoch(batching, {}, 0), rows_of_epoch(batching, {}, 1));
  EXPECT_NE(rows_of_epoch(batching, {}, 0), rows_of_epoch(batching, {.seed = 1}, 0));
  EXPECT_TRUE(std::ranges::is_sorted(
      rows_of_epoch({.training_rows = 100, .batch_size = 10, .shuffle = false}, {}, 1)));
}

// A sorted file must give batches that are as mixed as independent draws would be.
TEST(RowOrder, BatchesAreFairSamples) {
  for (const std::int64_t count :
       {std::int64_t{10'000}, std::int64_t{3'000'001}, (std::int64_t{1} << 40) + 7}) {
    constexpr int batch = 32;
    constexpr int batches = 300;
    const Permutation order(count, Random(9));
    double squares = 0;
    for (int first = 0; first < batch * batches; first += batch) {
      double sum = 0;
      for (int i = 0; i < batch; ++i)
        sum += (static_cast<double>(order(first + i)) / static_cast<double>(count)) - 0.5;
      squares += sum * sum;
    }
    // The estimate's standard error is sqrt(2 / batches), or 8%.
    EXPECT_NEAR(squares / batches / (batch / 12.0), 1, 0.3) << count;
  }
}

TEST(RateSchedule, RisesAndThenFalls) {
  const auto factor = [](Schedule kind, std::int64_t step) {
    return RateSchedule{.kind = kind, .warm_up_steps = 4, .total_steps = 104}.factor(step);
  };
  EXPECT_DOUBLE_EQ(factor(Schedule::constant, 0), 0.25);
  EXPECT_DOUBLE_EQ(factor(Schedule::constant, 103), 1);
  EXPECT_DOUBLE_EQ(factor(Schedule::linear, 29), 0.75);
  EXPECT_DOUBLE_EQ(factor(Schedule::cosine, 4), 1);
  EXPECT_DOUBLE_EQ(factor(Schedule::cosine, 54), 0.5);
  EXPECT_DOUBLE_EQ(factor(Schedule::exponential, 54), 0.1);
}

}  // namespace
}  // namespace hingefit::math
