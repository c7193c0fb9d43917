#pragma once

// Hopper's warpgroup matmuls, which compile for sm_90a alone. As with hardware.cuh, the emulator replaces
// this header, and each wrapper has a probe in tests/cuda.
//
// A warpgroup is four warps, from a multiple of four on, and all of them make each call. Matmuls run in the
// background and in order: begin_matmuls(), start_matmul()..., commit_matmuls(), wait_for_matmuls().

#include "kernels/cuda/hardware.cuh"

namespace hingefit::cuda {

// 16-bit values in the block's shared memory, from `byte` on. They lie in rows of 128 bytes, whose chunks of
// 16 are swizzled: chunk c of row r is at place c ^ (r % 8), counting rows from the memory's start. A row
// runs along the matmul's inner index, or along the outer one if the operand is `Transposed`.
template <bool Transposed>
class SharedOperand {
 public:
  __device__ explicit SharedOperand(int byte)
      : low_(settled((shared_address(dynamic_shared<char>()) >> 4) + (byte >> 4))) {}

  [[nodiscard]] __device__ SharedOperand moved(int bytes) const { return with(low_ + (bytes >> 4)); }

  // For a transposed operand whose outer index passes 64, and goes on in `rest`, later in memory.
  [[nodiscard]] __device__ SharedOperand followed_by(SharedOperand rest) const {
    return with(settled(low_ + ((rest.low_ - low_) << 16)));
  }

  [[nodiscard]] __device__ uint64_t bits() const {
    constexpr uint64_t swizzled_rows_of_128 = (uint64_t{1} << 62) | (uint64_t{8 * 128 / 16} << 32);
    return swizzled_rows_of_128 | low_;
  }

 private:
  // Keeps the compiler from working a sum out afresh for each matmul, in a chain that the matmul waits for.
  __device__ static uint32_t settled(uint32_t sum) {
    asm("" : "+r"(sum));
    return sum;
  }

  [[nodiscard]] __device__ SharedOperand with(uint32_t low) const {
    SharedOperand other = *this;
    other.low_ = low;
    return other;
  }

  uint32_t low_;
};

// Lets matmuls read what this thread has written to shared memory, once a barrier has followed.
__device__ __forceinline__ void publish_to_matmuls() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Follows the last write to the registers that the next matmuls use.
__device__ __forceinline__ void begin_matmuls() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ __forceinline__ void commit_matmuls() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits until at most the newest `Pending` committed groups are unfinished.
template <int Pending = 0>
__device__ __forceinline__ void wait_for_matmuls() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// The compiler knows nothing of the background. This keeps it from moving a use of `value` past a wait, or a
// write past begin_matmuls().
__device__ __forceinline__ void pin(float& value) { asm volatile("" : "+f"(value)::"memory"); }
__device__ __forceinline__ void pin(uint32_t& value) { asm volatile("" : "+r"(value)::"memory"); }

// clang-format off
#define HINGEFIT_PIECE(i) "+f"(d[i][0]), "+f"(d[i][1]), "+f"(d[i][2]), "+f"(d[i][3])
#define HINGEFIT_PIECES_2 HINGEFIT_PIECE(0), HINGEFIT_PIECE(1)
#define HINGEFIT_PIECES_8 HINGEFIT_PIECES_2, HINGEFIT_PIECE(2), HINGEFIT_PIECE(3), HINGEFIT_PIECE(4), \
                          HINGEFIT_PIECE(5), HINGEFIT_PIECE(6), HINGEFIT_PIECE(7)
#define HINGEFIT_PIECES_9 HINGEFIT_PIECES_8, HINGEFIT_PIECE(8)
#define HINGEFIT_NAMES_2 "%0,%1,%2,%3,%4,%5,%6,%7"
#define HINGEFIT_NAMES_8 HINGEFIT_NAMES_2 ",%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19" \
                         ",%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define HINGEFIT_NAMES_9 HINGEFIT_NAMES_8 ",%32,%33,%34,%35"
#define HINGEFIT_TYPED_MATMUL(type, pieces, columns, operands, ...)                      \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32." type "." type " {" \
               HINGEFIT_NAMES_##pieces "}, " operands ";" : HINGEFIT_PIECES_##pieces : __VA_ARGS__)
// clang-format on
#define HINGEFIT_MATMUL(pieces, ...)                      \
  if constexpr (Pieces == pieces) {                       \
    if constexpr (std::is_same_v<T, __half>) {            \
      HINGEFIT_TYPED_MATMUL("f16", pieces, __VA_ARGS__);  \
    } else {                                              \
      HINGEFIT_TYPED_MATMUL("bf16", pieces, __VA_ARGS__); \
    }                                                     \
  }

// d (64 x 8 Pieces) = a (64 x 16) b, plus d if `Adds`. Warp w has rows 16 w to 16 w + 15 of a and of each
// piece of d, laid out as for mma(). Neither may be touched until the wait.
template <class T, bool Adds, int Pieces, bool TransposedB>
__device__ __forceinline__ void start_matmul(float (&d)[Pieces][4], const uint32_t (&a)[4],
                                             SharedOperand<TransposedB> b) {
  static_assert(Pieces == 2 || Pieces == 8);
#define HINGEFIT_INPUTS \
  "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b.bits()), "n"(int{Adds}), "n"(int{TransposedB})
  HINGEFIT_MATMUL(2, 16, "{%8,%9,%10,%11}, %12, %13, 1, 1, %14", HINGEFIT_INPUTS)
  HINGEFIT_MATMUL(8, 64, "{%32,%33,%34,%35}, %36, %37, 1, 1, %38", HINGEFIT_INPUTS)
#undef HINGEFIT_INPUTS
}

// The same with a in shared memory.
template <class T, bool Adds, int Pieces, bool TransposedA, bool TransposedB>
__device__ __forceinline__ void start_matmul(float (&d)[Pieces][4], SharedOperand<TransposedA> a,
                                             SharedOperand<TransposedB> b) {
  static_assert(Pieces == 2 || Pieces == 8 || Pieces == 9);
#define HINGEFIT_INPUTS \
  "l"(a.bits()), "l"(b.bits()), "n"(int{Adds}), "n"(int{TransposedA}), "n"(int{TransposedB})
  HINGEFIT_MATMUL(2, 16, "%8, %9, %10, 1, 1, %11, %12", HINGEFIT_INPUTS)
  HINGEFIT_MATMUL(8, 64, "%32, %33, %34, 1, 1, %35, %36", HINGEFIT_INPUTS)
  HINGEFIT_MATMUL(9, 72, "%36, %37, %38, 1, 1, %39, %40", HINGEFIT_INPUTS)
#undef HINGEFIT_INPUTS
}

// Adds to global memory without waiting. One thread's additions to an address keep their order.
__device__ __forceinline__ void add_in_memory(float* target, float value) {
  asm volatile("red.global.add.f32 [%0], %1;" ::"l"(__cvta_generic_to_global(target)), "f"(value) : "memory");
}
__device__ __forceinline__ void add_in_memory(float* pair, float left, float right) {
  asm volatile("red.global.add.v2.f32 [%0], {%1,%2};" ::"l"(__cvta_generic_to_global(pair)), "f"(left),
               "f"(right)
               : "memory");
}

}  // namespace hingefit::cuda
