#pragma once

#include <span>
#include <vector>

#include "kernels/cpu/kernels.hpp"
#include "nn/encoder.hpp"
#include "support/aligned_floats.hpp"

namespace hingefit::cpu {

/// Takes a tile's inputs to its first layer, and that layer's gradients back.
///
/// A batch's feature gradients are kept until all of it has been through the layers. Each part's gradient is
/// then added up by one thread, in the order of the rows, so it needs no atomics and stays in that core's
/// cache.
class CpuEncoder {
 public:
  /// Whether each part's parameters start on a cache line, as they must for update().
  enum class Spacing : std::uint8_t { flat, padded };

  /// What one thread adds up a part's gradient in.
  class Scratch {
   public:
    explicit Scratch(const CpuEncoder& encoder);
    [[nodiscard]] PartGradient view() { return {values_.data(), touched_.data(), lane_sums_.data()}; }

   private:
    AlignedFloats values_;
    std::vector<std::uint8_t> touched_;
    AlignedFloats lane_sums_;
  };

  CpuEncoder(const Encoder& encoder, const Kernels& kernels, Spacing spacing);

  explicit operator bool() const { return static_cast<bool>(encoder_); }
  [[nodiscard]] std::int64_t parameter_floats() const { return offsets_.back(); }
  /// The parts that have parameters, by their number.
  [[nodiscard]] const std::vector<int>& learned() const { return learned_; }
  [[nodiscard]] const EncoderPart& part(int index) const { return encoder_.parts()[index]; }
  [[nodiscard]] std::int64_t offset(int index) const { return offsets_[index]; }

  /// The memory for `capacity` rows in passes up to this order, and those rows within it.
  static std::int64_t row_floats(const Encoder& encoder, std::int64_t capacity, bool has_tangents = false);
  [[nodiscard]] EncoderRows rows_in(float* memory, std::int64_t capacity, math::RowRange rows,
                                    bool has_tangents = false) const;

  /// Keeps the inputs, or if the rows have tangents, those.
  void load(const float* values, std::int64_t stride, const EncoderRows& rows) const;
  /// Writes the features to the first layer's matrix, or if the rows have tangents, theirs.
  void encode(const float* parameters, const EncoderRows& rows, float* features, std::int64_t stride) const;
  /// Both, for the rows that have arrived in a tile.
  void encode_tile(const PackedNetwork& network, const float* parameters, Tile tile,
                   const EncoderRows& rows) const {
    load(tile.at(network.inputs), network.inputs.stride, rows);
    encode(parameters, rows, tile.at(network.layers.front().in), network.layers.front().in.stride);
  }
  /// Keeps the gradients of that matrix, likewise.
  void load_grads(const float* grads, std::int64_t stride, const EncoderRows& rows) const;
  /// Writes packed rows.
  void write_input_grads(const float* parameters, const EncoderRows& rows, float* grads) const;
  void add_gradient(int index, const float* parameters, std::span<const EncoderRows> batch,
                    const PartGradient& gradient) const;

 private:
  [[nodiscard]] BoundPart bound(std::size_t index, const float* parameters) const;

  Encoder encoder_;
  const Kernels* kernels_;
  std::vector<std::int64_t> offsets_{0};  ///< Of each part, and of their end.
  std::vector<int> learned_;
};

}  // namespace hingefit::cpu
