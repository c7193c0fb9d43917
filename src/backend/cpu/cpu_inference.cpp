#include "backend/cpu/cpu_inference.hpp"

#include <algorithm>

#include "backend/cpu/packing.hpp"
#include "backend/cpu/plan.hpp"

namespace hingefit::cpu {

PackedNetworks::PackedNetworks(const Networks& networks, const Kernels& kernels, int tile_rows)
    : kernels_(&kernels),
      network_(pack_network(networks.architecture, kernels, {.rows = tile_rows, .encodes = true})),
      encoder_(networks.architecture.encoder, kernels, CpuEncoder::Spacing::flat),
      members_(networks.members()),
      parameters_(network_.parameter_floats * members_),
      encoder_parameters_(encoder_.parameter_floats() * members_) {
  const std::vector<Layer> layers = networks.architecture.layers();
  const std::vector<Block> panels = whole_panels(network_);
  for (int member = 0; member < members_; ++member) {
    const float* own = &networks.parameters[member * networks.architecture.parameter_count()];
    for (const Block& panel : panels) {
      pack_panel(network_, kernels, layers[panel.layer], panel, own,
                 parameters_.data() + (member * network_.parameter_floats));
    }
    std::copy_n(own + layers.back().end(), encoder_.parameter_floats(),
                encoder_parameters_.data() + (member * encoder_.parameter_floats()));
  }
}

void PackedNetworks::forward(int member, Tile tile, float* outputs) const {
  if (encoder_) {
    encoder_.encode_tile(
        network_, encoder_parameters_.data() + (member * encoder_.parameter_floats()), tile,
        encoder_.rows_in(tile.memory + network_.encoder_rows, network_.tile_rows, {0, tile.rows}));
  }
  kernels_->forward(network_, parameters_.data() + (member * network_.parameter_floats), tile);
  const PackedLayer& layer = network_.layers.back();
  // For one row, a transposition's set-up would be 4% of a small network's time.
  if (tile.rows == 1) {
    for (int i = 0; i < layer.outputs; ++i) outputs[i] = tile.at(layer.out)[i * layer.out.stride];
    return;
  }
  kernels_->copy_matrix(
      {tile.at(layer.out), layer.out.stride, outputs, layer.outputs, layer.outputs, tile.rows, true});
}

CpuInference::CpuInference(const Networks& networks, const Kernels& kernels, int most_threads)
    : kernels_(&kernels),
      networks_(networks, kernels, preferred_tile_rows(networks.architecture)),
      cycles_per_row_(forward_cycles(networks.architecture, kernels) * networks.members()),
      most_threads_(most_threads) {}

EngineInfo CpuInference::info() const {
  return engine_info(*kernels_, pool_ ? pool_->size() : 1, "tiles of rows");
}

void CpuInference::forward(const RowSource& source, RowRange rows, std::span<float> outputs) {
  const PackedNetwork& layout = networks_.layout();
  const std::int64_t tiles = divide_up(rows.count, layout.tile_rows);
  // On a busy machine, waiting for a thread to start and end can cost this much.
  constexpr double cycles_per_thread = 1'000'000;
  const double worthwhile = static_cast<double>(rows.count) * cycles_per_row_ / cycles_per_thread;
  const auto threads = static_cast<int>(std::clamp<double>(worthwhile, 1, most_threads_));
  if (!pool_ || pool_->size() < threads) pool_.emplace(threads);
  while (std::ssize(tiles_) < pool_->size()) tiles_.emplace_back(layout.tile_floats);

  // Several tasks a thread let the others make up for one that starts late.
  const auto tasks = static_cast<int>(std::min<std::int64_t>(tiles, threads == 1 ? 1 : 16 * threads));
  const int width = layout.layers.back().outputs;
  pool_->run(1, tasks, [&](std::int64_t /*phase*/, int task, int thread) {
    for (std::int64_t index = tiles * task / tasks; index < tiles * (task + 1) / tasks; ++index) {
      const std::int64_t done = index * layout.tile_rows;
      const Tile tile{.memory = tiles_[thread].data(),
                      .rows = static_cast<int>(std::min<std::int64_t>(layout.tile_rows, rows.count - done))};
      source.read({.first = rows.first + done, .count = tile.rows},
                  {.inputs = tile.at(layout.inputs), .input_stride = layout.inputs.stride});
      for (int member = 0; member < networks_.members(); ++member) {
        networks_.forward(member, tile, &outputs[((member * rows.count) + done) * width]);
      }
    }
  });
}

}  // namespace hingefit::cpu
