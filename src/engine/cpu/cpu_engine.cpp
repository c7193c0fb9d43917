#include "engine/cpu/cpu_engine.hpp"

#include <algorithm>
#include <numeric>

#include "engine/cpu/packing.hpp"

namespace hingefit::cpu {
namespace {

// A block's gradient, parameters and moments should stay in the first-level cache while it is updated.
constexpr std::int64_t most_block_floats = 3072;

// Keeps the arrays that an update walks side by side from lying a multiple of 4 KiB apart.
std::int64_t staggered(std::int64_t floats) { return round_up(floats, 1024) + 208; }

std::int64_t model_floats(const PackedNetwork& network) {
  return (3 * staggered(network.parameter_floats)) + staggered(network.transposed_floats);
}

// Consecutive blocks with nearly equal sizes in all.
std::vector<std::vector<Block>> share_blocks(const PackedNetwork& network, const Kernels& kernels,
                                             int shards) {
  const std::int64_t floats =
      shards == 1 ? most_block_floats
                  : std::min(most_block_floats, divide_up(network.parameter_floats, 2L * shards));
  std::vector<std::vector<Block>> shares(shards);
  for (int layer = 0; layer < std::ssize(network.layers); ++layer) {
    for (const Block& block : blocks_of(network, kernels, layer, floats)) {
      shares[(block.offset + (block.size / 2)) * shards / network.parameter_floats].push_back(block);
    }
  }
  return shares;
}

}  // namespace

CpuEngine::CpuEngine(Job job, const RowSource& source, const Kernels& kernels, const Plan& plan)
    : job_(std::move(job)),
      source_(&source),
      kernels_(&kernels),
      plan_(plan),
      network_(pack_network(
          job_.architecture, kernels,
          {.rows = plan.tile_rows,
           .targets = source.shape().targets,
           .separate_deltas = plan.late_gradient || job_.architecture.activation == Activation::silu})),
      positions_(packed_positions(network_, kernels)),
      blocks_of_shard_(share_blocks(network_, kernels, plan.shards)),
      models_(model_floats(network_) * std::ssize(job_.members)),
      workspaces_(plan.shards == 1 ? plan.threads : job_.members.size() * plan.shards),
      crew_(plan.threads) {
  for (int layer = 0; layer < std::ssize(network_.layers); ++layer) {
    whole_layers_.push_back(blocks_of(network_, kernels, layer, network_.parameter_floats));
  }
  std::int64_t gradient_floats = plan.late_gradient ? 0 : network_.parameter_floats;
  for (const auto& blocks : blocks_of_shard_) {
    for (const Block& block : blocks) gradient_floats = std::max(gradient_floats, block.size);
  }
  workspace_floats_ = staggered(network_.tile_floats) + staggered(gradient_floats);
  scratch_ = AlignedFloats(workspace_floats_ * std::ssize(workspaces_));
  for (float* next = scratch_.data(); Workspace& workspace : workspaces_) {
    workspace.tile = next;
    workspace.gradient = next + staggered(network_.tile_floats);
    // The spare end keeps two threads' lists off one cache line.
    workspace.rows.resize(plan.tile_rows + 16);
    std::fill_n(workspace.tile + network_.row_weights, plan.tile_rows, 1.0F);
    next += workspace_floats_;
  }
}

EngineInfo CpuEngine::info() const { return engine_info(*kernels_, plan_.threads, plan_.describe()); }

PackedModel CpuEngine::model(int member) const {
  float* first = models_.data() + (member * model_floats(network_));
  const std::int64_t floats = staggered(network_.parameter_floats);
  return {.parameters = first,
          .transposed = first + (3 * floats),
          .means = first + floats,
          .squares = first + (2 * floats)};
}

void CpuEngine::import_state(const TrainingState& state) {
  std::size_t next = 0;
  for (int member = 0; member < std::ssize(job_.members); ++member) {
    const PackedModel packed = model(member);
    for (const std::int64_t position : positions_) {
      packed.parameters[position] = static_cast<float>(state.parameters[next]);
      packed.means[position] = static_cast<float>(state.means[next]);
      packed.squares[position] = static_cast<float>(state.squares[next++]);
    }
    for (const auto& blocks : whole_layers_) {
      for (const Block& block : blocks) kernels_->transpose(network_, block, packed);
    }
  }
}

TrainingState CpuEngine::export_state() {
  const auto unpack = [&](float* PackedModel::* array) {
    std::vector<double> values(positions_.size() * job_.members.size());
    auto next = values.begin();
    for (int member = 0; member < std::ssize(job_.members); ++member) {
      const float* packed = model(member).*array;
      for (const std::int64_t position : positions_) *next++ = packed[position];
    }
    return values;
  };
  return {.parameters = unpack(&PackedModel::parameters),
          .means = unpack(&PackedModel::means),
          .squares = unpack(&PackedModel::squares)};
}

CpuEngine::Share CpuEngine::share(std::int64_t step, int shard) const {
  const RowRange batch = job_.batching.positions(step);
  const std::int64_t each = divide_up(batch.count, plan_.shards);
  return {.epoch = job_.batching.epoch(step),
          .positions = {.first = batch.first + (shard * each),
                        .count = std::clamp<std::int64_t>(batch.count - (shard * each), 0, each)},
          .batch_rows = batch.count};
}

CpuEngine::Place CpuEngine::place(int member, const Share& share, std::int64_t done) const {
  return {.member = member,
          .epoch = share.epoch,
          .first = share.positions.first + done,
          .count = static_cast<int>(std::min<std::int64_t>(plan_.tile_rows, share.positions.count - done))};
}

void CpuEngine::choose_rows(const Place& place, Workspace& workspace) const {
  const math::EpochOrder order(job_.batching, job_.members[place.member], place.epoch);
  kernels_->choose_rows(order, place.first, std::span(workspace.rows).first(place.count));
  workspace.chosen = place;
}

void CpuEngine::propagate(int member, int shard, std::int64_t step, Workspace& workspace) const {
  const Share mine = share(step, shard);
  const PackedModel packed = model(member);
  const double scale = 1 / static_cast<double>(mine.batch_rows * source_->shape().targets);
  double loss = 0;
  for (std::int64_t done = 0; done < mine.positions.count; done += plan_.tile_rows) {
    const Place here = place(member, mine, done);
    if (workspace.chosen != here) choose_rows(here, workspace);
    source_->gather(std::span(workspace.rows).first(here.count), row_buffer(network_, workspace.tile));

    const bool is_last = done + here.count == mine.positions.count;
    choose_rows(is_last ? place(member, share(step + 1, shard), 0) : place(member, mine, done + here.count),
                workspace);
    source_->prefetch(std::span(workspace.rows).first(workspace.chosen.count));

    const Tile tile{.memory = workspace.tile, .rows = here.count};
    kernels_->forward_for_training(network_, packed.parameters, tile);
    loss += kernels_->loss(network_, job_.loss, static_cast<float>(scale), tile);
    for (auto layer = static_cast<int>(network_.layers.size()); layer-- > 0;) {
      for (const Block& block : plan_.late_gradient ? std::span<const Block>() : whole_layers_[layer]) {
        kernels_->gradient(network_, block, tile, done > 0, workspace.gradient + block.offset);
      }
      if (layer > 0) kernels_->backward(network_, packed, layer, tile);
    }
  }
  workspace.loss = loss * scale;
}

double CpuEngine::update(int member, int shard, std::int64_t step, const StepScalars& scalars,
                         std::span<const Workspace> team) const {
  const math::Update<float> rule(job_.optimizer, job_.members[member].learning_rate, scalars);
  const PackedModel packed = model(member);
  // A short batch leaves the last shards without rows.
  const Share first = share(step, 0);
  const std::int64_t each = first.positions.count;
  const auto busy = static_cast<int>(divide_up(first.batch_rows, each));

  for (const Block& block : blocks_of_shard_[shard]) {
    PartialGradients gradients{.first = team[shard].gradient};
    if (plan_.late_gradient) {
      for (int i = 0; i < busy; ++i) {
        const Tile tile{.memory = team[i].tile,
                        .rows = static_cast<int>(std::min(each, first.batch_rows - (i * each)))};
        kernels_->gradient(network_, block, tile, i > 0, team[shard].gradient);
      }
    } else {
      gradients = {.first = team[0].gradient + block.offset, .stride = workspace_floats_, .count = busy};
    }
    kernels_->update(block, gradients, rule, packed);
    kernels_->transpose(network_, block, packed);
  }
  double loss = 0;
  for (int i = 0; i < busy && shard == 0; ++i) loss += team[i].loss;
  return loss;
}

void CpuEngine::run(std::int64_t first_step, std::span<const StepScalars> steps, std::span<double> losses) {
  const auto members = static_cast<int>(job_.members.size());
  const int shards = plan_.shards;
  if (shards == 1) {
    crew_.run(1, members, [&](std::int64_t /*phase*/, int member, int thread) {
      // Neighbouring members' losses share cache lines, so these wait here until the end.
      std::vector<double> own(steps.size());
      for (std::int64_t i = 0; i < std::ssize(steps); ++i) {
        propagate(member, 0, first_step + i, workspaces_[thread]);
        own[i] = update(member, 0, first_step + i, steps[i], std::span(workspaces_).subspan(thread, 1));
      }
      for (std::int64_t i = 0; i < std::ssize(steps); ++i) losses[(i * members) + member] = own[i];
    });
    return;
  }
  crew_.run(2 * std::ssize(steps), members * shards, [&](std::int64_t phase, int task, int /*thread*/) {
    const std::int64_t i = phase / 2;
    const int member = task / shards;
    const int shard = task % shards;
    if (phase % 2 == 0) return propagate(member, shard, first_step + i, workspaces_[task]);
    const auto team = std::span(workspaces_).subspan(task - shard, shards);
    const double loss = update(member, shard, first_step + i, steps[i], team);
    if (shard == 0) losses[(i * members) + member] = loss;
  });
}

std::vector<double> CpuEngine::held_out_losses() {
  const auto members = static_cast<int>(job_.members.size());
  const int shards = plan_.shards;
  std::vector<double> sums(static_cast<std::size_t>(members) * shards, 0.0);
  crew_.run(1, members * shards, [&](std::int64_t /*phase*/, int task, int thread) {
    const RowRange rows = job_.members[task / shards].held_out;
    const std::int64_t each = divide_up(rows.count, shards);
    const std::int64_t end = std::min(rows.count, (task % shards + 1) * each);
    for (std::int64_t done = task % shards * each; done < end; done += plan_.tile_rows) {
      const Tile tile{.memory = workspaces_[thread].tile,
                      .rows = static_cast<int>(std::min<std::int64_t>(plan_.tile_rows, end - done))};
      source_->read({.first = rows.first + done, .count = tile.rows}, row_buffer(network_, tile.memory));
      kernels_->forward(network_, model(task / shards).parameters, tile);
      sums[task] += kernels_->loss(network_, job_.loss, 0, tile);
    }
  });
  const auto terms = static_cast<double>(job_.members.front().held_out.count * source_->shape().targets);
  std::vector<double> losses(members, 0.0);
  for (std::size_t task = 0; task < sums.size(); ++task) losses[task / shards] += sums[task] / terms;
  return losses;
}

}  // namespace hingefit::cpu
