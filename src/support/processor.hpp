#pragma once

// The few things that the library asks of a processor apart from arithmetic.

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace hingefit {

#if defined(__x86_64__)
inline constexpr std::uint64_t flush_denormals_bits = 0x8040;
inline std::uint64_t float_control() { return _mm_getcsr(); }
inline void set_float_control(std::uint64_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
inline void relax_processor() { _mm_pause(); }
#elif defined(__aarch64__)
inline constexpr std::uint64_t flush_denormals_bits = 1U << 24;
inline std::uint64_t float_control() {
  std::uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
inline void set_float_control(std::uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
inline void relax_processor() { asm volatile("isb"); }
#else
inline constexpr std::uint64_t flush_denormals_bits = 0;
inline std::uint64_t float_control() { return 0; }
inline void set_float_control(std::uint64_t /*bits*/) {}
inline void relax_processor() {}
#endif

/// Asks for a cache line that is about to be written, so that other cores give it up in good time.
inline void prefetch_for_writing(const float* address) {
#ifdef __x86_64__
  asm("prefetchw %0" : : "m"(*address));  // The builtin needs a compiler flag to emit this.
#else
  __builtin_prefetch(address, 1);
#endif
}

/// While it lives, this thread treats denormal numbers as zero, or as what they are.
template <bool Flushes>
class DenormalMode {
 public:
  DenormalMode() {
    set_float_control(Flushes ? saved_ | flush_denormals_bits : saved_ & ~flush_denormals_bits);
  }
  ~DenormalMode() { set_float_control(saved_); }
  DenormalMode(const DenormalMode&) = delete;
  DenormalMode& operator=(const DenormalMode&) = delete;

 private:
  std::uint64_t saved_ = float_control();
};

using FlushDenormals = DenormalMode<true>;
using KeepDenormals = DenormalMode<false>;

}  // namespace hingefit
