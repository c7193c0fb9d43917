// Jobs that fill a real GPU, where each kernel starts before the one ahead of it has ended. The emulator
// runs one kernel at a time, and would take hours over these.

#include <map>

#include "backend/choice.hpp"
#include "conformance/expectations.hpp"
#include "cuda/gpu_test.hpp"
#include "hingefit/errors.hpp"

namespace hingefit::cuda {
namespace {

using conformance::Case;

class FullGpu : public EngineTest {
 protected:
  static void for_each_accepted(int steps, const auto& test) {
    int accepted = 0;
    for (Case spec : std::vector<Case>{{.name = "deep",
                                        .architecture = {{40, 64, 64, 64, 3}, Activation::tanh},
                                        .rows = 50'000,
                                        .batch_size = 20'000},
                                       {.name = "wider",
                                        .architecture = {{100, 128, 100, 128, 16}, Activation::silu},
                                        .rows = 12'000,
                                        .batch_size = 9000},
                                       {.name = "shallow",
                                        .architecture = {{32, 256, 1}, Activation::sigmoid},
                                        .rows = 50'000,
                                        .batch_size = 20'000},
                                       {.name = "small_batch",
                                        .architecture = {{16, 64, 64, 1}, Activation::tanh},
                                        .rows = 3000,
                                        .batch_size = 256,
                                        .members = 3}}) {
      spec.steps = steps;
      try {
        test(spec);
        ++accepted;
      } catch (const UnsupportedError& refusal) {
        EXPECT_FALSE(takes_every_case()) << refusal.what();
      }
    }
    EXPECT_GT(accepted, 1);
  }
};

TEST_P(FullGpu, Conforms) {
  static std::map<std::string, conformance::Trial> trials;
  for_each_accepted(2, [](const Case& spec) {
    const conformance::Trial& trial = trials.try_emplace(spec.name, spec).first->second;
    EXPECT_TRUE(conformance::conforms(trial.check_training(GetParam()), GetParam()));
  });
}

// A run of one step has no update for its first kernel to overlap.
TEST_P(FullGpu, GivesTheSameBitsWhetherOrNotStepsOverlap) {
  for_each_accepted(64, [](const Case& spec) {
    const conformance::Problem problem(spec, 0);
    const auto engine = make_engine(problem.job, problem.rows, GetParam());
    engine->import_state(problem.start);
    std::vector<double> losses(spec.members);
    for (int step = 0; step < spec.steps; ++step)
      engine->run(step, std::span(problem.steps).subspan(step, 1), losses);
    const std::vector<double> in_turn = engine->export_state().parameters;
    EXPECT_TRUE(solve(*engine, problem).state.parameters == in_turn) << spec.name;
  });
}

INSTANTIATE_TEST_SUITE_P(Cuda, FullGpu, testing::ValuesIn(every_engine()), EngineTest::name);

}  // namespace
}  // namespace hingefit::cuda
