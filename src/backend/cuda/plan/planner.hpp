#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "backend/cuda/plan/plan.hpp"
#include "backend/cuda/runtime/gpu.hpp"

namespace hingefit::cuda {

class DeviceEngine;
class DeviceInference;

struct TrainingSetup {
  const Job& job;           ///< Sized for one rank.
  math::Batching batching;  ///< Of whole batches.
  const RowSource& source;
  const Plan& plan;
  int gpu_index;
};

struct InferenceSetup {
  const Networks& networks;
  const Plan& plan;
  int gpu_index;
};

struct EngineEntry {
  std::string_view name;
  std::vector<Precision> precisions;
  /// A pure function: it may not call CUDA.
  PlanOrRefusal (*plan)(const Problem& problem, const Gpu& gpu);
  std::unique_ptr<DeviceEngine> (*make_engine)(const TrainingSetup& setup);
  /// Null for an engine that only trains.
  std::unique_ptr<DeviceInference> (*make_inference)(const InferenceSetup& setup);
};

/// Every CUDA engine. The last takes any problem.
std::span<const EngineEntry> all_engines();

/// The plan of the engine that the problem names, or else the one estimated to be fastest among those that
/// offer its tuning. Throws UnsupportedError if the named engine refuses, and OptionError for tuning that the
/// plan does not offer.
Plan make_plan(const Problem& problem, const Gpu& gpu, std::span<const EngineEntry> engines = all_engines());

}  // namespace hingefit::cuda
