#pragma once

#include <vector>

#include "core/architecture.hpp"
#include "core/encoding.hpp"
#include "hingefit/model.hpp"  // IWYU pragma: export

namespace hingefit {

struct ModelData {
  Encoding encoding;
  Architecture architecture;      ///< From encoding.features() to encoding.outputs().
  std::vector<float> parameters;  ///< [member][parameter]
  /// [target][rank]: the sizes of errors on held-out rows, standardised and rising. Empty if none are known.
  std::vector<float> errors{};

  [[nodiscard]] int members() const {
    return static_cast<int>(std::ssize(parameters) / architecture.parameter_count());
  }
};

inline Model make_model(ModelData data) { return Model(std::make_shared<const ModelData>(std::move(data))); }

}  // namespace hingefit
