#pragma once

// A model with its preprocessing, for programs that do not link hingefit.
//
// Both forms take a value for each of Model::inputs(), in the data's own units. NaN is missing, and a date is
// its seconds since 1970. A category is its label if the labels are numbers, and otherwise the label's index.

#include <string>
#include <string_view>

#include "hingefit/api.hpp"
#include "hingefit/model.hpp"

namespace hingefit {

/// The bytes of an ONNX file. Throws OptionError if the model is too large for the format.
HINGEFIT_API std::string export_onnx(const Model& model);

/// A header that compiles as C99, C++ and CUDA, and defines `NAME_predict`. Throws OptionError unless `name`
/// is an identifier.
HINGEFIT_API std::string export_c(const Model& model, std::string_view name = "model");

}  // namespace hingefit
