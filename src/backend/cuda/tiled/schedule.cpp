#include "backend/cuda/tiled/schedule.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "backend/cuda/device_parameters.hpp"
#include "backend/cuda/runtime/sizes.hpp"

namespace hingefit::cuda::tiled {
namespace {

using fused::block_width;
using fused::chunk_bytes;
using fused::group_rows;
using fused::Task;

int strips_in(int columns, const Work& work) {
  return columns * bytes_per_value(work.precision) / chunk_bytes;
}
int matrix_bytes(int rows, int columns, const Work& work) {
  return strips_in(columns, work) * (rows + 1) * chunk_bytes;
}
int bits_for(int count) { return static_cast<int>(std::bit_width(static_cast<unsigned>(count - 1))); }

// The size of the fewest equal parts, of whole blocks, that are each at most `most`.
int part_size(int whole, int most) {
  const int blocks = whole / block_width;
  return block_width * divide_up(blocks, divide_up(blocks, std::max(most / block_width, 1)));
}

class Scheduler {
 public:
  Scheduler(const Work& work, const Geometry& geometry)
      : work_(work),
        geometry_(geometry),
        layers_(ParameterLayout(work.architecture, block_width).padded),
        last_(static_cast<int>(layers_.size()) - 1),
        strips_(work, geometry.by_layer != 0),
        column_groups_(geometry.block_warps * group_rows / geometry.tile_rows),
        slot_values_(geometry.slot_kib * 1024 / bytes_per_value(work.precision)),
        most_fetched_(4 * slot_values_ / geometry.tile_rows) {
    for (int layer = 0; layer < last_ && geometry.by_layer == 0; ++layer)
      most_fetched_ = std::max(most_fetched_, layers_[layer].outputs);
  }

  Schedule finish() && {
    for (int layer = 0; layer <= last_; ++layer) add_layer(layer, false);
    if (work_.targets > 0) {
      // A row's loss needs all of its outputs.
      if (schedule_.launches.back().slices > 1) schedule_.launches.emplace_back();
      schedule_.launches.back().loss_after = schedule_.launches.back().task_count;
    }
    for (int layer = last_; layer > 0 && work_.trains; --layer) add_layer(layer, true);
    place();
    return std::move(schedule_);
  }

 private:
  // A matmul by this layer's weights.
  void add_layer(int index, bool goes_back) {
    const Layer& layer = layers_[index];
    const int depth = goes_back ? layer.outputs : layer.inputs;
    const int width = goes_back ? layer.inputs : layer.outputs;
    const bool by_layer = geometry_.by_layer != 0;
    const bool is_fetched = by_layer || index == (goes_back ? last_ : 0);
    const int piece = is_fetched ? part_size(depth, most_fetched_) : depth;
    const int columns =
        part_size(width, std::min(column_groups_ * geometry_.warp_columns, slot_values_ / block_width));
    const int slices = divide_up(width, columns);

    if (by_layer || schedule_.launches.empty())
      schedule_.launches.push_back({.first_task = static_cast<int>(schedule_.tasks.size())});
    schedule_.launches.back().slices = by_layer ? slices : 1;
    schedule_.launches.back().task_count += divide_up(depth, piece) * (by_layer ? 1 : slices);
    for (int column = 0; column < width; column += columns) {
      for (int k = 0; k < depth; k += piece) {
        Task task = rectangle(layer, goes_back, {k, std::min(piece, depth - k)},
                              {column, std::min(columns, width - column)});
        if (is_fetched && (by_layer || column == 0 || piece < depth)) set_source(task, index, k);
        if (k + piece >= depth) set_result(task, index);
        // The layers take turns with the two buffers. For now a task has its operand's number.
        task.operand_at = by_layer ? 0 : (index + (goes_back ? 1 : 0)) % 2;
        widen_buffer(task.operand_at, task.depth);
        if (index < last_ || goes_back) widen_buffer(1 - task.operand_at, by_layer ? columns : width);
        schedule_.tasks.push_back(task);
      }
    }
  }

  struct Span {
    int first;
    int count;
  };

  [[nodiscard]] Task rectangle(const Layer& layer, bool goes_back, Span inner, Span columns) {
    // A row of a slot takes no more threads than the smallest block has.
    const int longest_row = 4 * group_rows * chunk_bytes / bytes_per_value(work_.precision);
    const int slot_depth = part_size(inner.count, std::min(slot_values_ / columns.count, longest_row));
    const Span down = goes_back ? inner : columns;
    const Span across = goes_back ? columns : inner;
    const int slot_columns = goes_back ? columns.count : slot_depth;
    int& slot_bytes = schedule_.network.ring.slot_bytes;
    slot_bytes =
        std::max(slot_bytes, matrix_bytes(goes_back ? slot_depth : columns.count, slot_columns, work_));
    return {.weights = static_cast<int>(layer.weight_offset) + (down.first * layer.inputs) + across.first,
            .row_stride = layer.inputs,
            .depth = inner.count,
            .slot_depth = slot_depth,
            .columns = columns.count,
            .panel = divide_up(columns.count / block_width, column_groups_),
            .lane_bits = bits_for(strips_in(slot_columns, work_)),
            .first_column = columns.first,
            .biases = static_cast<int>(layer.bias_offset()) + columns.first,
            .goes_back = goes_back,
            .is_first = inner.first == 0};
  }

  [[nodiscard]] int from_column(int strip, int column) const {
    return strip < 0 ? strip : strip + strips_in(column, work_);
  }

