#include "backend/cpu/cpu_engine.hpp"

#include <algorithm>
#include <numeric>

#include "backend/cpu/packing.hpp"
#include "data/epoch_rows.hpp"
#include "support/processor.hpp"

namespace hingefit::cpu {
namespace {

// A block's gradient, parameters and moments should stay in the first-level cache while it is updated.
constexpr std::int64_t most_block_floats = 3072;

// A line before each gradient holds its loss, so that both travel between cores together.
constexpr std::int64_t loss_floats = 16;

// Other cores have just read a shard's gradient. So much of it is taken back while the forward pass runs.
constexpr std::int64_t most_floats_to_reclaim = 1 << 16;

constexpr std::int64_t rows_chosen_at_once = 256;

// Keeps the arrays that an update walks side by side from lying a multiple of 4 KiB apart.
std::int64_t staggered(std::int64_t floats) { return round_up(floats, 1024) + 208; }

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
      network_(pack_network(job_.architecture, kernels,
                            {.rows = plan.tile_rows,
                             .targets = source.shape().targets,
                             .separate_grads = is_late(),
                             .keeps_derivatives = job_.dropout.is_on() ||
                                                  math::traits_of(job_.architecture.activation).needs_input,
                             .reaches_features = job_.architecture.encoder.parameter_count() > 0})),
      encoder_(job_.architecture.encoder, kernels, CpuEncoder::Spacing::padded),
      shard_rows_(std::max<std::int64_t>(
          divide_up(job_.sized_for_one_rank().batching.batch_size, plan.shards), plan.tile_rows)),
      positions_(packed_positions(network_, kernels)),
      blocks_of_shard_(share_blocks(network_, kernels, has_copies() ? 1 : plan.shards)),
      copies_(has_copies() ? plan.shards : 1),
      models_(model_floats() * std::ssize(job_.members) * copies_),
      chosen_(plan.shards == 1 && job_.communicator == nullptr ? plan.threads
                                                               : job_.members.size() * plan.shards),
      pool_(plan.threads) {
  std::int64_t floats = is_late() ? 0 : network_.parameter_floats;
  for (const auto& blocks : blocks_of_shard_) {
    for (const Block& block : blocks) floats = std::max(floats, block.size);
  }
  gradient_floats_ = staggered(loss_floats + floats);
  workspace_floats_ = staggered(network_.tile_floats) + (gradient_floats_ * (has_copies() ? 2 : 1)) +
                      CpuEncoder::row_floats(job_.architecture.encoder, shard_rows_);
  workspaces_ = AlignedFloats(workspace_floats_ * std::ssize(chosen_));
  for (int index = 0; index < std::ssize(chosen_); ++index) {
    chosen_[index].rows.resize(round_up(rows_chosen_at_once, plan.tile_rows));
    std::fill_n(workspace(index, 0).tile + network_.row_weights, plan.tile_rows, 1.0F);
    if (!encoder_.learned().empty()) encoder_scratch_.push_back({CpuEncoder::Scratch(encoder_), {}});
  }
}

EngineInfo CpuEngine::info() const { return engine_info(*kernels_, plan_.threads, plan_.describe()); }

std::int64_t CpuEngine::model_floats() const {
  return (3 * staggered(parameter_floats())) + staggered(network_.transposed_floats);
}

template <class Use>
void CpuEngine::for_each_position(Use use) const {
  for (const std::int64_t position : positions_) use(position);
  for (const int part : encoder_.learned()) {
    const std::int64_t first = network_.parameter_floats + encoder_.offset(part);
    for (int i = 0, count = encoder_.part(part).count; i < count; ++i) use(first + i);
  }
}

PackedModel CpuEngine::model(int member, int shard) const {
  float* first = models_.data() + (((member * copies_) + (has_copies() ? shard : 0)) * model_floats());
  const std::int64_t floats = staggered(parameter_floats());
  return {.parameters = first,
          .transposed = first + (3 * floats),
          .means = first + floats,
          .squares = first + (2 * floats)};
}

// With copies, a shard may start the next step's gradient while others still read this one, so there are two.
CpuEngine::Workspace CpuEngine::workspace(int index, std::int64_t step) const {
  float* tile = workspaces_.data() + (index * workspace_floats_);
  float* results =
      tile + staggered(network_.tile_floats) + (has_copies() ? (step & 1) * gradient_floats_ : 0);
  return {
      .tile = tile,
      .gradient = results + loss_floats,
      .loss = reinterpret_cast<double*>(results),
      .encoder_rows = tile + staggered(network_.tile_floats) + (gradient_floats_ * (has_copies() ? 2 : 1))};
}

void CpuEngine::import_state(const TrainingState& state) {
  std::size_t next = 0;
  for (int member = 0; member < std::ssize(job_.members); ++member) {
    const PackedModel packed = model(member, 0);
    for_each_position([&](std::int64_t position) {
      packed.parameters[position] = static_cast<float>(state.parameters[next]);
      packed.means[position] = static_cast<float>(state.means[next]);
      packed.squares[position] = static_cast<float>(state.squares[next++]);
    });
    for (const auto& blocks : blocks_of_shard_) {
      for (const Block& block : blocks) kernels_->transpose(network_, block, packed);
    }
    for (int copy = 1; copy < copies_; ++copy) {
      std::copy_n(packed.parameters, model_floats(), model(member, copy).parameters);
    }
  }
}

std::vector<double> CpuEngine::unpack(float* PackedModel::* array) const {
  std::vector<double> values(job_.architecture.parameter_count() * job_.members.size());
  auto next = values.begin();
  for (int member = 0; member < std::ssize(job_.members); ++member) {
    const float* packed = model(member, 0).*array;
    for_each_position([&](std::int64_t position) { *next++ = packed[position]; });
  }
  return values;
}

TrainingState CpuEngine::export_state() {
  return {.parameters = export_parameters(),
          .means = unpack(&PackedModel::means),
          .squares = unpack(&PackedModel::squares)};
}

CpuEngine::Share CpuEngine::share(std::int64_t step, int shard) const {
  const RowRange whole = job_.batching.positions(step);
  const RowRange batch = own_part(job_.communicator, whole);
  return {.epoch = job_.batching.epoch(step),
          .positions = part_of(batch, shard, plan_.shards),
          .batch_rows = whole.count,
          .batch_first = whole.first};
}

std::span<const std::int64_t> CpuEngine::tile_rows(int member, const Share& share, std::int64_t done,
                                                   ChosenRows& chosen) const {
  const std::int64_t first = share.positions.first + done;
  const std::int64_t count = std::min<std::int64_t>(plan_.tile_rows, share.positions.count - done);
  if (count == 0) return {};
  const RowRange known = chosen.positions;
  if (chosen.member != member || chosen.epoch != share.epoch || first < known.first ||
      first + count > known.first + known.count) {
    // A lone shard goes straight on into the next batch.
    const std::int64_t left = plan_.shards == 1 && job_.communicator == nullptr
                                  ? job_.batching.training_rows - first
                                  : share.positions.count - done;
    chosen.member = member;
    chosen.epoch = share.epoch;
    chosen.positions = {.first = first, .count = std::min(left, std::ssize(chosen.rows))};
    choose_epoch_rows(*source_, job_.batching, job_.members[member], share.epoch, first,
                      std::span(chosen.rows).first(chosen.positions.count));
  }
  return std::span(chosen.rows).subspan(first - chosen.positions.first, count);
}

void CpuEngine::propagate(int member, int shard, int team, std::int64_t step) {
  const Share mine = share(step, shard);
  const PackedModel packed = model(member, shard);
  const Workspace memory = workspace(team + shard, step);
  ChosenRows& chosen = chosen_[team + shard];
  const double scale = 1 / static_cast<double>(mine.batch_rows * source_->shape().targets);
  if (plan_.shards > 1 && !is_late()) {
    const std::int64_t floats = std::min(network_.parameter_floats, most_floats_to_reclaim);
    for (std::int64_t i = -loss_floats; i < floats; i += line_floats)
      prefetch_for_writing(memory.gradient + i);
  }
  double loss = 0;
  for (std::int64_t done = 0; done < mine.positions.count; done += plan_.tile_rows) {
    const auto rows = tile_rows(member, mine, done, chosen);
    const Tile tile{.memory = memory.tile, .rows = static_cast<int>(rows.size())};
    source_->gather(rows, row_buffer(network_, memory.tile));

    const auto next = done + tile.rows == mine.positions.count
                          ? tile_rows(member, share(step + 1, shard), 0, chosen)
                          : tile_rows(member, mine, done + tile.rows, chosen);
    // Asking for all the next rows at once would stall until most of them had come.
    const std::size_t half = next.size() / 2;
    source_->prefetch(next.first(half));
    const EncoderRows encoded = encoder_ ? encoder_rows(memory, {done, tile.rows}) : EncoderRows();
    if (encoder_)
      encoder_.encode_tile(network_, packed.parameters + network_.parameter_floats, tile, encoded);
    const std::int64_t place = mine.positions.first - mine.batch_first + done;
    kernels_->forward_for_backward(network_, packed.parameters, tile,
                                   job_.dropout.is_on()
                                       ? job_.dropout.at_step(job_.members[member].seed, step, place)
                                       : math::Dropout());
    loss += kernels_->loss(network_, job_.loss, static_cast<float>(scale), tile);
    source_->prefetch(next.subspan(half));
    kernels_->backward(network_, packed, tile, done > 0, is_late() ? nullptr : memory.gradient);
    if (encoder_.learned().empty()) continue;
    const TileMatrix& features = network_.layers.front().in;
    float* grads = memory.tile + network_.feature_grads;
    kernels_->input_gradient(network_, packed, 0, tile, grads - features.offset);
    encoder_.load_grads(grads, features.stride, encoded);
  }
  *memory.loss = loss * scale;
}

void CpuEngine::apply(const Block& block, const PartialGradients& gradients, const math::Update<float>& rule,
                      int member, const StepScalars& scalars, const PackedModel& packed) const {
  if (job_.tensor_rates.empty()) {
    kernels_->update(block, gradients, rule, packed);
  } else {
    const auto rule_of = [&](int tensor) {
      return math::Update<float>(job_.optimizer, job_.members[member].learning_rate, scalars,
                                 job_.rates_of(tensor));
    };
    kernels_->update({.offset = block.offset, .size = block.biases}, gradients,
                     rule_of((2 * block.layer) + 1), packed);
    PartialGradients of_weights = gradients;
    of_weights.first += block.biases;
    kernels_->update({.offset = block.offset + block.biases, .size = block.size - block.biases}, of_weights,
                     rule_of(2 * block.layer), packed);
  }
  kernels_->transpose(network_, block, packed);
}

void CpuEngine::late_gradient(const Block& block, int team, std::int64_t step, int busy,
                              float* gradient) const {
  const Share first = share(step, 0);
  const std::int64_t each = first.positions.count;
  for (int i = 0; i < busy; ++i) {
    const auto rows = static_cast<int>(std::min(each, first.batch_rows - (i * each)));
    kernels_->gradient(network_, block, {.memory = workspace(team + i, step).tile, .rows = rows}, i > 0,
                       gradient);
  }
}

double CpuEngine::update(int member, int shard, int team, std::int64_t step,
                         const StepScalars& scalars) const {
  const math::Update<float> rule(job_.optimizer, job_.members[member].learning_rate, scalars,
                                 job_.rates_of(0));
  const PackedModel packed = model(member, shard);
  // A short batch leaves the last shards without rows.
  int busy = 1;
  if (plan_.shards > 1) {
    const Share first = share(step, 0);
    busy = static_cast<int>(divide_up(first.batch_rows, first.positions.count));
  }

  for (int i = 0; i < busy && has_copies(); ++i) {
    const float* gradient = workspace(team + i, step).gradient;
    for (std::int64_t k = -loss_floats; k < gradient_lookahead && i != shard; k += line_floats)
      __builtin_prefetch(gradient + k);
  }
  for (const Block& block : blocks_of_shard_[has_copies() ? 0 : shard]) {
    if (is_late()) {
      float* gradient = workspace(team + shard, step).gradient;
      late_gradient(block, team, step, busy, gradient);
      apply(block, {.first = gradient}, rule, member, scalars, packed);
    } else {
      const float* gradient = workspace(team, step).gradient + block.offset;
      apply(block, {.first = gradient, .stride = workspace_floats_, .count = busy}, rule, member, scalars,
            packed);
    }
  }
  double loss = 0;
  for (int i = 0; i < busy && shard == 0; ++i) loss += *workspace(team + i, step).loss;
  return loss;
}

EncoderRows CpuEngine::encoder_rows(const Workspace& memory, RowRange rows) const {
  return encoder_.rows_in(memory.encoder_rows, shard_rows_, rows);
}

template <class Use>
void CpuEngine::for_each_own_part(int shard, Use use) const {
  for (std::size_t i = shard; i < encoder_.learned().size(); i += plan_.shards) {
    const int part = encoder_.learned()[i];
    use(part, Block{.offset = network_.parameter_floats + encoder_.offset(part),
                    .size = encoder_.offset(part + 1) - encoder_.offset(part)});
  }
}

math::Update<float> CpuEngine::rule_of_part(int part, int member, const StepScalars& scalars) const {
  return {job_.optimizer.for_encoder(), job_.members[member].learning_rate, scalars,
          job_.rates_of(encoder_.part(part))};
}

void CpuEngine::add_part_gradient(int part, int member, int shard, int team, std::int64_t step,
                                  float* gradient) {
  auto& [scratch, batch] = encoder_scratch_[team + shard];
  batch.clear();
  for (int i = 0; i < plan_.shards; ++i)
    batch.push_back(encoder_rows(workspace(team + i, step), {0, share(step, i).positions.count}));
  PartGradient sums = scratch.view();
  sums.values = gradient;
  encoder_.add_gradient(part, model(member, shard).parameters + network_.parameter_floats, batch, sums);
}

void CpuEngine::update_encoder(int member, int shard, int team, std::int64_t step,
                               const StepScalars& scalars) {
  for_each_own_part(shard, [&](int part, const Block& block) {
    const PartGradient gradient = encoder_scratch_[team + shard].gradient.view();
    add_part_gradient(part, member, shard, team, step, gradient.values);
    kernels_->encoder->update_touched(block, gradient, rule_of_part(part, member, scalars),
                                      model(member, shard));
  });
}

std::int64_t CpuEngine::exchange_stride() const { return round_up(parameter_floats(), line_floats); }

std::span<float> CpuEngine::exchange() {
  const std::int64_t size = (exchange_stride() + 1) * std::ssize(job_.members);
  if (exchange_.data() == nullptr) exchange_ = AlignedFloats(size);
  return {exchange_.data(), static_cast<std::size_t>(size)};
}

void CpuEngine::collect(int member, int shard, int team, std::int64_t step) {
  if (shard >= std::ssize(blocks_of_shard_)) return;
  for_each_own_part(shard, [&](int part, const Block& block) {
    float* sum = exchange_.data() + (member * exchange_stride()) + block.offset;
    std::fill_n(sum, block.size, 0.0F);
    add_part_gradient(part, member, shard, team, step, sum);
    std::fill_n(encoder_scratch_[team + shard].gradient.view().touched, block.size / kernels_->lanes, 0);
  });
  int busy = 0;
  while (busy < plan_.shards && share(step, busy).positions.count > 0) ++busy;
  for (const Block& block : blocks_of_shard_[shard]) {
    float* sum = exchange_.data() + (member * exchange_stride()) + block.offset;
    std::fill_n(sum, block.size, 0.0F);
    if (is_late()) late_gradient(block, team, step, busy, sum);
    for (int i = 0; i < busy && !is_late(); ++i)
      std::transform(sum, sum + block.size, workspace(team + i, step).gradient + block.offset, sum,
                     std::plus());
  }
  if (shard > 0) return;
  double loss = 0;
  for (int i = 0; i < busy; ++i) loss += *workspace(team + i, step).loss;
  losses_[member] = loss;
}

void CpuEngine::run_on_ranks(std::int64_t first_step, std::span<const StepScalars> steps,
                             std::span<double> losses) {
  const auto members = static_cast<int>(job_.members.size());
  const std::span<float> sums = exchange();
  const auto apply_sums = [&](int member, int shard, const StepScalars& scalars) {
    const math::Update<float> rule(job_.optimizer, job_.members[member].learning_rate, scalars,
                                   job_.rates_of(0));
    for (const Block& block : blocks_of_shard_[shard]) {
      apply(block, {.first = &sums[(member * exchange_stride()) + block.offset]}, rule, member, scalars,
            model(member, shard));
    }
    for_each_own_part(shard, [&](int part, const Block& block) {
      kernels_->encoder->update_nonzero(block, {.first = &sums[(member * exchange_stride()) + block.offset]},
                                        rule_of_part(part, member, scalars), model(member, shard));
    });
  };

  // Only this thread may talk to the other ranks, so the pool stops at each exchange.
  for (std::int64_t i = 0;; ++i) {
    const bool is_over = i == std::ssize(steps);
    pool_.run(is_over ? 1 : 3, members * plan_.shards, [&](std::int64_t phase, int task, int /*thread*/) {
      const auto [member, shard] = std::div(task, plan_.shards);
      if (phase == 0 && i > 0) apply_sums(member, shard, steps[i - 1]);
      if (phase == 1) propagate(member, shard, task - shard, first_step + i);
      if (phase == 2) collect(member, shard, task - shard, first_step + i);
    });
    if (is_over) return;
    std::ranges::copy(losses_, sums.last(members).begin());
    job_.communicator->sum(sums);
    std::ranges::copy(sums.last(members), &losses[i * members]);
  }
}

void CpuEngine::differentiate(std::int64_t step, std::span<double> losses, std::span<double> gradients) {
  const auto members = static_cast<int>(job_.members.size());
  const std::span<float> sums = exchange();
  const bool is_alone = plan_.shards == 1;
  pool_.run(is_alone ? 1 : 2, members * plan_.shards, [&](std::int64_t phase, int task, int thread) {
    const auto [member, shard] = std::div(task, plan_.shards);
    const int team = is_alone ? thread : task - shard;
    if (phase == 0) propagate(member, shard, team, step);
    if (phase == 1 || is_alone) collect(member, shard, team, step);
  });
  std::ranges::copy(summed(job_.communicator, losses_), losses.begin());
  if (gradients.empty()) return;
  if (job_.communicator != nullptr) job_.communicator->sum(sums);
  auto next = gradients.begin();
  for (int member = 0; member < members; ++member) {
    for_each_position(
        [&](std::int64_t position) { *next++ = sums[(member * exchange_stride()) + position]; });
  }
}

void CpuEngine::run(std::int64_t first_step, std::span<const StepScalars> steps, std::span<double> losses) {
  if (job_.communicator != nullptr) return run_on_ranks(first_step, steps, losses);
  const auto members = static_cast<int>(job_.members.size());
  const int shards = plan_.shards;
  const std::int64_t count = std::ssize(steps);
  // As [member][step], so that threads do not write to the same cache lines.
  std::vector<double> by_member(losses.size());
  const auto finish = [&](int member, int shard, int team, std::int64_t i) {
    const double loss = update(member, shard, team, first_step + i, steps[i]);
    update_encoder(member, shard, team, first_step + i, steps[i]);
    if (shard == 0) by_member[(member * count) + i] = loss;
  };

  if (shards == 1) {
    pool_.run(1, members, [&](std::int64_t /*phase*/, int member, int thread) {
      for (std::int64_t i = 0; i < count; ++i) {
        propagate(member, 0, thread, first_step + i);
        finish(member, 0, thread, i);
      }
    });
  } else if (has_copies()) {
    pool_.run(count + 1, members * shards, [&](std::int64_t i, int task, int /*thread*/) {
      const auto [member, shard] = std::div(task, shards);
      if (i > 0) finish(member, shard, task - shard, i - 1);
      if (i < count) propagate(member, shard, task - shard, first_step + i);
    });
  } else {
    pool_.run(2 * count, members * shards, [&](std::int64_t phase, int task, int /*thread*/) {
      const auto [member, shard] = std::div(task, shards);
      if (phase % 2 == 0) propagate(member, shard, task - shard, first_step + (phase / 2));
      if (phase % 2 == 1) finish(member, shard, task - shard, phase / 2);
    });
  }
  for (std::int64_t i = 0; i < count; ++i) {
    for (int member = 0; member < members; ++member)
      losses[(i * members) + member] = by_member[(member * count) + i];
  }
}

std::vector<double> CpuEngine::held_out_losses() {
  const auto members = static_cast<int>(job_.members.size());
  const int shards = plan_.shards;
  std::vector<double> sums(static_cast<std::size_t>(members) * shards, 0.0);
  pool_.run(1, members * shards, [&](std::int64_t /*phase*/, int task, int thread) {
    const RowRange rows =
        part_of(own_part(job_.communicator, job_.members[task / shards].held_out), task % shards, shards);
    for (std::int64_t done = 0; done < rows.count; done += plan_.tile_rows) {
      const Tile tile{.memory = workspace(thread, 0).tile,
                      .rows = static_cast<int>(std::min<std::int64_t>(plan_.tile_rows, rows.count - done))};
      source_->read({.first = rows.first + done, .count = tile.rows}, row_buffer(network_, tile.memory));
      const float* parameters = model(task / shards, task % shards).parameters;
      if (encoder_) {
        encoder_.encode_tile(network_, parameters + network_.parameter_floats, tile,
                             encoder_rows(workspace(thread, 0), {0, tile.rows}));
      }
      kernels_->forward(network_, parameters, tile);
      sums[task] += kernels_->loss(network_, job_.loss, 0, tile);
    }
  });
  const auto terms = static_cast<double>(job_.members.front().held_out.count * source_->shape().targets);
  std::vector<double> losses(members, 0.0);
  for (std::size_t task = 0; task < sums.size(); ++task) losses[task / shards] += sums[task] / terms;
  return summed(job_.communicator, std::move(losses));
}

}  // namespace hingefit::cpu
