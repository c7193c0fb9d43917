#pragma once

#include <string>

#include "nn/encoder.hpp"

namespace hingefit::c_text {

/// Defines `@_embed(parameters, in, out)`, from one member's encoder parameters and inputs to its features.
std::string encoder_functions(const Encoder& encoder);

}  // namespace hingefit::c_text
