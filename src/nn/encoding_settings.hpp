#pragma once

#include "hingefit/input_encoding.hpp"

namespace hingefit {

/// With its defaults filled in, for a network of so many inputs. Throws OptionError for a setting that is out
/// of range, or that the kind lacks.
InputEncoding completed(InputEncoding encoding, int network_inputs);

}  // namespace hingefit
