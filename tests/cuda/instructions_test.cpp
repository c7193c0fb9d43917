// Each wrapper of hardware.cuh and hopper.cuh against the emulator's model. On a real GPU this is what
// vouches for the emulator, so it runs first. On the emulator it checks only the stand-in wrappers and the
// test itself.

#include <bit>
#include <cmath>

#include "backend/cuda/runtime/gpu.hpp"
#include "cuda/gpu_test.hpp"
#include "cuda/hopper_probe.hpp"
#include "cuda/probe.hpp"
#include "kernels/math/random.hpp"

namespace hingefit::cuda {
namespace {

using emulator::Format;
using emulator::lanes;
using emulator::WarpRegisters;

uint32_t bits(float x) { return std::bit_cast<uint32_t>(x); }
float value(uint32_t x) { return std::bit_cast<float>(x); }

class Instructions : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (!IsSkipped() && describe_gpu(0).compute_capability < 80)
      GTEST_SKIP() << "needs compute capability 8.0";
    for (auto& registers : in) {
      for (uint32_t& word : registers) word = static_cast<uint32_t>(random_.bits(draws_++));
    }
  }

  float draw(double bound) { return static_cast<float>(bound * random_.symmetric(draws_++)); }

  void expect_as_modelled(Probe probe, emulator::Instruction model, int results) {
    WarpRegisters expected{};
    model(in, expected);
    const WarpRegisters actual = run_probe(probe, in);
    for (int lane = 0; lane < lanes; ++lane) {
      for (int i = 0; i < results; ++i)
        EXPECT_EQ(actual[lane][i], expected[lane][i]) << "lane " << lane << ", register " << i;
    }
  }

  // Whole numbers, whose products and sums are exact in any order.
  void fill_for_matmul(Format format) {
    for (auto& registers : in) {
      for (int i = 0; i < 6; ++i)
        registers[i] = emulator::pack(format, std::round(draw(100)), std::round(draw(100)));
      for (int i = 6; i < 10; ++i) registers[i] = bits(std::round(draw(1e5)));
    }
  }

  WarpRegisters in{};

 private:
  math::Random random_{7};
  uint64_t draws_ = 0;
};

TEST_F(Instructions, MultipliesFp16) {
  fill_for_matmul(Format::fp16);
  expect_as_modelled(Probe::mma_fp16, emulator::mma_fp16, 4);
}

TEST_F(Instructions, MultipliesBf16) {
  fill_for_matmul(Format::bf16);
  expect_as_modelled(Probe::mma_bf16, emulator::mma_bf16, 4);
}

TEST_F(Instructions, MultipliesTf32) {
  for (auto& registers : in) {
    for (uint32_t& word : registers) word = bits(std::round(draw(1000)));
  }
  expect_as_modelled(Probe::mma_tf32, emulator::mma_tf32, 4);
}

TEST_F(Instructions, MultiplyByWarpgroups) {
  if (describe_gpu(0).compute_capability != 90) GTEST_SKIP() << "needs compute capability 9.0";
  using enum MatmulForm;
  for (const Format format : {Format::fp16, Format::bf16}) {
    ProbePanels panels{};
    for (auto& panel : panels) {
      for (uint16_t& entry : panel)
        entry = static_cast<uint16_t>(emulator::pack(format, std::round(draw(100)), 0));
    }
    const auto at = [&](int panel, int outer, int inner, bool is_down) {
      return emulator::widen(
          format, panels[panel + (outer / 64)][is_down ? (64 * inner) + (outer % 64) : (64 * outer) + inner]);
    };
    for (const MatmulForm form :
         {registers_across, registers_down, shared_across, shared_down_wide, registers_thin, shared_thin}) {
      const bool a_is_down = form == shared_down_wide || form == shared_thin;
      const int columns = form == shared_down_wide ? 72 : form >= registers_thin ? 16 : 64;
      std::array<float, 64 * 72> expected{};
      for (int i = 0; i < std::ssize(expected); ++i) {
        expected[i] = 1;
        for (int k = 0; k < 64 && i % 72 < columns; ++k) {
          expected[i] +=
              2 * at(0, i / 72, k, a_is_down) * at(1, i % 72, k, a_is_down || form == registers_down);
        }
      }
      EXPECT_TRUE(run_matmul_probe(form, format == Format::bf16, panels) == expected)
          << "form " << static_cast<int>(form);
    }
  }
}

TEST_F(Instructions, LoadsMatrices) {
  expect_as_modelled(Probe::load_4, emulator::load_matrices, 4);
  expect_as_modelled(Probe::load_4_transposed, emulator::load_matrices_transposed, 4);
}

