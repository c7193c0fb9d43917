// Each CPU kernel on one tile, for each instruction set, on the shapes of `hingefit bench`.

#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>

#include "backend/cpu/packing.hpp"
#include "hingefit/benchmark.hpp"
#include "support/aligned_floats.hpp"
#include "support/processor.hpp"
#include "verify/trial.hpp"

namespace hingefit::cpu {
namespace {

constexpr int tile_rows = 48;

struct Workbench {
  const Kernels* kernels;
  conformance::Problem problem;
  PackedNetwork network;
  AlignedFloats tile_memory;
  AlignedFloats arrays;
  Tile tile;
  PackedModel model;
  float* gradient;
  std::vector<Block> blocks;

  Workbench(const conformance::Case& spec, const Kernels& set)
      : kernels(&set),
        problem(spec, 0),
        network(pack_network(
            spec.architecture, set,
            {.rows = tile_rows, .targets = problem.rows.shape().targets, .separate_grads = true})),
        tile_memory(network.tile_floats),
        arrays((4 * network.parameter_floats) + network.transposed_floats),
        tile{.memory = tile_memory.data(), .rows = tile_rows},
        model{.parameters = array(0), .transposed = array(4), .means = array(1), .squares = array(2)},
        gradient(array(3)) {
    for (auto next = problem.start.parameters.begin(); const auto position : packed_positions(network, set)) {
      model.parameters[position] = static_cast<float>(*next++);
    }
    for (int layer = 0; layer < std::ssize(network.layers); ++layer) {
      for (const Block& block : blocks_of(network, set, layer, network.parameter_floats))
        blocks.push_back(block);
    }
    std::fill_n(tile.memory + network.row_weights, tile_rows, 1.0F);
    problem.rows.read({.first = 0, .count = tile_rows}, row_buffer(network, tile.memory));
    update();
    forward_and_loss();
    backward();
  }

  [[nodiscard]] float* array(int index) const { return arrays.data() + (index * network.parameter_floats); }

  void forward() const { kernels->forward(network, model.parameters, tile); }
  void forward_and_loss() const {
    kernels->forward_for_backward(network, model.parameters, tile, {});
    kernels->loss(network, problem.job.loss, 1.0F / tile_rows, tile);
  }
  void backward() const { kernels->backward(network, model, tile, false, gradient); }
  void update() const {
    const math::Update<float> rule(problem.job.optimizer, 0, {}, {});
    for (const Block& block : blocks) {
      kernels->update(block, {.first = gradient + block.offset}, rule, model);
      kernels->transpose(network, block, model);
    }
  }
};

void add(const std::string& name, void (Workbench::*kernel)() const) {
  for (const Kernels* kernels : supported_kernels()) {
    for (const auto& [kind, shape] : default_cases({.compute = {.device = Device::cpu()}})) {
      if (kind != "shape") continue;
      const conformance::Case spec{.architecture = {.widths = shape.layers, .activation = shape.activation},
                                   .rows = tile_rows};
      const std::string title =
          fmt::format("{}/{}/lanes:{}", name, fmt::join(shape.layers, "-"), kernels->lanes);
      ::benchmark::RegisterBenchmark(title.c_str(), [=](::benchmark::State& state) {
        const FlushDenormals flush;
        const Workbench bench(spec, *kernels);
        for ([[maybe_unused]] const auto iteration : state) (bench.*kernel)();
      });
    }
  }
}

const bool registered = [] {
  add("forward", &Workbench::forward);
  add("forward_and_loss", &Workbench::forward_and_loss);
  add("backward", &Workbench::backward);
  add("update", &Workbench::update);
  return true;
}();

}  // namespace
}  // namespace hingefit::cpu
