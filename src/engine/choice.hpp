#pragma once

#include <memory>

#include "engine/backend.hpp"

namespace hingefit {

/// The backend that `compute` selects. Throws OptionError if it contradicts itself, and DeviceError if this
/// machine lacks the device that it names.
const Backend& choose_backend(const Compute& compute);

std::unique_ptr<Engine> make_engine(const Job& job, const RowSource& source, const Compute& compute);
std::unique_ptr<Inference> make_inference(const Networks& networks, const Compute& compute);

}  // namespace hingefit
