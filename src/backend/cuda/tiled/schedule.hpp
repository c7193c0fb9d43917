#pragma once

// Cuts a network into the tasks of TiledLayers and the tiles of TiledGradient. Nothing here asks whether they
// fit.

#include <vector>

#include "backend/cuda/fused/work.hpp"
#include "kernels/cuda/fused/tiled/arguments.hpp"

namespace hingefit::cuda::tiled {

using fused::Work;

/// How TiledLayers is spread over the GPU. These are a plan's choices, so all are numbers.
struct Geometry {
  int tensor_cores = 1;
  int by_layer = 0;  ///< A launch for each layer, forward and back, in which blocks share out the columns.
  int block_warps = 4;
  int tile_rows = fused::group_rows;
  int warp_columns = fused::panel_blocks * fused::block_width;  ///< At most.
  int slot_kib = 8;
};

/// The same for TiledGradient.
struct GradientGeometry {
  int gradient_tile = 128;  ///< Its side.
  int runs = 1;             ///< Of the rows.
};

/// Where each layer's matrices start among a group's Strips. Negative for those that are not kept.
struct StripMap {
  struct OfLayer {
    int inputs = -1;
    int grads = -1;
    int derivatives = -1;
  };
  std::vector<OfLayer> layers;
  int count = 0;

  StripMap(const Work& work, bool by_layer);
};

struct Schedule {
  struct Launch {
    int first_task = 0;
    int task_count = 0;  ///< For each slice.
    int slices = 1;
    int loss_after = -1;
  };
  std::vector<fused::Task> tasks;
  std::vector<Launch> launches;
  fused::TiledNetwork network;
};

/// It takes the loss if the work has targets, and goes back if it trains.
Schedule schedule_layers(const Work& work, const Geometry& geometry);

struct GradientSchedule {
  std::vector<fused::GradientTile> tiles;
  fused::RingLayout ring;
};

GradientSchedule schedule_gradient(const Work& work, int tile_side);

}  // namespace hingefit::cuda::tiled
