#include "backend/cpu/cpu_network.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "backend/cpu/packing.hpp"
#include "backend/cpu/plan.hpp"

namespace hingefit::cpu {
namespace {

constexpr double forward_cycles_per_thread = 15'000;
// Each thread has a whole gradient to add up, which so many rows repay.
constexpr std::int64_t least_rows_per_thread = 16;

constexpr std::int64_t most_cached_floats = 4 << 20;
constexpr std::int64_t most_kept_floats = 128 << 20;
constexpr double cycles_per_float_through_memory = 2;

}  // namespace

CpuNetwork::CpuNetwork(const NetworkSpec& spec, const Kernels& kernels, int most_threads)
    : HostNetwork(spec),
      kernels_(&kernels),
      most_threads_(most_threads),
      layers_(spec.architecture.layers()),
      network_(pack_network(spec.architecture, kernels,
                            {.rows = preferred_tile_rows(spec.architecture), .differentiable = spec.output})),
      encoder_(spec.architecture.encoder, kernels, CpuEncoder::Spacing::flat),
      panels_(whole_panels(network_)),
      cycles_per_row_(forward_cycles(spec.architecture, kernels)),
      packed_(network_.parameter_floats + network_.transposed_floats),
      model_{.parameters = packed_.data(), .transposed = packed_.data() + network_.parameter_floats},
      first_transposed_(std::ssize(layers_)) {
  network_.keeps_second_derivatives = false;  // Until they are asked for.
}

EngineInfo CpuNetwork::info() const { return engine_info(*kernels_, shard_count_, "tiles of rows"); }

void CpuNetwork::plan(std::int64_t rows) {
  rows_ = rows;
  their_output_grads_.clear();
  const double worthwhile = std::min(static_cast<double>(rows) * cycles_per_row_ / forward_cycles_per_thread,
                                     static_cast<double>(rows) / least_rows_per_thread);
  const std::int64_t each =
      divide_up(rows, static_cast<std::int64_t>(std::clamp<double>(worthwhile, 1, most_threads_)));
  shard_count_ = static_cast<int>(divide_up(rows, each));
  tiles_per_shard_ = divide_up(each, network_.tile_rows);
  if (!pool_ || pool_->size() < shard_count_) pool_.emplace(shard_count_);
  while (std::ssize(shards_) < shard_count_) shards_.push_back({AlignedFloats(network_.tile_floats)});
  for (Shard& shard : std::span(shards_).first(encoder_ ? shard_count_ : 0)) {
    if (shard.encoder_capacity >= each) continue;
    shard.encoder_rows = AlignedFloats(CpuEncoder::row_floats(spec().architecture.encoder, each, true));
    shard.encoder_capacity = each;
  }

  const std::int64_t floats = shard_count_ * tiles_per_shard_ * network_.tile_floats;
  const bool repays = cycles_per_row_ * static_cast<double>(rows) >
                      cycles_per_float_through_memory * static_cast<double>(floats);
  is_kept_ =
      std::exchange(was_differentiated_, false) && floats <= (repays ? most_kept_floats : most_cached_floats);
  if (!is_kept_ || floats <= kept_floats_) return;
  kept_ = AlignedFloats(floats);
  kept_floats_ = floats;
  value_grads_ = {};
}

void CpuNetwork::allocate(const Derivatives& wanted) {
  for (Shard& shard : shards_) {
    const auto allocate_if = [](bool is_needed, AlignedFloats& memory, std::int64_t floats) {
      if (is_needed && memory.data() == nullptr) memory = AlignedFloats(floats);
    };
    allocate_if(true, shard.grads, network_.tile_floats);
    allocate_if(wanted.adds_gradients, shard.gradient, network_.parameter_floats);
    if (wanted.adds_gradients && !shard.encoder_scratch) shard.encoder_scratch.emplace(encoder_);
    for (AlignedFloats* memory : {&shard.tangents, &shard.tangent_sums, &shard.tangent_grads})
      allocate_if(wanted.input_tangents != nullptr, *memory, network_.tile_floats);
  }
}

bool CpuNetwork::plan_value_grads(const Derivatives& wanted) {
  const std::int64_t count = rows_ * layers_.back().outputs;
  if (const float* grads = wanted.output_tangent_grads) {
    if (!std::exchange(has_gone_back_twice_, true) && network_.keeps_derivatives) {
      network_.keeps_second_derivatives = true;
      is_kept_ = false;
    }
    return std::ranges::equal(their_output_grads_, std::span(grads, count));
  }
  if (!has_gone_back_twice_ || !is_kept_ || wanted.adds_gradients || !wanted.goes_back()) return false;
  if (value_grads_.data() == nullptr) value_grads_ = AlignedFloats(kept_floats_);
  their_output_grads_.assign(wanted.output_grads, wanted.output_grads + count);
  return true;
}

template <class Use>
void CpuNetwork::for_each_tile(int shard, Use use) {
  const RowRange own = part_of({.count = rows_}, shard, shard_count_);
  for (std::int64_t index = 0, done = 0; done < own.count; ++index, done += network_.tile_rows) {
    float* memory = is_kept_ ? kept_.data() + (((shard * tiles_per_shard_) + index) * network_.tile_floats)
                             : shards_[shard].values.data();
    const auto rows = static_cast<int>(std::min<std::int64_t>(network_.tile_rows, own.count - done));
    use(own.first + done, Tile{.memory = memory, .rows = rows, .scratch = shards_[shard].grads.data()},
        done == 0);
  }
}

template <class Use>
void CpuNetwork::for_each_own_panel(int shard, Use use) const {
  for (std::size_t i = shard; i < panels_.size(); i += shard_count_)
    use(layers_[panels_[i].layer], panels_[i]);
}

EncoderRows CpuNetwork::encoder_rows(int shard, RowRange rows, bool has_tangents) const {
  if (!encoder_) return {};
  rows.first -= part_of({.count = rows_}, shard, shard_count_).first;
  return encoder_.rows_in(shards_[shard].encoder_rows.data(), shards_[shard].encoder_capacity, rows,
                          has_tangents);
}

void CpuNetwork::load_inputs(const float* inputs, Tile tile, const EncoderRows& rows) const {
  const int width = spec().architecture.inputs();
  kernels_->copy_matrix({inputs, width, tile.at(network_.inputs), network_.inputs.stride, tile.rows, width});
  if (encoder_) encoder_.encode_tile(network_, encoder_parameters_, tile, rows);
}

bool CpuNetwork::holds(const float* inputs, Tile tile) const {
  const int width = spec().architecture.inputs();
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the same bits are what is meant
    if (std::memcmp(inputs + (row * width), tile.at(network_.inputs) + (row * network_.inputs.stride),
                    width * sizeof(float)) != 0)
      return false;
  }
  return true;
}

