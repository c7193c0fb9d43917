#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "backend/cuda/plan/planner.hpp"
#include "verify/cases.hpp"

namespace hingefit::cuda {

/// A test for whichever GPU the program is linked to, real or emulated.
class GpuTest : public testing::Test {
 protected:
  void SetUp() override {
    if (const auto obstacle = cuda_backend().obstacle(0)) GTEST_SKIP() << "no usable GPU: " << *obstacle;
  }
};

inline const conformance::Case& case_named(std::string_view name) {
  return conformance::cases().at(std::ranges::find(conformance::cases(), name, &conformance::Case::name) -
                                 conformance::cases().begin());
}

template <class Exception>
testing::AssertionResult throws(const auto& action, std::string_view message_part) {
  try {
    action();
  } catch (const Exception& error) {
    const bool found = std::string_view(error.what()).find(message_part) != std::string_view::npos;
    return testing::AssertionResult(found) << "the message is: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

/// Forces each CUDA engine in each of its precisions.
inline std::vector<Compute> every_engine() {
  std::vector<Compute> all;
  for (const EngineKind& kind : cuda_backend().engines()) {
    for (const Precision precision : kind.precisions) {
      all.push_back({.device = Device::cuda(), .precision = precision, .engine = std::string(kind.name)});
    }
  }
  return all;
}

/// A test that repeats for every_engine(), under names such as fused_bf16.
class EngineTest : public GpuTest, public testing::WithParamInterface<Compute> {
 public:
  static std::string name(const testing::TestParamInfo<Compute>& info) {
    const std::string& engine = info.param.engine;
    return engine.substr(engine.find('-') + 1) + "_" + std::string(name_of(info.param.precision));
  }

 protected:
  void SetUp() override {
    GpuTest::SetUp();
    const bool plain = GetParam().precision == Precision::fp32 || GetParam().precision == Precision::fp16;
    if (!IsSkipped() && describe_gpu(0).compute_capability < 80 && !(plain && takes_every_case())) {
      GTEST_SKIP() << "needs compute capability 8.0";
    }
  }

  static bool only_trains() {
    return std::ranges::find(all_engines(), GetParam().engine, &EngineEntry::name)->make_pass == nullptr;
  }
  static bool takes_every_case() { return GetParam().engine == all_engines().back().name; }
};

}  // namespace hingefit::cuda

namespace hingefit {
inline void PrintTo(const Compute& compute, std::ostream* out) { *out << compute.engine; }
}  // namespace hingefit
