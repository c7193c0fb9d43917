#pragma once

// Backend's calls for rows in device memory. The GPU must be current.

#include <memory>

#include "backend/device_calls.hpp"

namespace hingefit::cuda {

std::unique_ptr<DeviceSteps> make_caller_steps(const Job& job, const Encoding& encoding,
                                               const Compute& compute);
std::unique_ptr<DevicePredictions> make_caller_predictions(const Networks& networks, const Encoding& encoding,
                                                           const Compute& compute);

}  // namespace hingefit::cuda