void CpuNetwork::copy_from_outputs(Tile tile, float* packed) const {
  const PackedLayer& layer = network_.layers.back();
  kernels_->copy_matrix(
      {tile.at(layer.out), layer.out.stride, packed, layer.outputs, layer.outputs, tile.rows, true});
}

void CpuNetwork::copy_to_output_grads(const float* packed, Tile tile) const {
  const PackedLayer& layer = network_.layers.back();
  kernels_->copy_matrix(
      {packed, layer.outputs, tile.grads(layer.grad), layer.grad.stride, tile.rows, layer.outputs, true});
}

void CpuNetwork::forward(const float* inputs, std::int64_t rows, float* outputs, OnStream /*stream*/) {
  plan(rows);
  encoder_parameters_ = parameters().data() + layers_.back().end();
  const int first_phase = std::exchange(is_packed_, true) ? 1 : 0;
  pool_->run(2 - first_phase, shard_count_, [&](std::int64_t phase, int shard, int /*thread*/) {
    if (first_phase + phase == 0) {
      return for_each_own_panel(shard, [&](const Layer& layer, const Block& panel) {
        pack_panel(network_, *kernels_, layer, panel, parameters().data(), model_.parameters);
      });
    }
    for_each_tile(shard, [&](std::int64_t row, Tile tile, bool /*is_first*/) {
      load_inputs(inputs + (row * spec().architecture.inputs()), tile,
                  encoder_rows(shard, {row, tile.rows}, false));
      is_kept_ ? kernels_->forward_for_backward(network_, model_.parameters, tile, {})
               : kernels_->forward(network_, model_.parameters, tile);
      copy_from_outputs(tile, outputs + (row * layers_.back().outputs));
    });
  });
}

void CpuNetwork::differentiate_tile(Shard& shard, Tile tile, const Derivatives& wanted, bool is_first,
                                    float* value_grads, const EncoderRows& rows) const {
  const TangentTile tangent{
      {shard.tangents.data(), tile.rows, shard.tangent_grads.data()}, shard.tangent_sums.data(), value_grads};
  if (wanted.input_tangents != nullptr) {
    load_inputs(wanted.input_tangents, tangent, rows);
    kernels_->forward_tangents(network_, model_.parameters, tile, tangent);
    if (wanted.output_tangents != nullptr) copy_from_outputs(tangent, wanted.output_tangents);
  }
  if (!wanted.goes_back()) return;

  float* gradient = wanted.adds_gradients ? shard.gradient.data() : nullptr;
  if (wanted.output_grads != nullptr) copy_to_output_grads(wanted.output_grads, tile);
  if (wanted.output_tangent_grads != nullptr) {
    copy_to_output_grads(wanted.output_tangent_grads, tangent);
    if (is_first && gradient != nullptr) std::fill_n(gradient, network_.parameter_floats, 0.0F);
    kernels_->backward_with_tangents(network_, model_, tile, tangent, wanted.output_grads != nullptr,
                                     gradient);
  } else {
    kernels_->enter_output_grads(network_, tile);
    value_grads != nullptr ? kernels_->backward_keeping(network_, model_, tile, value_grads)
                           : kernels_->backward(network_, model_, tile, !is_first, gradient);
  }
  if (reaches_features(wanted)) pass_to_inputs(tile, tangent, wanted, rows);
}

