#pragma once

// Stands in for the product's header of the same name, which documents each function.

#include "kernels/cuda/hardware.cuh"

namespace hingefit::cuda {

template <bool Transposed>
struct SharedOperand : emulator::Descriptor {
  explicit SharedOperand(int byte, int rest_at = -1) : Descriptor{byte, rest_at, Transposed} {}

  [[nodiscard]] SharedOperand moved(int bytes) const { return SharedOperand(start + bytes, rest + bytes); }
  [[nodiscard]] SharedOperand followed_by(SharedOperand other) const {
    return SharedOperand(start, other.start);
  }
};

using emulator::publish_to_matmuls;
inline void begin_matmuls() {}
inline void commit_matmuls(Site site = Site::current()) { emulator::commit_matmuls(site); }
template <int Pending = 0>
void wait_for_matmuls(Site site = Site::current()) {
  emulator::wait_for_matmuls(Pending, site);
}

inline void pin(float& /*value*/) {}
inline void pin(uint32_t& /*value*/) {}

template <class T, bool Adds, int Pieces>
HINGEFIT_INSTRUCTION void start_matmul(float (&d)[Pieces][4], const uint32_t (&a)[4],
                                       const emulator::Descriptor& b, Site site = Site::current()) {
  emulator::start_matmul({format_of<T>, Pieces, Adds, d[0], a, {}, b}, site);
}
template <class T, bool Adds, int Pieces>
HINGEFIT_INSTRUCTION void start_matmul(float (&d)[Pieces][4], const emulator::Descriptor& a,
                                       const emulator::Descriptor& b, Site site = Site::current()) {
  emulator::start_matmul({format_of<T>, Pieces, Adds, d[0], nullptr, a, b}, site);
}

inline void add_in_memory(float* target, float value) { *target += value; }
inline void add_in_memory(float* pair, float left, float right) {
  auto& sums = *reinterpret_cast<float2*>(pair);
  sums = {sums.x + left, sums.y + right};
}

}  // namespace hingefit::cuda
