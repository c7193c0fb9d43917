#pragma once

#include "backend/cuda/runtime/gpu.hpp"

namespace hingefit::cuda {

inline Gpu gpu_of(std::string name, int capability, int multiprocessors, int shared_kibibytes,
                  std::int64_t gibibytes) {
  const int reserved = capability >= 80 ? 1024 : 0;
  return {.name = std::move(name),
          .compute_capability = capability,
          .multiprocessors = multiprocessors,
          .shared_bytes_per_block = shared_kibibytes * 1024,
          .shared_bytes_per_multiprocessor = (shared_kibibytes * 1024) + reserved,
          .memory_bytes = gibibytes << 30};
}

inline Gpu h100() { return gpu_of("H100", 90, 132, 227, 80); }
inline Gpu a100() { return gpu_of("A100", 80, 108, 163, 40); }
inline Gpu rtx4090() { return gpu_of("RTX 4090", 89, 128, 99, 24); }
inline Gpu rtx5090() { return gpu_of("RTX 5090", 120, 170, 99, 32); }
inline Gpu laptop() { return gpu_of("RTX 4050 Laptop", 89, 20, 99, 6); }
inline Gpu turing() { return gpu_of("T4", 75, 40, 64, 16); }

}  // namespace hingefit::cuda
