#pragma once

#include <optional>

#include "backend/cpu/cpu_encoder.hpp"
#include "backend/host_network.hpp"
#include "kernels/cpu/kernels.hpp"
#include "support/thread_pool.hpp"

namespace hingefit::cpu {

/// Shares a batch's tiles among threads. A forward pass keeps them for the passes that follow, unless
/// computing them again costs less than fetching them.
class CpuNetwork final : public HostNetwork {
 public:
  CpuNetwork(const NetworkSpec& spec, const Kernels& kernels, int most_threads);

  [[nodiscard]] EngineInfo info() const override;
  void reload_parameters() override {
    is_packed_ = false;
    first_transposed_ = std::ssize(layers_);
  }
  void forward(const float* inputs, std::int64_t rows, float* outputs, OnStream stream) override;
  void differentiate(const float* inputs, std::int64_t rows, const Derivatives& wanted,
                     OnStream stream) override;

 private:
  /// What one thread works in. Up to the gradient, each is laid out as a tile.
  struct Shard {
    AlignedFloats values;
    AlignedFloats grads{};
    AlignedFloats tangents{};
    AlignedFloats tangent_sums{};
    AlignedFloats tangent_grads{};
    AlignedFloats gradient{};
    AlignedFloats encoder_rows{};  ///< For all its rows.
    std::int64_t encoder_capacity = 0;
    std::optional<CpuEncoder::Scratch> encoder_scratch{};
  };

  /// Settles how the rows are cut, and what is kept of them.
  void plan(std::int64_t rows);
  void allocate(const Derivatives& wanted);
  /// Whether this call writes or reads value_grads_.
  [[nodiscard]] bool plan_value_grads(const Derivatives& wanted);
  /// Calls use(first row, tile, whether it is the shard's first) for each of a shard's tiles.
  template <class Use>
  void for_each_tile(int shard, Use use);
  template <class Use>
  void for_each_own_panel(int shard, Use use) const;

  /// Of a shard, by their numbers in the whole batch.
  [[nodiscard]] EncoderRows encoder_rows(int shard, math::RowRange rows, bool has_tangents) const;
  /// Brings inputs to the first layer, or if the rows have tangents, those.
  void load_inputs(const float* inputs, Tile tile, const EncoderRows& rows) const;
  [[nodiscard]] bool reaches_features(const Derivatives& wanted) const {
    return wanted.input_grads != nullptr || (wanted.adds_gradients && !encoder_.learned().empty());
  }
  /// Goes on from the first layer's gradients.
  void pass_to_inputs(Tile tile, TangentTile tangent, const Derivatives& wanted, EncoderRows rows) const;
  void add_encoder_gradients(int shard, bool has_tangents);
  [[nodiscard]] bool holds(const float* inputs, Tile tile) const;
  void copy_from_outputs(Tile tile, float* packed) const;
  void copy_to_output_grads(const float* packed, Tile tile) const;
  void differentiate_tile(Shard& shard, Tile tile, const Derivatives& wanted, bool is_first,
                          float* value_grads, const EncoderRows& rows) const;

  const Kernels* kernels_;
  int most_threads_;
  std::vector<Layer> layers_;
  PackedNetwork network_;
  CpuEncoder encoder_;
  const float* encoder_parameters_ = nullptr;
  std::vector<Block> panels_;
  double cycles_per_row_;
  AlignedFloats packed_;
  PackedModel model_;
  bool is_packed_ = false;
  std::int64_t first_transposed_;  ///< The layers from here on have their transposed weights.

  std::int64_t rows_ = 0;
  int shard_count_ = 1;
  std::int64_t tiles_per_shard_ = 0;
  bool is_kept_ = false;
  bool was_differentiated_ = true;  ///< If the last forward pass was not, the next keeps nothing.
  AlignedFloats kept_;
  std::int64_t kept_floats_ = 0;
  // Backward through backward repeats the first pass on its tangents, so that pass keeps its results, beside
  // each kept tile, once a caller is seen to do both.
  bool has_gone_back_twice_ = false;
  AlignedFloats value_grads_;
  std::vector<float> their_output_grads_;  ///< Empty if they are out of date.
  std::vector<Shard> shards_;
  std::optional<ThreadPool> pool_;
};

}  // namespace hingefit::cpu
