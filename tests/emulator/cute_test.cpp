// The emulator's fragment layouts against NVIDIA's own, from CuTe. A kernel and an emulator that shared one
// misreading of the PTX manual would agree with each other, and pass every other test.

#include <gtest/gtest.h>

#if __has_include(<cute/atom/mma_traits_sm80.hpp>)

#include <bit>
#include <cute/atom/copy_traits_sm90.hpp>
#include <cute/atom/mma_traits_sm80.hpp>
#include <optional>

#include "tests/emulator/instructions.hpp"

namespace hingefit::emulator {
namespace {

uint16_t half_at(const Registers& registers, int index) { return registers[index / 2] >> (16 * (index % 2)); }

// CuTe maps a lane and one of its values to a column-major index: of A as M x K, B as N x K, and C as M x N.
// No format means TF32.
template <class Operation>
void expect_matmul(Instruction model, std::optional<Format> format) {
  using Traits = cute::MMA_Traits<Operation>;
  const auto a = [](int index) { return static_cast<float>(index - 100); };
  const auto b = [](int index) { return static_cast<float>((index * 37 % 128) - 50); };
  const auto c = [](int index) { return static_cast<float>(1000 * index); };
  const typename Traits::ALayout a_layout;
  const typename Traits::BLayout b_layout;
  const typename Traits::CLayout c_layout;
  WarpRegisters in{};
  for (int lane = 0; lane < lanes; ++lane) {
    for (int i = 0; i < 4; ++i) {
      const auto word = [&](auto value, auto layout) {
        return format ? pack(*format, value(layout(lane, 2 * i)), value(layout(lane, (2 * i) + 1)))
                      : std::bit_cast<uint32_t>(value(layout(lane, i)));
      };
      in[lane][i] = word(a, a_layout);
      if (i < 2) in[lane][4 + i] = word(b, b_layout);
      in[lane][6 + i] = std::bit_cast<uint32_t>(c(c_layout(lane, i)));
    }
  }
  WarpRegisters out{};
  model(in, out);
  for (int lane = 0; lane < lanes; ++lane) {
    for (int i = 0; i < 4; ++i) {
      const int index = c_layout(lane, i);
      float expected = c(index);
      for (int k = 0; k < (format ? 16 : 8); ++k)
        expected += a((index % 16) + (16 * k)) * b((index / 16) + (8 * k));
      EXPECT_EQ(std::bit_cast<float>(out[lane][i]), expected) << "lane " << lane << ", value " << i;
    }
  }
}

// CuTe maps a lane and one of its bits to a bit of the data. Each 16-bit value here holds its own position.
template <class Operation>
void expect_copy(Instruction model) {
  const typename cute::Copy_Traits<Operation>::SrcLayout source;
  const typename cute::Copy_Traits<Operation>::DstLayout target;
  WarpRegisters in{};
  for (int lane = 0; lane < lanes; ++lane) {
    for (int i = 0; i < 8; ++i) in[lane][i / 2] |= source(lane, 16 * i) / 16 << (16 * (i % 2));
  }
  WarpRegisters out{};
  model(in, out);
  for (int lane = 0; lane < lanes; ++lane) {
    for (int i = 0; i < 8; ++i) {
      EXPECT_EQ(half_at(out[lane], i), target(lane, 16 * i) / 16) << "lane " << lane << ", value " << i;
    }
  }
}

TEST(CuTe, AgreesOnMatmuls) {
  expect_matmul<cute::SM80_16x8x16_F32F16F16F32_TN>(mma_fp16, Format::fp16);
  expect_matmul<cute::SM80_16x8x16_F32BF16BF16F32_TN>(mma_bf16, Format::bf16);
  expect_matmul<cute::SM80_16x8x8_F32TF32TF32F32_TN>(mma_tf32, std::nullopt);
}

TEST(CuTe, AgreesOnLoadsAndStores) {
  expect_copy<cute::SM75_U32x4_LDSM_N>(load_matrices);
  expect_copy<cute::SM75_U16x8_LDSM_T>(load_matrices_transposed);
  expect_copy<cute::SM90_U32x4_STSM_N>(store_matrices);
}

}  // namespace
}  // namespace hingefit::emulator

#else

TEST(CuTe, IsInstalled) { GTEST_SKIP() << "CuTe was not found; scripts/cuda-tools installs it"; }

#endif