TEST_F(Instructions, StoresMatrices) {
  if (describe_gpu(0).compute_capability < 90) GTEST_SKIP() << "needs compute capability 9.0";
  expect_as_modelled(Probe::store_4, emulator::store_matrices, 4);
}

TEST_F(Instructions, GatesPairs) {
  // Beside the random gates: both zeros, and the least positive value.
  in[0][0] = 0x80000000U;
  in[1][0] = 0x00000001U;
  const auto model = [](const WarpRegisters& from, WarpRegisters& to) {
    for (int lane = 0; lane < lanes; ++lane) {
      for (uint32_t* out = to[lane].data(); const Format format : {Format::fp16, Format::bf16}) {
        const auto mask = [&](int shift) {
          return emulator::widen(format, from[lane][0] >> shift) > 0 ? 0xffffU << shift : 0;
        };
        *out++ = from[lane][1] & (mask(0) | mask(16));
      }
    }
  };
  expect_as_modelled(Probe::where_positive, model, 2);
}

TEST_F(Instructions, MovesValuesBetweenLanes) {
  expect_as_modelled(Probe::warp_max, emulator::warp_max, 1);
  expect_as_modelled(Probe::shuffle, emulator::shuffle, 1);
  for (int lane = 0; lane < lanes; ++lane) in[lane][2] = lane ^ 5;
  expect_as_modelled(Probe::shuffle_xor_5, emulator::shuffle, 1);
}

TEST_F(Instructions, PacksAndUnpacksPairs) {
  for (int lane = 0; lane < lanes; ++lane) {
    // From fp16's subnormal range to past its end. The pair is finite in both formats.
    in[lane] = {bits(std::ldexp(draw(1), lane - 12)), bits(std::ldexp(draw(1), 6 - lane)),
                in[lane][2] & 0xbfffbfffU};
  }
  const WarpRegisters out = run_probe(Probe::packing, in);
  for (int lane = 0; lane < lanes; ++lane) {
    const float low = value(in[lane][0]);
    const float high = value(in[lane][1]);
    for (const uint32_t* actual = out[lane].data(); const Format format : {Format::fp16, Format::bf16}) {
      EXPECT_EQ(*actual++, emulator::pack(format, low, high));
      EXPECT_EQ(*actual++, emulator::pack(format, std::max(low, 0.0F), std::max(high, 0.0F)));
      EXPECT_EQ(*actual++, bits(emulator::widen(format, in[lane][2] & 0xffffU)));
      EXPECT_EQ(*actual++, bits(emulator::widen(format, in[lane][2] >> 16)));
    }
  }
}

TEST_F(Instructions, ApproximatesWithinTheDocumentedErrors) {
  for (const double bound : {1e-3, 1.0, 8.0, 100.0}) {
    for (auto& registers : in) registers[0] = bits(draw(bound));
    const WarpRegisters out = run_probe(Probe::approximate, in);
    for (int lane = 0; lane < lanes; ++lane) {
      const double x = value(in[lane][0]);
      EXPECT_NEAR(value(out[lane][0]) / std::tanh(x), 1, 0x1p-11 + 0x1p-23) << x;
      EXPECT_NEAR(value(out[lane][1]) / std::exp2(x), 1, 0x1p-22 + 0x1p-23) << x;
      EXPECT_NEAR(value(out[lane][2]) * x, 1, 0x1p-22) << x;
      EXPECT_NEAR(value(out[lane][3]) / std::sqrt(std::abs(x)), 1, 0x1p-22) << x;
      EXPECT_NEAR(value(out[lane][4]), std::log2(1 + (std::abs(x) / 128)), 0x1p-21) << x;
      // Reducing the angle rounds it.
      EXPECT_NEAR(value(out[lane][5]), std::sin(x), 0x1p-20 + (0x1p-22 * std::abs(x))) << x;
      EXPECT_NEAR(value(out[lane][6]), std::cos(x), 0x1p-20 + (0x1p-22 * std::abs(x))) << x;
    }
  }
}

TEST_F(Instructions, CopiesAsynchronously) {
  const auto model = [](const WarpRegisters& from, WarpRegisters& to) {
    to = from;
    for (auto& registers : to) registers[7] = 0;
  };
  expect_as_modelled(Probe::copy_async, model, 8);
}

TEST_F(Instructions, OrdersWarpsByNamedBarriers) {
  const auto model = [](const WarpRegisters& from, WarpRegisters& to) {
    for (int lane = 0; lane < lanes; ++lane) to[lane][0] = from[lane][0] + 1;
  };
  expect_as_modelled(Probe::named_barrier, model, 1);
}

}  // namespace
}  // namespace hingefit::cuda
