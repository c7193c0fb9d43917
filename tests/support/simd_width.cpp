// With HINGEFIT_TEST_LANES set to 4 or 8, hides this processor's wider instruction sets from the library.

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cstdlib>
#include <hingefit/hingefit.hpp>
#include <string_view>

namespace hingefit::test {
namespace {

// It must run before the library first looks at the processor.
const int most_lanes = [] {
  const char* text = std::getenv("HINGEFIT_TEST_LANES");
  const int lanes = text == nullptr ? 16 : std::stoi(text);
  hwy::DisableTargets((lanes < 16 ? HWY_AVX3 : 0) | (lanes < 8 ? HWY_AVX2 : 0));
  return lanes;
}();

TEST(SimdWidth, IsNoMoreThanWasAsked) {
  const std::vector<float> values{1, 2, 3, 5};
  const Dataset data(MatrixView::row_major(values.data(), 2, 2));
  const std::string hardware =
      train(data, {.preset = Preset::plain, .epochs = 1, .compute = {.device = Device::cpu()}})
          .report.engine.hardware;
  EXPECT_LE(hardware.starts_with("AVX-512") ? 16 : hardware.starts_with("AVX2") ? 8 : 4, most_lanes);
}

}  // namespace
}  // namespace hingefit::test
