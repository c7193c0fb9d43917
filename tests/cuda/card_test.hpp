#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "engine/backend.hpp"

namespace hingefit::cuda {

/// A test for whichever card the program is linked to, real or emulated.
class CardTest : public testing::Test {
 protected:
  void SetUp() override {
    if (const auto obstacle = cuda_backend().obstacle(0)) GTEST_SKIP() << "no usable GPU: " << *obstacle;
  }
};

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
class EngineTest : public CardTest, public testing::WithParamInterface<Compute> {
 public:
  static std::string name(const testing::TestParamInfo<Compute>& info) {
    const std::string& engine = info.param.engine;
    return engine.substr(engine.find('-') + 1) + "_" + std::string(name_of(info.param.precision));
  }
};

}  // namespace hingefit::cuda

namespace hingefit {
inline void PrintTo(const Compute& compute, std::ostream* out) { *out << compute.engine; }
}  // namespace hingefit
