#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hingefit/choices.hpp"

namespace hingefit {

enum class EncodingKind : std::uint8_t {
  none,       ///< Each input as it is.
  frequency,  ///< Of each input: the sine and cosine of `levels` octaves, from half a turn across the box.
  hash_grid,  ///< Of 1 to 4 inputs together: `features` from each of `levels` grids over the box.
  spherical_harmonics,  ///< Of a unit vector's 3 inputs: the real harmonics of degrees below `levels`.
  piecewise_linear,     ///< Of each input: a multiple of it, and `features` sums of ramps between knots.
  periodic,             ///< Of each input: a multiple of it, and `features` sums of `levels` learned waves.
  embedding,  ///< Of each input, a label's index: `features` from a table. Any other value gives zeros.
};
enum class Interpolation : std::uint8_t { linear, smoothstep };

template <>
struct Spellings<EncodingKind> {
  static constexpr std::array all{
      "none", "frequency", "hash-grid", "spherical-harmonics", "piecewise-linear", "periodic", "embedding"};
};
template <>
struct Spellings<Interpolation> {
  static constexpr std::array all{"linear", "smoothstep"};
};

/// Turns some of a network's inputs into features for its first layer, and is trained with it. What is 0 or
/// empty takes the kind's default. A list with one value gives it to every input.
struct InputEncoding {
  EncodingKind kind = EncodingKind::none;
  std::vector<int> inputs{};  ///< Counted from 0. By default, all.
  /// The box: from 0 to 1, or for a unit vector from -1 to 1. A grid clamps its inputs to it.
  std::vector<double> low{};
  std::vector<double> high{};
  int levels = 0;
  int features = 0;

  // Of a grid.
  int table_bits = 0;         ///< A level with more than 2^table_bits corners is hashed into so many entries.
  int coarsest = 0;           ///< Cells along a side of the box.
  std::vector<int> finest{};  ///< The same, for each input.
  Interpolation interpolation = Interpolation::linear;

  std::vector<double> knots{};  ///< Rising. By default they cut the box into `levels` equal ramps.
  double frequency = 0;         ///< The deviation of the waves' first frequencies, in turns across the box.
  int labels = 0;               ///< Of an embedding, which must be given them.

  bool operator==(const InputEncoding&) const = default;
};

/// An encoding for some of a table's columns. Its inputs, box, knots and labels come from the data, and its
/// defaults suit the number of rows.
struct EncodedColumns {
  InputEncoding encoding{};
  std::vector<std::string> columns{};  ///< As in DataOptions. By default, all that the kind can take.
};

/// Some of a network's parameters, under the name that the model file and parameter groups use.
struct ParameterTensor {
  std::string name{};
  std::vector<std::int64_t> shape{};
  std::int64_t offset = 0;
  std::int64_t count = 0;
};

}  // namespace hingefit
