#include "data/column_statistics.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <utility>
#include <vector>

#include "data/encoded_rows.hpp"
#include "hingefit/errors.hpp"

namespace hingefit {
namespace {

constexpr std::int64_t rows = 40'003;
constexpr int columns = 11;

// Has gaps in the target and in two inputs, a column of labels, and one of denormal numbers.
std::vector<float> awkward_values() {
  std::vector<float> values(rows * columns);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = 5 + std::sin(static_cast<float>(i));
  for (std::int64_t row = 0; row < rows; ++row) {
    float* own = &values[row * columns];
    own[0] = static_cast<float>(row % 3);
    own[1] *= 1e-40F;
    if (row % 1000 == 256) own[2] = NAN;
    if (row % 777 == 5) own[9] = -999;
    if (row % 97 == 0) own[columns - 1] = NAN;
  }
  return values;
}

Table table_over(const std::vector<float>& values) {
  return table_of(MatrixView::row_major(values.data(), rows, columns), {},
                  {.categorical = {"1"}, .missing = {"-999"}}, "t");
}

// A column's training rows, taken in blocks of 256 as released checkpoints need.
Moments block_by_block(const Table& table, int position) {
  Moments moments;
  std::vector<double> block;
  for (std::int64_t row = 0, kept = 0; row < rows; ++row) {
    if (std::isnan(table.columns.back().cells[row])) continue;
    if (const double value = table.columns[position].cells[row]; value > 0) block.push_back(value);
    if (++kept % 256 == 0) moments.add(std::exchange(block, {}));
  }
  moments.add(block);
  return moments;
}

TEST(ColumnStatistics, IsExactlyTheSameOnAnyNumberOfThreads) {
  const std::vector<float> values = awkward_values();
  const Table table = table_over(values);
  const ColumnStatistics alone = measure_columns(table, Task::regression, nullptr, 1);
  for (const int threads : {1, 2, 5}) {
    const ColumnStatistics statistics = measure_columns(table, Task::regression, nullptr, threads);
    EXPECT_EQ(statistics.rows, rows - (rows / 97) - 1);
    EXPECT_EQ(statistics.digest(), alone.digest());
    EXPECT_EQ(statistics.tallies[1].counts.size(), 3);
    EXPECT_EQ(statistics.tallies[1].counts, alone.tallies[1].counts);
    for (const Tally& tally : statistics.tallies) {
      if (tally.as_labels) continue;
      const Moments expected = block_by_block(table, tally.position);
      EXPECT_EQ(tally.present, expected.count()) << tally.position;
      EXPECT_EQ(tally.values.moments.mean(), expected.mean()) << tally.position;
      EXPECT_EQ(tally.values.moments.deviation(), expected.deviation()) << tally.position;
    }
  }
}

TEST(TrainingRows, LeaveOutTheSameRowsOnSeveralThreads) {
  constexpr std::int64_t count = 200'000;
  std::vector<float> values(2 * count);
  for (std::int64_t row = 0; row < count; ++row) {
    values[2 * row] = static_cast<float>(row);
    values[(2 * row) + 1] = row % 10 == 9 ? NAN : static_cast<float>(row);
  }
  const Table table = table_of(MatrixView::row_major(values.data(), count, 2), {}, {}, "t");
  const Encoding encoding = Encoding::fit(table, std::nullopt, true, {});
  const EncodedRows kept = EncodedRows::for_training(encoding, table, nullptr, 3);
  ASSERT_EQ(kept.shape().rows, count / 10 * 9);
  for (std::int64_t row = 0; row < kept.shape().rows; row += 101)
    ASSERT_EQ(kept.table_row(row), row + (row / 9));
}

TEST(ColumnStatistics, NamesTheFirstInfiniteValue) {
  std::vector<float> values = awkward_values();
  values[300 * columns] = INFINITY;
  for (std::int64_t row = 600; row < rows; ++row) values[(row * columns) + 4] = INFINITY;
  try {
    measure_columns(table_over(values), Task::regression, nullptr, 4);
    FAIL();
  } catch (const InputError& error) {
    EXPECT_NE(std::string_view(error.what()).find("row 301"), std::string_view::npos) << error.what();
  }
}

}  // namespace
}  // namespace hingefit
