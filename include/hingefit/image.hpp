#pragma once

#include <string>

#include "hingefit/api.hpp"
#include "hingefit/model.hpp"

namespace hingefit {

/// The bytes of a PNG file, with the picture that the model was trained on at this size. Throws OptionError
/// unless it was trained on one.
HINGEFIT_API std::string draw_png(const Model& model, ImageSize size, const PredictOptions& options = {});

}  // namespace hingefit
