#pragma once

#include <nlohmann/json.hpp>
#include <vector>

#include "hingefit/verify.hpp"

namespace hingefit::conformance {

/// What make_pytorch_results.py wrote.
const nlohmann::json& pytorch_results();

/// A Network's derivatives of both orders against PyTorch's, for every activation and output activation.
std::vector<Check> check_against_pytorch(const Compute& compute);

}  // namespace hingefit::conformance
