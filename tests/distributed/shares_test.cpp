// Which rows each rank reads.

#include <fmt/format.h>

#include <atomic>
#include <numeric>

#include "data/encoded_rows.hpp"
#include "distributed/world.hpp"

namespace hingefit {
namespace {

using Counts = std::vector<int>;  // How often each row was read.

// Written apart from the library's own_part().
bool is_own(std::int64_t index, std::int64_t count) {
  return index / ((count + ranks->size() - 1) / ranks->size()) == ranks->rank();
}

class CountingRows final : public RowSource {
 public:
  explicit CountingRows(const RowSource& source)
      : RowSource(source.shape()), counts(source.shape().rows), source_(&source) {}

  void gather(std::span<const std::int64_t> rows, const RowBuffer& out) const override {
    for (const std::int64_t row : rows) ++counts.at(row);
    source_->gather(rows, out);
  }

  mutable Counts counts;

 private:
  const RowSource* source_;
};

// Two epochs, each with a short last batch.
conformance::Case uneven_case(bool shuffle) {
  return {.architecture = {.widths = {5, 8, 2}, .activation = Activation::tanh},
          .rows = 47,
          .batch_size = 13,
          .steps = 8,
          .held_out = 11,
          .weighted = true,
          .shuffle = shuffle};
}

Job on_ranks(const conformance::Trial& trial) {
  Job job = trial.problem().job;
  job.communicator = ranks;
  return job;
}

// Of this rank's part of each batch, and of the held-out rows.
Counts own_rows(const Job& job, int steps, bool streams = true) {
  const Member& member = job.members.front();
  Counts counts(job.batching.training_rows + member.held_out.count);
  // solve() takes the first batch twice, since it also asks for its gradient.
  for (int turn = streams ? -1 : 0; turn < steps; ++turn) {
    const int step = std::max(turn, 0);
    const RowRange batch = job.batching.positions(step);
    const math::EpochOrder order(job.batching, member, job.batching.epoch(step));
    for (std::int64_t i = 0; i < batch.count; ++i)
      counts[order(batch.first + i)] += is_own(i, batch.count) ? 1 : 0;
  }
  for (std::int64_t i = 0; i < member.held_out.count; ++i)
    counts[member.held_out.first + i] = is_own(i, member.held_out.count) ? 1 : 0;
  return counts;
}

void expect_to_solve(Engine& engine, const conformance::Trial& trial, const Compute& compute) {
  const conformance::Outcome outcome = solve(engine, trial.problem());
  EXPECT_TRUE(conformance::conforms(trial.check_outcome(outcome, engine.info()), compute));
  EXPECT_TRUE(same_on_every_rank(outcome.state.parameters));
  EXPECT_TRUE(same_on_every_rank(outcome.held_out_losses));
}

Counts rows_read_to_solve(const conformance::Trial& trial, const Compute& compute) {
  const CountingRows rows(trial.problem().rows);
  expect_to_solve(*make_engine(on_ranks(trial), rows, compute), trial, compute);
  return rows.counts;
}

TEST(Shares, OfBatchesAndHeldOutRowsOnTheHost) {
  for (const bool shuffle : {false, true}) {
    const conformance::Trial trial(uneven_case(shuffle));
    const Counts expected = own_rows(on_ranks(trial), 8);
    EXPECT_EQ(rows_read_to_solve(trial, {.engine = "cpu", .threads = 1}), expected);
    EXPECT_EQ(rows_read_to_solve(trial, {.precision = Precision::fp64, .engine = "reference"}), expected);
  }
}

#ifdef HINGEFIT_EMULATED
const std::array<Compute, 2> gpu_engines{{{.precision = Precision::fp32, .engine = "cuda-layered"},
                                          {.precision = Precision::fp16, .engine = "cuda-fused"}}};

TEST(Shares, StayOnTheirGpusIfNotShuffled) {
  const emulator::ScopedSettings scope(a_gpu_each());
  conformance::Case spec = uneven_case(false);
  const conformance::Trial trial(spec);
  // The last ranks have no rows at all.
  spec.batch_size = spec.held_out = 1;
  const conformance::Trial one_by_one(spec);
  for (const Compute& compute : gpu_engines) {
    EXPECT_EQ(rows_read_to_solve(trial, compute), own_rows(on_ranks(trial), 4, false));
    rows_read_to_solve(one_by_one, compute);
  }
}

TEST(Shares, AreExchangedBetweenGpusIfAnyRowMayBeNeeded) {
  const emulator::ScopedSettings scope(a_gpu_each());
  conformance::Case in_folds = uneven_case(false);
  in_folds.members = 2;
  Counts expected(in_folds.rows + in_folds.held_out);
  for (int row = 0; row < std::ssize(expected); ++row)
    expected[row] = is_own(row, std::ssize(expected)) ? 1 : 0;
  for (const conformance::Case& spec : {uneven_case(true), in_folds}) {
    const conformance::Trial trial(spec);
    for (const Compute& compute : gpu_engines) EXPECT_EQ(rows_read_to_solve(trial, compute), expected);
  }
}

TEST(Shares, StreamToTheirGpus) {
  const emulator::ScopedSettings scope(a_gpu_each());
  const conformance::Trial trial(uneven_case(true));
  for (const Compute& compute : gpu_engines) {
    const CountingRows rows(trial.problem().rows);
    const auto engine = cuda::make_streaming_engine(on_ranks(trial), rows, compute, 2);
    for (int row = 0; row < std::ssize(rows.counts); ++row)
      EXPECT_TRUE(std::exchange(rows.counts[row], 0) == 0 || is_own(row, std::ssize(rows.counts))) << row;
    expect_to_solve(*engine, trial, compute);
    // Row 0 also pads the short parts.
    Counts expected = own_rows(on_ranks(trial), 8);
    expected[0] = rows.counts[0];
    EXPECT_EQ(rows.counts, expected);
  }
}

TEST(Shares, HaveOneFp16ScaleThoughTheirTargetsDiffer) {
  const emulator::ScopedSettings scope(a_gpu_each());
  conformance::Problem problem(uneven_case(false), 0);
  problem.rows.row(0)[problem.rows.shape().inputs] = 100;
  const conformance::Outcome alone = solve(*make_engine(problem.job, problem.rows, gpu_engines[1]), problem);
  problem.job.communicator = ranks;
  const conformance::Outcome outcome =
      solve(*make_engine(problem.job, problem.rows, gpu_engines[1]), problem);
  EXPECT_TRUE(same_on_every_rank(outcome.state.parameters));
  EXPECT_NEAR(outcome.held_out_losses[0] / alone.held_out_losses[0], 1, 1e-3);
}

TEST(Shares, AreAllRefusedIfOneIsBeyondFp16) {
  const emulator::ScopedSettings scope(a_gpu_each());
  for (const bool shuffle : {false, true}) {
    conformance::Problem problem(uneven_case(shuffle), 0);
    problem.rows.row(0)[0] = 1e6;
    problem.job.communicator = ranks;
    EXPECT_THROW(make_engine(problem.job, problem.rows, gpu_engines[1]), InputError);
  }
}

TEST(Shares, FitOnGpusThatCannotHoldEveryRow) {
  emulator::Settings settings = a_gpu_each();
  settings.memory_bytes = 64 << 20;
  const emulator::ScopedSettings scope(settings);
  // On a GPU, these take 41 MiB.
  const DenseRows rows({.rows = 600'001, .inputs = 16, .targets = 1});
  Job job{.architecture = {.widths = {16, 8, 1}},
          .batching = {.training_rows = rows.shape().rows, .batch_size = 600, .shuffle = false},
          .members = {Member()}};
  const auto plan = [&] { return make_engine(job, rows, {.engine = "cuda-fused"})->info().plan; };
  EXPECT_TRUE(test::has(plan(), "rows stream from the host"));
  job.communicator = ranks;
  EXPECT_TRUE(test::has(plan(), "each GPU holds its own rows"));
  job.batching.shuffle = true;
  EXPECT_TRUE(test::has(plan(), "rows stream from the host"));
}
#else
TEST(Shares, OnGpus) { GTEST_SKIP() << "this build has no emulator, or no NCCL"; }
#endif

// Trains for one epoch on a caller's rows, and gives how often this rank read each.
Counts rows_read_to_train(int inputs, TrainOptions options) {
  constexpr int rows = 140'003;
  Counts counts(rows);
  const auto read = [&](std::span<const std::int64_t> wanted, float* values, float* targets) {
    for (const std::int64_t row : wanted) {
      ++std::atomic_ref(counts[row]);
      for (int i = 0; i < inputs; ++i) *values++ = static_cast<float>(row % (i + 7));
      *targets++ = static_cast<float>(row % 7);
    }
  };
  const Dataset data = rows_on_demand({.rows = rows, .inputs = inputs, .read = read});
  std::ranges::fill(counts, 0);
  options.batch_size = 1001;
  options.epochs = 1;
  train(data, options);
  return counts;
}

TEST(Shares, OfACallersRowsAreReadOnceIfTheyAreFew) {
  const Counts counts = rows_read_to_train(2, small_training(ranks));
  EXPECT_EQ(summed(ranks, counts), Counts(counts.size(), 1));
  EXPECT_NEAR(std::reduce(counts.begin(), counts.end()), 140'003.0 / ranks->size(), ranks->size());
}

TEST(Shares, OfACallersRowsAreAllThatEachPassReads) {
  for (const Preset preset : {Preset::plain, Preset::automatic}) {
    // Every rank reads these for the first weights and the last check, and a part of one more batch. The auto
    // preset adds its bounded samples for the importances and the spread.
    const int samples = 1024 + 64 + (preset == Preset::automatic ? 1024 + 14'000 : 0);
    TrainOptions options = small_training(nullptr);
    options.preset = preset;
    options.models = 1;
    const Counts alone = rows_read_to_train(31, options);
    options.communicator = ranks;
    const Counts own = rows_read_to_train(31, options);
    const double share =
        (std::reduce(alone.begin(), alone.end()) - samples) / static_cast<double>(ranks->size());
    // Batches do not divide evenly, which is worth up to two rows a step.
    EXPECT_NEAR(std::reduce(own.begin(), own.end()) - samples, share, 2 * 126);
    const Counts all = summed(ranks, own);
    EXPECT_TRUE(std::ranges::equal(all, alone, std::greater_equal()));
  }
}

TEST(Shares, OfATableGiveTheWholeTablesStatistics) {
  constexpr int rows = 10'007;
  std::vector<double> values;
  for (int row = 0; row < rows; ++row) {
    values.insert(values.end(), {row % 13 == 0 ? NAN : 1e6 + row, std::floor(row / 3000.0), 1.0 + (row % 5),
                                 row % 101 == 0 ? NAN : std::sin(row)});
  }
  const DataOptions columns{.categorical = {"2"}, .weights = "3"};
  const Dataset whole(MatrixView::row_major(values.data(), rows, 4), columns);
  const Encoding expected = Encoding::fit(whole.table(), std::nullopt, true, {});

  // Any row that lies well beyond this rank's part would be refused, if it were read.
  std::vector<double> spoilt = values;
  for (int row = 0; row < rows; ++row) {
    if (!is_own(std::max(row - 100, 0), rows) && !is_own(std::min(row + 100, rows - 1), rows))
      std::fill_n(&spoilt[4L * row], 4, INFINITY);
  }
  const Dataset own(MatrixView::row_major(spoilt.data(), rows, 4), columns);
  EXPECT_THROW(Encoding::fit(own.table(), std::nullopt, true, {}), InputError);
  const Encoding encoding = Encoding::fit(own.table(), std::nullopt, true, {}, ranks);
  EXPECT_EQ(encoding.data_digest(), expected.data_digest());
  const Schema& schema = encoding.schema();
  EXPECT_DOUBLE_EQ(schema.inputs[0].offset, expected.schema().inputs[0].offset);
  EXPECT_DOUBLE_EQ(schema.inputs[0].scale, expected.schema().inputs[0].scale);
  EXPECT_DOUBLE_EQ(schema.targets[0].scale, expected.schema().targets[0].scale);
  EXPECT_EQ(schema.inputs[1].label_shares, expected.schema().inputs[1].label_shares);

  const EncodedRows found = EncodedRows::for_training(encoding, own.table(), ranks);
  const EncodedRows all = EncodedRows::for_training(expected, whole.table());
  EXPECT_NO_THROW(found.check_magnitudes(ranks));
  EXPECT_EQ(found.digest(ranks), all.digest(nullptr));
  EXPECT_EQ(found.shape().rows, all.shape().rows);
  const RowRange middle{.first = own_part(ranks, {.count = all.shape().rows}).first + 1000, .count = 1};
  const DenseRows actual = DenseRows::copy_of(found, middle);
  const DenseRows wanted = DenseRows::copy_of(all, middle);
  for (int i = 0; i < wanted.stride(); ++i) EXPECT_FLOAT_EQ(actual.row(0)[i], wanted.row(0)[i]);
}

TEST(Shares, AFaultInOneIsEveryRanksError) {
  std::vector<float> values(2 * 3001L);
  std::iota(values.begin(), values.end(), 0.0F);
  values[2 * 2900L] = INFINITY;
  const Dataset data(MatrixView::row_major(values.data(), 3001, 2));
  EXPECT_TRUE(
      test::has(test::message_of<InputError>([&] { train(data, small_training(ranks)); }), "row 2901"));
}

TEST(Shares, OfAMixedTableTrainAsOneProcessDoes) {
  // The dates of any one block of rows are whole days apart, and the last label is in one part only.
  std::string text = "when,shop,size,weight,y\n";
  for (int row = 0; row < 769; ++row) {
    text += fmt::format("2024-01-{:02} {:02}:00,{},{},{},{}\n", 1 + (row % 28), 9 - (row / 256),
                        row > 700 ? "new" : fmt::format("shop {}", row % 23), std::sin(row), 1 + (row % 3),
                        row % 50 == 7 ? "" : fmt::to_string(std::cos(row)));
  }
  const test::Scratch folder;
  const Dataset data = read_csv(folder.write("data.csv", text), {.weights = "weight"});
  TrainOptions options = small_training(ranks);
  options.epochs = 2;
  options.models = 2;
  options.split = Split::group;
  options.split_column = "shop";
  expect_as_one_process(data, options);

  options = small_training(ranks);
  options.epochs = 2;
  options.held_out.reset();
  options.validation = data;
  expect_as_one_process(data, options);
}

}  // namespace
}  // namespace hingefit
