#include "tests/emulator/instructions.hpp"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <bit>
#include <cmath>

namespace hingefit::emulator {
namespace {

const std::array<float, 65536> fp16_values = []() noexcept {
  std::array<float, 65536> values{};
  for (size_t bits = 0; bits < values.size(); ++bits) {
    values[bits] = __half2float(__half_raw{static_cast<uint16_t>(bits)});
  }
  return values;
}();

uint16_t half_of(uint32_t pair, int which) { return static_cast<uint16_t>(pair >> (16 * which)); }

// A lane holds columns pair_column() and the next of row group() of each 8 x 8 matrix.
int group(int lane) { return lane / 4; }
int pair_column(int lane) { return 2 * (lane % 4); }

float towards_zero(double x) {
  const auto nearest = static_cast<float>(x);
  const bool overshot = std::abs(nearest) > std::abs(x) && std::isfinite(nearest);
  return std::bit_cast<float>(std::bit_cast<uint32_t>(nearest) - (overshot ? 1 : 0));
}

template <int Depth>
void multiply(const float (&a)[16][Depth], const float (&b)[Depth][8], const WarpRegisters& in,
              WarpRegisters& out) {
  double d[16][8]{};
  for (int row = 0; row < 16; ++row) {
    for (int k = 0; k < Depth; ++k) {
      for (int column = 0; column < 8; ++column) d[row][column] += double{a[row][k]} * b[k][column];
    }
  }
  for (int lane = 0; lane < lanes; ++lane) {
    for (int i = 0; i < 4; ++i) {
      const double sum = d[group(lane) + (8 * (i / 2))][pair_column(lane) + (i % 2)];
      out[lane][i] = std::bit_cast<uint32_t>(towards_zero(sum + std::bit_cast<float>(in[lane][6 + i])));
    }
  }
}

template <Format format>
void mma(const WarpRegisters& in, WarpRegisters& out) {
  float a[16][16];
  float b[16][8];
  spread_a(format, in, a);
  for (int lane = 0; lane < lanes; ++lane) {
    for (int i = 0; i < 4; ++i)
      b[pair_column(lane) + (i / 2 * 8) + (i % 2)][group(lane)] =
          widen(format, half_of(in[lane][4 + (i / 2)], i % 2));
  }
  multiply(a, b, in, out);
}

float flush(float x) { return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x; }

}  // namespace

void spread_a(Format format, const WarpRegisters& in, float (&a)[16][16]) {
  for (int lane = 0; lane < lanes; ++lane) {
    for (int i = 0; i < 8; ++i) {
      a[group(lane) + (i / 2 % 2 * 8)][pair_column(lane) + (i / 4 * 8) + (i % 2)] =
          widen(format, half_of(in[lane][i / 2], i % 2));
    }
  }
}

void mma_fp16(const WarpRegisters& in, WarpRegisters& out) { mma<Format::fp16>(in, out); }
void mma_bf16(const WarpRegisters& in, WarpRegisters& out) { mma<Format::bf16>(in, out); }

void mma_tf32(const WarpRegisters& in, WarpRegisters& out) {
  const auto tf32 = [](uint32_t word) { return std::bit_cast<float>(word & 0xffffe000U); };
  float a[16][8];
  float b[8][8];
  for (int lane = 0; lane < lanes; ++lane) {
    for (int i = 0; i < 4; ++i) a[group(lane) + (i % 2 * 8)][(lane % 4) + (i / 2 * 4)] = tf32(in[lane][i]);
    for (int i = 0; i < 2; ++i) b[(lane % 4) + (4 * i)][group(lane)] = tf32(in[lane][4 + i]);
  }
  multiply(a, b, in, out);
}

void load_matrices(const WarpRegisters& in, WarpRegisters& out) {
  for (int lane = 0; lane < lanes; ++lane) {
    for (int matrix = 0; matrix < 4; ++matrix) out[lane][matrix] = in[(8 * matrix) + group(lane)][lane % 4];
  }
}

void store_matrices(const WarpRegisters& in, WarpRegisters& out) {
  for (int lane = 0; lane < lanes; ++lane) {
    for (int matrix = 0; matrix < 4; ++matrix) out[(8 * matrix) + group(lane)][lane % 4] = in[lane][matrix];
  }
}

void load_matrices_transposed(const WarpRegisters& in, WarpRegisters& out) {
  for (int lane = 0; lane < lanes; ++lane) {
    for (int matrix = 0; matrix < 4; ++matrix) {
      const auto in_row = [&](int row) -> uint32_t {
        return half_of(in[(8 * matrix) + row][group(lane) / 2], group(lane) % 2);
      };
      out[lane][matrix] = in_row(pair_column(lane)) | (in_row(pair_column(lane) + 1) << 16);
    }
  }
}

void warp_max(const WarpRegisters& in, WarpRegisters& out) {
  uint32_t largest = 0;
  for (const Registers& lane : in) largest = lane[0] > largest ? lane[0] : largest;
  for (Registers& lane : out) lane[0] = largest;
}

void shuffle(const WarpRegisters& in, WarpRegisters& out) {
  for (int lane = 0; lane < lanes; ++lane) {
    const Registers& source = in[in[lane][2] % lanes];
    out[lane][0] = source[0];
    out[lane][1] = source[1];
  }
}

uint32_t pack(Format format, float low, float high) {
  const auto narrow = [format](float x) -> uint32_t {
    return format == Format::fp16 ? __half_raw(__float2half_rn(x)).x
                                  : __nv_bfloat16_raw(__float2bfloat16_rn(x)).x;
  };
  return narrow(low) | (narrow(high) << 16);
}

float widen(Format format, uint16_t bits) {
  return format == Format::fp16 ? fp16_values[bits] : std::bit_cast<float>(uint32_t{bits} << 16);
}

float tanh_approx(float x) {
  if (std::isnan(x)) return x;
  constexpr uint32_t dropped = (1U << 13) - 1;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(std::tanh(x)) + (dropped / 2)) & ~dropped);
}

float exp2_approx(float x) { return flush(std::exp2(flush(x))); }
float reciprocal_approx(float x) { return flush(1.0F / flush(x)); }
float sqrt_approx(float x) { return std::sqrt(flush(x)); }
float log2_approx(float x) { return std::log2(flush(x)); }
float sin_approx(float x) { return std::sin(flush(x)); }
float cos_approx(float x) { return std::cos(flush(x)); }

}  // namespace hingefit::emulator
