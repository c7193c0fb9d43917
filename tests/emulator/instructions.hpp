#pragma once

// What each instruction computes, as plain functions of a warp's registers. The emulator runs these; tests
// hold them against CuTe's layouts and against a real card.

#include <array>
#include <cstdint>

namespace hingefit::emulator {

inline constexpr int lanes = 32;

using Registers = std::array<uint32_t, 10>;
using WarpRegisters = std::array<Registers, lanes>;
using Instruction = void (*)(const WarpRegisters& in, WarpRegisters& out);

enum class Format : uint8_t { fp16, bf16 };

// In: a in 0..3, b in 4..5, the accumulator in 6..9. Out: the accumulator in 0..3.
void mma_fp16(const WarpRegisters& in, WarpRegisters& out);
void mma_bf16(const WarpRegisters& in, WarpRegisters& out);

// In: the 16 bytes that the lane points at, in 0..3. Out: matrix i in register i.
void load_matrices(const WarpRegisters& in, WarpRegisters& out);
void load_matrices_transposed(const WarpRegisters& in, WarpRegisters& out);

// The reverse of load_matrices.
void store_matrices(const WarpRegisters& in, WarpRegisters& out);

// In and out: register 0.
void warp_max(const WarpRegisters& in, WarpRegisters& out);

// In: the value in 0..1, the source lane in 2. Out: the value in 0..1.
void shuffle(const WarpRegisters& in, WarpRegisters& out);

uint32_t pack(Format format, float low, float high);
float widen(Format format, uint16_t bits);

// As wrong as PTX allows it to be, so that tolerances that hold here hold on a card.
float tanh_approx(float x);
float exp2_approx(float x);
float reciprocal_approx(float x);
float sqrt_approx(float x);

}  // namespace hingefit::emulator
