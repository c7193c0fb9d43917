#pragma once

#include <memory>

#include "backend/engine.hpp"

namespace hingefit {

/// Muon for the matrices between two hidden layers, and the job's own optimiser for the rest. Another engine
/// gives each step's gradient, and the host applies it.
std::unique_ptr<Engine> make_muon_engine(const Job& job, const RowSource& rows, const Compute& compute);

}  // namespace hingefit
