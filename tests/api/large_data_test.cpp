// Rows on demand, and files that are shuffled as a disk needs.

#include <algorithm>
#include <atomic>
#include <numeric>

#include "api/examples.hpp"
#include "data/epoch_rows.hpp"
#include "train/training_rows.hpp"

namespace hingefit::test {
namespace {

constexpr std::int64_t beyond_32_bits = std::int64_t{5} << 30;

// The target is 3x + 1, or whether x is positive.
RowProvider line(std::int64_t count, bool classes = false) {
  return {.rows = count,
          .inputs = 1,
          .classes = classes,
          .read = [classes](std::span<const std::int64_t> rows, float* inputs, float* targets) {
            for (std::size_t i = 0; i < rows.size(); ++i) {
              inputs[i] = static_cast<float>(math::Random(0).symmetric(rows[i]));
              targets[i] = classes ? (inputs[i] > 0 ? 7.0F : -2.0F) : (3 * inputs[i]) + 1;
            }
          }};
}

TrainOptions one_pass() {
  TrainOptions options = quick();
  options.hidden = Hidden::none();
  options.batch_size = 256;
  options.epochs = 1;
  return options;
}

TEST(RowsOnDemand, TrainPredictAndEvaluate) {
  const Dataset data = rows_on_demand(line(150'000));
  const Model model = train(data, one_pass()).model;
  const Metrics metrics = model.evaluate(data);
  EXPECT_EQ(metrics.rows, 150'000);
  EXPECT_LT(*metrics.rmse, 1e-3);
  EXPECT_NEAR(model.predict(data).at(149'999, 0), (3 * math::Random(0).symmetric(149'999)) + 1, 1e-2);

  const Dataset classes = rows_on_demand(line(150'000, true));
  EXPECT_GT(*train(classes, one_pass()).model.evaluate(classes).accuracy, 0.99);
}

TEST(RowsOnDemand, ReachBeyond32BitsWithOneSmallNetwork) {
  RowProvider provider = line(beyond_32_bits);
  std::atomic<std::int64_t> far_rows = 0;
  provider.read = [&, read = provider.read](std::span<const std::int64_t> rows, float* inputs,
                                            float* targets) {
    far_rows += std::ranges::count_if(rows, [](std::int64_t row) { return row >> 32 != 0; });
    EXPECT_LT(std::ranges::max(rows), beyond_32_bits);
    read(rows, inputs, targets);
  };
  const Dataset data = rows_on_demand(provider);
  const auto stop = [&](const Progress&) { return Next::stop; };
  far_rows = 0;
  const TrainReport report = train(data, {.compute = {.device = Device::cpu()}, .on_progress = stop}).report;
  EXPECT_EQ(report.rows, beyond_32_bits);
  EXPECT_EQ(report.recipe.models, 1);
  EXPECT_EQ(report.recipe.epochs, 1);
  EXPECT_GT(far_rows, report.steps * report.recipe.batch_size / 6);
}

TEST(RowsOnDemand, PassOnFaultsFromAnyThread) {
  RowProvider provider = line(150'000);
  std::atomic<std::int64_t> rows_left = 1 << 30;
  bool throws = true;
  provider.read = [&, read = provider.read](std::span<const std::int64_t> rows, float* inputs,
                                            float* targets) {
    read(rows, inputs, targets);
    rows_left -= std::ssize(rows);
    if (rows_left > 0) return;
    if (throws) throw std::range_error("gone");
    targets[0] = NAN;
  };
  const Dataset data = rows_on_demand(provider);
  TrainOptions options = one_pass();
  options.models = 4;
  rows_left = 20'000;
  EXPECT_THROW(train(data, options), std::range_error);
  throws = false;
  rows_left = 20'000;
  EXPECT_THROW(train(data, options), InputError);
  EXPECT_THROW(rows_on_demand({.rows = 5, .inputs = 1}), OptionError);
}

// Each row holds its own number, and must be announced before it is read.
class Disk final : public RowSource {
 public:
  explicit Disk(std::int64_t rows)
      : RowSource({.rows = rows, .inputs = 1, .block_bits = 3}), announced(rows) {}

  void gather(std::span<const std::int64_t> rows, const RowBuffer& out) const override {
    for (std::int64_t i = 0; i < std::ssize(rows); ++i)
      out.inputs[i * out.input_stride] = static_cast<float>(rows[i]);
  }
  void will_read(RowRange rows) const override {
    std::fill_n(announced.begin() + rows.first, std::min(rows.count, shape().rows - rows.first), true);
  }

  mutable std::vector<bool> announced;
};

TEST(DiskOrder, UsesEachRowOnceFromFewBlocksAtATime) {
  const Disk disk(10'103);
  const math::Batching batching{.training_rows = 10'003, .batch_size = 10};
  const math::Member member{.seed = 3, .held_out = {.first = 10'003, .count = 100}};
  std::vector<std::int64_t> rows(batching.training_rows);
  for (std::int64_t first = 0; first < std::ssize(rows); first += 70) {
    const auto part = std::span(rows).subspan(first, std::min<std::int64_t>(70, std::ssize(rows) - first));
    choose_epoch_rows(disk, batching, member, 0, first, part);
    EXPECT_TRUE(std::ranges::all_of(part, [&](std::int64_t row) -> bool { return disk.announced[row]; }));
    if (first == 0) {
      EXPECT_LT(std::ranges::count(disk.announced, true), 2200);
    }
  }
  const double early_mean = std::accumulate(rows.begin(), rows.begin() + 200, 0.0) / 200;
  EXPECT_NEAR(early_mean, 5000, 800);

  std::vector<std::int64_t> other(rows.size());
  choose_epoch_rows(disk, batching, member, 0, 0, other);
  EXPECT_EQ(other, rows);
  choose_epoch_rows(disk, batching, member, 1, 0, other);
  EXPECT_NE(other, rows);
  std::ranges::sort(rows);
  std::iota(other.begin(), other.end(), 0);
  EXPECT_EQ(rows, other);
}

TEST(FoldedOrder, HasEveryRowOnceBesideItsPadding) {
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    const math::Random random(seed);
    const auto rows = static_cast<std::int64_t>(30 + (random.bits(0) % 300));
    const math::Permutation shuffle(rows, random);
    std::vector<std::vector<std::int64_t>> folds(3);
    for (std::int64_t i = 0, moved = seed % 5 == 0 ? rows : 3 + (seed % 27); i < moved; ++i)
      folds[i < 3 ? i : random.bits(i) % 3].push_back(shuffle(i));
    const FoldedOrder order(rows, folds);
    std::vector<std::int64_t> seen;
    for (std::int64_t position = 0; position < order.size(); ++position) {
      if (!order.is_padding(position)) seen.push_back(order(position));
    }
    EXPECT_TRUE(std::is_sorted(seen.begin(), seen.begin() + order.kept));
    EXPECT_TRUE(std::equal(folds[0].rbegin(), folds[0].rend(), seen.rbegin()));
    std::ranges::sort(seen);
    std::vector<std::int64_t> all(rows);
    std::iota(all.begin(), all.end(), 0);
    EXPECT_EQ(seen, all) << seed;
  }
}

TEST(DiskOrder, HoldsOutRowsFromEveryPartAndKeepsTheRestInOrder) {
  for (const std::int64_t moved : {1, 37, 300, 999}) {
    const RowOrder order = SiftedOrder{.kept = 1000 - moved, .moved = moved, .random = math::Random(1)};
    const DenseRows sifted = DenseRows::copy_of(*reordered_rows(std::make_unique<Disk>(1000), order));
    std::vector<float> rows(sifted.row(0), sifted.row(1000));
    EXPECT_TRUE(std::is_sorted(rows.begin(), rows.end() - moved));
    const double stretch = 1000.0 / static_cast<double>(moved);
    for (std::int64_t i = 0; i < moved; ++i)
      EXPECT_NEAR(rows[1000 - moved + i], static_cast<double>(i) * stretch, stretch + 1);
    std::ranges::sort(rows);
    for (int i = 0; i < 1000; ++i) ASSERT_EQ(rows[i], i);
  }
}

}  // namespace
}  // namespace hingefit::test
