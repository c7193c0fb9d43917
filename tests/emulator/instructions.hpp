#pragma once

// What each instruction computes, as plain functions of a warp's registers. The emulator runs these; tests
// hold them against CuTe's layouts and against a real GPU.

#include <array>
#include <cstdint>

namespace hingefit::emulator {

inline constexpr int lanes = 32;

using Registers = std::array<uint32_t, 10>;
using WarpRegisters = std::array<Registers, lanes>;
using Instruction = void (*)(const WarpRegisters& in, WarpRegisters& out);

enum class Format : uint8_t { fp16, bf16 };

// In: a in 0..3, b in 4..5, the accumulator in 6..9. Out: the accumulator in 0..3, rounded towards zero
// as tensor cores round it.
void mma_fp16(const WarpRegisters& in, WarpRegisters& out);
void mma_bf16(const WarpRegisters& in, WarpRegisters& out);
void mma_tf32(const WarpRegisters& in, WarpRegisters& out);

// The 16 x 16 operand that registers 0..3 hold.
void spread_a(Format format, const WarpRegisters& in, float (&a)[16][16]);

// In: the 16 bytes that the lane points at, in 0..3. Out: matrix i in register i.
void load_matrices(const WarpRegisters& in, WarpRegisters& out);
void load_matrices_transposed(const WarpRegisters& in, WarpRegisters& out);

// The reverse of load_matrices.
void store_matrices(const WarpRegisters& in, WarpRegisters& out);

// In and out: register 0.
void warp_max(const WarpRegisters& in, WarpRegisters& out);

// In: the value in 0..1, the source lane in 2. Out: the value in 0..1.
void shuffle(const WarpRegisters& in, WarpRegisters& out);

// An operand of a warpgroup matmul: swizzled rows of 128 bytes, from this offset in shared memory.
struct Descriptor {
  int start = 0;
  int rest = -1;  // where a transposed operand goes on after 64 values
  bool transposed = false;

  [[nodiscard]] int offset(int outer, int inner) const {
    const int plain = transposed ? (outer < 64 ? start : rest) + (128 * inner) + (outer % 64 * 2)
                                 : start + (128 * outer) + (2 * inner);
    return plain ^ (plain / 128 % 8 * 16);
  }
};

uint32_t pack(Format format, float low, float high);
float widen(Format format, uint16_t bits);

// As wrong as PTX allows it to be, so that tolerances that hold here hold on a GPU.
float tanh_approx(float x);
float exp2_approx(float x);
float reciprocal_approx(float x);
float sqrt_approx(float x);
float log2_approx(float x);
float sin_approx(float x);
float cos_approx(float x);

}  // namespace hingefit::emulator
