#pragma once

// Fits input encodings to a table's columns.

#include <functional>

#include "hingefit/input_encoding.hpp"
#include "train/features.hpp"

namespace hingefit {

struct EncodedInputs {
  Encoding encoding;  ///< With any further categories embedded.
  std::vector<InputEncoding> encodings{};
};

/// The encodings that are `wanted`, and an embedding for each category with too many labels for one-hot
/// features. `features` is called only for knots. Throws OptionError.
EncodedInputs fit_encodings(Encoding encoding, std::span<const EncodedColumns> wanted, const Table& table,
                            const std::function<const FeatureMaker&()>& features);

}  // namespace hingefit
