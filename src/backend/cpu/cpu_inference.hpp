#pragma once

#include <optional>

#include "backend/cpu/cpu_encoder.hpp"
#include "backend/engine.hpp"
#include "kernels/cpu/kernels.hpp"
#include "support/aligned_floats.hpp"
#include "support/thread_pool.hpp"

namespace hingefit::cpu {

/// Trained networks, packed for tiles of up to `tile_rows` rows. Any number of threads may use them.
class PackedNetworks {
 public:
  PackedNetworks(const Networks& networks, const Kernels& kernels, int tile_rows);

  [[nodiscard]] const PackedNetwork& layout() const { return network_; }
  [[nodiscard]] int members() const { return members_; }

  /// Takes the tile's inputs through one member, and writes `outputs` as [row][output].
  void forward(int member, Tile tile, float* outputs) const;

 private:
  const Kernels* kernels_;
  PackedNetwork network_;
  CpuEncoder encoder_;
  int members_;
  AlignedFloats parameters_;
  AlignedFloats encoder_parameters_;
};

class CpuInference final : public Inference {
 public:
  CpuInference(const Networks& networks, const Kernels& kernels, int most_threads);

  [[nodiscard]] EngineInfo info() const override;
  void forward(const RowSource& source, RowRange rows, std::span<float> outputs) override;

 private:
  const Kernels* kernels_;
  PackedNetworks networks_;
  double cycles_per_row_;
  int most_threads_;
  std::vector<AlignedFloats> tiles_;  // One per thread.
  std::optional<ThreadPool> pool_;    // Started by the first call with enough work to pay for it.
};

}  // namespace hingefit::cpu
