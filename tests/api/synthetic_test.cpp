#include "kernels/math/synthetic.hpp"

#include "api/examples.hpp"
#include "kernels/cpu/kernels.hpp"

namespace hingefit::test {
namespace {

TEST(Synthetic, TheZigzagJoinsItsCornersWithStraightLines) {
  constexpr std::array corners{0.0, 1.0, -0.5, 0.75, -1.0};
  for (int i = 0; i < 4; ++i) {
    for (const double part : {0.0, 0.3, 1.0}) {
      EXPECT_NEAR(math::zigzag(-1 + ((i + part) / 2)), std::lerp(corners[i], corners[i + 1], part), 1e-12);
    }
  }
}

TEST(Synthetic, EveryInstructionSetMakesTheRowsOfThePlainFormula) {
  std::vector<std::int64_t> rows(37);
  for (int i = 0; i < 37; ++i) rows[i] = i * 1'000'000'007LL;
  for (std::size_t kind = 0; kind < Spellings<SyntheticKind>::all.size(); ++kind) {
    math::SyntheticTask task{.kind = static_cast<SyntheticKind>(kind), .inputs = 6, .noise = 0.25F};
    const auto teacher = task.make_teacher();
    task.teacher = teacher.data();
    for (const cpu::Kernels* kernels : cpu::supported_kernels()) {
      std::vector<float> inputs(rows.size() * 6);
      std::vector<float> targets(rows.size());
      kernels->make_rows(task, rows, inputs.data(), targets.data());
      for (std::size_t i = 0; i < rows.size(); ++i) {
        std::array<float, 6> expected{};
        const math::SyntheticRow row{.task = &task, .draws = task.draws(rows[i]), .inputs = expected.data()};
        EXPECT_NEAR(targets[i], task.target<float>(row), 2e-5) << kind;
        EXPECT_TRUE(std::ranges::equal(expected, std::span(inputs).subspan(6 * i, 6))) << kind;
      }
    }
  }
}

TEST(Synthetic, SineAndFriedmanFollowTheirTextbookFormulas) {
  constexpr double pi = math::SyntheticTask::pi;
  std::array<float, 6> x{};
  math::SyntheticTask task{.kind = SyntheticKind::sine, .inputs = 2};
  const math::SyntheticRow row{.task = &task, .draws = task.draws(5), .inputs = x.data()};
  auto y = task.target<float>(row);
  EXPECT_NEAR(y, std::sin(pi * x[0]) + std::sin(pi * x[1]), 1e-5);
  task = {.kind = SyntheticKind::friedman, .inputs = 6};
  y = task.target<float>(row);
  EXPECT_NEAR(
      y, (10 * std::sin(pi * x[0] * x[1])) + (20 * std::pow(x[2] - 0.5, 2)) + (10 * x[3]) + (5 * x[4]), 1e-4);
  EXPECT_GT(std::ranges::min(x), 0);
}

TEST(Synthetic, RowsOnDemandTrainToTheNoiseFloor) {
  TrainOptions training = quick();
  training.schedule = Schedule::cosine;
  training.epochs = 1;
  for (const SyntheticKind kind : {SyntheticKind::teacher, SyntheticKind::classes}) {
    const SyntheticOptions options{.kind = kind, .rows = 200'000, .inputs = 2, .noise = 0.2};
    const auto [fresh, floor] = score_on_fresh_rows(train(synthesize(options), training).model, options);
    const auto figure = kind == SyntheticKind::classes ? &Metrics::accuracy : &Metrics::mae;
    EXPECT_NEAR(*(fresh.*figure) / *(floor.*figure), 1, 0.03);
  }
}

TEST(Synthetic, MemoryAndBothKindsOfFileHoldTheSameRows) {
  const Scratch scratch;
  const SyntheticOptions options{.kind = SyntheticKind::teacher, .rows = 500, .inputs = 3, .noise = 0.1};
  write_synthetic(options, scratch / "t.csv");
  write_synthetic(options, scratch / "t.npy");
  const Dataset data = synthesize(options);
  const Model model = train(data, quick()).model;
  EXPECT_EQ(model.evaluate(read_csv(scratch / "t.csv")).rmse, model.evaluate(data).rmse);
  EXPECT_EQ(model.evaluate(read_npy(scratch / "t.npy")).rmse, model.evaluate(data).rmse);
}

TEST(Synthetic, ASeedPicksTheRowsButNotTheFunction) {
  const Scratch scratch;
  const auto text = [&](std::int64_t rows, std::uint64_t seed) {
    write_synthetic({.rows = rows, .seed = seed}, scratch / "t.csv");
    return contents(scratch / "t.csv");
  };
  EXPECT_TRUE(text(20, 1).starts_with(text(10, 1)));
  EXPECT_NE(text(10, 2), text(10, 1));

  SyntheticOptions options{.kind = SyntheticKind::teacher, .rows = 4000, .inputs = 2};
  const Model model = train(synthesize(options), quick()).model;
  options.seed = 1;
  EXPECT_GT(*model.evaluate(synthesize(options)).r2, 0.95);
  options.noise = 3;
  EXPECT_NEAR(*model.evaluate(synthesize(options)).rmse, 3, 0.15);
}

}  // namespace
}  // namespace hingefit::test
