#include "kernels/math/synthetic.hpp"

#include "api/examples.hpp"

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
