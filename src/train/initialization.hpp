#pragma once

#include "backend/engine.hpp"

namespace hingefit {

/// Random starting weights, [member][parameter], that are exact in fp32. The first layer's units bend at
/// places spread evenly over the data, so that none starts out dead or merely linear. With
/// `follows_curve`, a network that draws a polyline starts as a rough tracing of the targets.
std::vector<double> initial_parameters(const Job& job, const RowSource& source, bool follows_curve);

}  // namespace hingefit
