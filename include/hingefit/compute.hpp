#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "hingefit/api.hpp"
#include "hingefit/choices.hpp"

struct CUstream_st;

namespace hingefit {

/// The same type as cudaStream_t.
using CudaStream = CUstream_st*;

struct HINGEFIT_API Device {
  /// `automatic` is the first GPU if there is one, and otherwise the CPU. train(), sweep(), predicting and
  /// evaluating take the GPU only for work that repays starting it.
  enum class Kind : std::uint8_t { automatic, cpu, cuda, reference };

  Kind kind = Kind::automatic;
  int index = 0;  ///< Which GPU.

  static constexpr Device cpu() { return {.kind = Kind::cpu}; }
  static constexpr Device cuda(int index = 0) { return {.kind = Kind::cuda, .index = index}; }
  static constexpr Device reference() { return {.kind = Kind::reference}; }
  /// Reads `auto`, `cpu`, `cuda`, `cuda:N` or `reference`. Throws OptionError.
  static Device parse(std::string_view name);
};

/// Where and how the arithmetic runs.
struct Compute {
  Device device{};
  Precision precision = Precision::fp32;  ///< The least that an engine may use.
  std::string engine{};                   ///< Forces one of engine_names().
  int threads = 0;                        ///< The most CPU threads to use; 0 allows one per core.
  std::string tuning{};                   ///< Overrides the plan's choices, as `name=value,name=value`.
};

/// What really ran.
struct EngineInfo {
  std::string name{};
  Precision precision = Precision::fp32;
  std::string hardware{};  ///< The GPU, or the SIMD instruction set and the thread count.
  std::string plan{};      ///< What was chosen for this job, and why.
};

/// Every engine in this build, whether or not this machine can run it.
HINGEFIT_API std::vector<std::string> engine_names();

}  // namespace hingefit