void CpuNetwork::pass_to_inputs(Tile tile, TangentTile tangent, const Derivatives& wanted,
                                EncoderRows rows) const {
  const PackedLayer& first = network_.layers.front();
  kernels_->input_gradient(network_, model_, 0, tile, tile.scratch);
  if (!encoder_) {
    return kernels_->copy_matrix(
        {tile.grads(first.in), first.in.stride, wanted.input_grads, first.inputs, tile.rows, first.inputs});
  }
  EncoderRows first_order = rows;
  first_order.input_tangents = nullptr;
  encoder_.load_grads(tile.grads(first.in), first.in.stride, first_order);
  if (wanted.output_tangent_grads != nullptr) {
    kernels_->input_gradient(network_, model_, 0, tangent, tangent.scratch);
    encoder_.load_grads(tangent.grads(first.in), first.in.stride, rows);
  } else {
    rows = first_order;
  }
  if (wanted.input_grads != nullptr)
    encoder_.write_input_grads(encoder_parameters_, rows, wanted.input_grads);
}

void CpuNetwork::add_encoder_gradients(int shard, bool has_tangents) {
  if (shard >= std::ssize(encoder_.learned())) return;
  std::vector<EncoderRows> batch(shard_count_);
  for (int i = 0; i < shard_count_; ++i)
    batch[i] = encoder_rows(i, part_of({.count = rows_}, i, shard_count_), has_tangents);
  PartGradient sums = shards_[shard].encoder_scratch.value().view();
  for (std::size_t i = shard; i < encoder_.learned().size(); i += shard_count_) {
    const int part = encoder_.learned()[i];
    sums.values = gradients().data() + layers_.back().end() + encoder_.offset(part);
    encoder_.add_gradient(part, encoder_parameters_, batch, sums);
  }
}

void CpuNetwork::differentiate(const float* inputs, std::int64_t /*rows*/, const Derivatives& wanted,
                               OnStream /*stream*/) {
  was_differentiated_ = true;
  allocate(wanted);
  const bool has_value_grads = plan_value_grads(wanted);
  std::atomic<bool> has_other_rows = false;
  const auto differentiate_shard = [&](int shard) {
    for_each_tile(shard, [&](std::int64_t row, Tile tile, bool is_first) {
      const float* own = inputs + (row * spec().architecture.inputs());
      const bool is_held = is_kept_ && holds(own, tile);
      if (!is_held) {
        if (is_kept_) has_other_rows = true;
        load_inputs(own, tile, encoder_rows(shard, {row, tile.rows}, false));
        kernels_->forward_for_backward(network_, model_.parameters, tile, {});
      }
      differentiate_tile(
          shards_[shard], tile, wanted.from(row, spec().architecture), is_first,
          has_value_grads && is_held ? value_grads_.data() + (tile.memory - kept_.data()) : nullptr,
          encoder_rows(shard, {row, tile.rows}, wanted.input_tangents != nullptr));
    });
  };

  const std::int64_t untransposed = first_transposed_;
  if (wanted.goes_back())
    first_transposed_ = std::min<std::int64_t>(first_transposed_, reaches_features(wanted) ? 0 : 1);
  const int first_phase = first_transposed_ < untransposed ? 0 : 1;
  pool_->run((wanted.adds_gradients ? 3 : 2) - first_phase, shard_count_,
             [&](std::int64_t phase, int shard, int /*thread*/) {
               if (first_phase + phase == 1) return differentiate_shard(shard);
               if (first_phase + phase == 2)
                 add_encoder_gradients(shard, wanted.output_tangent_grads != nullptr);
               for_each_own_panel(shard, [&](const Layer& layer, const Block& panel) {
                 if (first_phase + phase == 2) {
                   for (int i = 0; i < shard_count_; ++i)
                     add_unpacked_panel(network_, *kernels_, layer, panel, shards_[i].gradient.data(),
                                        gradients().data());
                 } else if (panel.layer >= first_transposed_ && panel.layer < untransposed) {
                   kernels_->transpose(network_, panel, model_);
                 }
               });
             });
  if (has_other_rows) their_output_grads_.clear();
}

}  // namespace hingefit::cpu