  void set_source(Task& task, int layer, int k) const {
    const StripMap::OfLayer& own = strips_.layers[layer];
    const bool reads_data = layer == 0;
    task.source = reads_data ? Task::Source::data : Task::Source::strips;
    task.first_strip = from_column(reads_data ? 0 : task.goes_back ? own.grads : own.inputs, k);
    if (reads_data && task.first_column == 0) task.kept_operand = from_column(own.inputs, k);
  }

  void set_result(Task& task, int layer) const {
    task.layer = task.goes_back ? layer - 1 : layer;
    task.result = task.goes_back   ? Task::Result::grads
                  : layer == last_ ? Task::Result::outputs
                                   : Task::Result::values;
    if (task.result == Task::Result::outputs) return;
    const StripMap::OfLayer& own = strips_.layers[task.layer];
    const int values = strips_.layers[task.layer + 1].inputs;
    task.kept_result = from_column(task.goes_back ? own.grads : values, task.first_column);
    task.kept_derivatives =
        from_column(task.goes_back && own.derivatives < 0 ? values : own.derivatives, task.first_column);
  }

  void widen_buffer(int number, int columns) {
    buffer_columns_[number] = std::max(buffer_columns_[number], columns);
  }

  void place() {
    fused::TiledNetwork& network = schedule_.network;
    network.activation = work_.architecture.activation;
    network.needs_input = math::traits_of(network.activation).needs_input;
    network.loss = work_.loss;
    if (work_.trains) network.dropout = work_.dropout;
    network.outputs = work_.architecture.outputs();
    network.output_grads = strips_.layers.back().grads;
    network.row_bits = bits_for(geometry_.tile_rows / group_rows);
    network.column_bits = bits_for(column_groups_);

    const int most_tasks = std::ranges::max(schedule_.launches, {}, &Schedule::Launch::task_count).task_count;
    network.biases_at = fused::TiledNetwork::tasks_at + (most_tasks * int{sizeof(Task)});
    network.ring.first_at =
        network.biases_at + (geometry_.block_warps * fused::panel_blocks * block_width * int{sizeof(float)});
    const auto bytes_of = [&](int columns) { return matrix_bytes(geometry_.tile_rows, columns, work_); };
    const int first_at = network.ring.first_at + (fused::ring_slots * network.ring.slot_bytes);
    const std::array buffer_at{first_at, first_at + bytes_of(buffer_columns_[0])};
    network.shared_bytes = buffer_at[1] + bytes_of(buffer_columns_[1]);
    for (Task& task : schedule_.tasks) {
      task.result_at =
          buffer_at[1 - task.operand_at] + (geometry_.by_layer != 0 ? 0 : bytes_of(task.first_column));
      task.operand_at = buffer_at[task.operand_at];
    }
  }

  const Work& work_;
  Geometry geometry_;
  std::vector<Layer> layers_;
  int last_;
  StripMap strips_;
  int column_groups_;
  int slot_values_;
  int most_fetched_;  ///< Columns of an operand, at one time.
  std::array<int, 2> buffer_columns_{};
  Schedule schedule_;
};

}  // namespace

StripMap::StripMap(const Work& work, bool by_layer) {
  const auto take = [&](int width) {
    return std::exchange(count, count + strips_in(round_up(width, block_width), work));
  };
  const bool keeps_derivatives =
      math::traits_of(work.architecture.activation).needs_input || work.dropout.is_on();
  const std::vector<int>& widths = work.architecture.widths;
  layers.resize(widths.size() - 1);
  for (std::size_t index = 0; index < layers.size(); ++index) {
    if (work.trains || (by_layer && index > 0)) layers[index].inputs = take(widths[index]);
    if (!work.trains) continue;
    layers[index].grads = take(widths[index + 1]);
    if (keeps_derivatives && index + 1 < layers.size()) layers[index].derivatives = take(widths[index + 1]);
  }
}

Schedule schedule_layers(const Work& work, const Geometry& geometry) {
  return Scheduler(work, geometry).finish();
}

GradientSchedule schedule_gradient(const Work& work, int tile_side) {
  const StripMap strips(work, false);
  const ParameterLayout layout(work.architecture, block_width);
  GradientSchedule schedule;
  for (std::size_t index = 0; index < layout.padded.size(); ++index) {
    const Layer& layer = layout.padded[index];
    for (int row = 0; row < layer.outputs; row += tile_side) {
      for (int column = 0; column < layer.inputs; column += tile_side) {
        const int rows = std::min(tile_side, layer.outputs - row);
        const int columns = std::min(tile_side, layer.inputs - column);
        const int row_bits = bits_for(divide_up(rows, group_rows));
        schedule.tiles.push_back(
            {.grads = strips.layers[index].grads + strips_in(row, work),
             .inputs = strips.layers[index].inputs + strips_in(column, work),
             .rows = rows,
             .columns = columns,
             .row_bits = row_bits,
             .panel = divide_up(columns / block_width, fused::gradient_warps >> row_bits),
             .weights = static_cast<int>(layer.weight_offset) + (row * layer.inputs) + column,
             .row_stride = layer.inputs,
             .biases = column == 0 ? static_cast<int>(layer.bias_offset()) + row : -1});
        schedule.ring.slot_bytes = std::max(
            schedule.ring.slot_bytes, matrix_bytes(group_rows, round_up(rows, group_rows) + columns, work));
      }
    }
  }
  return schedule;
}

}  // namespace hingefit::cuda::tiled
