#pragma once

// The tests run on every rank of a real MPI job. The CUDA engines are emulated, with MPI behind the fake
// NCCL.

#include <gtest/gtest.h>

#include <hingefit/hingefit.hpp>

#include "backend/choice.hpp"
#include "conformance/expectations.hpp"
#include "support/files.hpp"

#ifdef HINGEFIT_EMULATED
#include "backend/cuda/streaming_engine.hpp"
#include "emulator/emulator.hpp"
#endif

namespace hingefit {

inline Communicator* ranks = nullptr;

inline bool same_on_every_rank(std::vector<double> values) {
  const std::vector<double> own = values;
  ranks->broadcast(std::as_writable_bytes(std::span(values)));
  return values == own;
}

/// The first rank's path.
inline std::filesystem::path shared(const std::filesystem::path& own) {
  std::string path = own.string();
  path.resize(4096);
  ranks->broadcast(std::as_writable_bytes(std::span(path)));
  return path.substr(0, path.find('\0'));
}

inline TrainOptions small_training(Communicator* communicator) {
  return {.preset = Preset::plain,
          .hidden = {12},
          .activation = Activation::tanh,
          .learning_rate = 0.01,
          .batch_size = 50,
          .epochs = 8,
          .held_out = 0.1,
          .compute = {.device = Device::cpu(), .threads = 1},
          .communicator = communicator};
}

inline std::vector<double> predictions_of(const TrainResult& result, const Dataset& data) {
  return result.model.predict(data, {.compute = {.device = Device::cpu()}}).values;
}

inline void expect_as_one_process(const Dataset& data, TrainOptions options) {
  const TrainResult together = train(data, options);
  options.communicator = nullptr;
  const TrainResult alone = train(data, options);
  const std::vector<double> actual = predictions_of(together, data);
  const std::vector<double> expected = predictions_of(alone, data);
  EXPECT_TRUE(same_on_every_rank(actual));
  for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_NEAR(actual[i], expected[i], 1e-4);
  EXPECT_NEAR(together.report.held_out_loss.value(), alone.report.held_out_loss.value(), 1e-4);
  EXPECT_EQ(together.report.judged_rows, alone.report.judged_rows);
  EXPECT_EQ(together.report.warnings, alone.report.warnings);
}

#ifdef HINGEFIT_EMULATED
inline emulator::Settings a_gpu_each() {
  return {.gpus = ranks->size(), .sum_over_ranks = [](std::span<float> values) { ranks->sum(values); }};
}
#endif

}  // namespace hingefit
