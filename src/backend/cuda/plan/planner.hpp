#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "backend/cuda/plan/plan.hpp"
#include "backend/cuda/runtime/gpu.hpp"

namespace hingefit::cuda {

class DeviceEngine;
class GeneralPass;
struct PassSetup;

struct TrainingSetup {
  const Problem& problem;  ///< Its job is sized for one rank, and has only the layers.
  const Job& job;          ///< The whole of it.
  const RowSource& source;
  const Plan& plan;
  int gpu_index;
};

struct EngineEntry {
  std::string_view name;
  std::vector<Precision> precisions;
  /// A pure function: it may not call CUDA.
  PlanOrRefusal (*plan)(const Problem& problem, const Gpu& gpu);
  int padding;  ///< What its kernels need every width rounded up to, or to a multiple of.
  /// Null if a GraphEngine over make_pass() serves.
  std::unique_ptr<DeviceEngine> (*make_engine)(const TrainingSetup& setup);
  /// Null for an engine that only trains.
  std::unique_ptr<GeneralPass> (*make_pass)(const PassSetup& setup);
};

/// Every CUDA engine. The last takes any problem.
std::span<const EngineEntry> all_engines();
const EngineEntry& entry_of(const Plan& plan);

EngineInfo engine_info(const Plan& plan, const Gpu& gpu);

/// The plan of the engine that the problem names, or else the one estimated to be fastest among those that
/// offer its tuning. Throws UnsupportedError if the named engine refuses, and OptionError for tuning that the
/// plan does not offer.
Plan make_plan(const Problem& problem, const Gpu& gpu, std::span<const EngineEntry> engines = all_engines());

}  // namespace hingefit::cuda
