#pragma once

// y = b + cT act(b1 + W x), with no hidden value ever leaving the registers. A warp owns 32 hidden units and
// meets 32 rows at a time, with the units down its tile:
//
//   A = act(W XT + b1)        y = b + cT A, summed over the team        e = the loss's derivative at y
//   G = act'(A) diag(e)       dW += G X       db1 += G 1       dc += A e       db += the sum of e
//
// dW and db1 are multiplied by diag(c) once, at the end. A layer too wide for one block is cut into slices
// and takes two launches: the first leaves each slice's share of y, and the second computes A again.

#include "kernels/cuda/fused/arguments.hpp"
#include "kernels/cuda/fused/matmul.cuh"
#include "kernels/cuda/fused/row_feed.cuh"
#include "kernels/cuda/fused/staging.cuh"

namespace hingefit::cuda::fused {

/// One warp's units, and its sums of their gradient.
template <class T, int MostInputs>
class Units {
 public:
  using Square = Tile<T, 2>;

  __device__ Units(const ShallowNetwork& network, const Team& team) : network_(network), team_(team) {}

  [[nodiscard]] __device__ static Matrix<T> slice_of_weights(const Team& team) {
    return Matrix<T>::with_rows(team.size() * group_rows, 0);
  }

  /// Leaves in `kept` what backward() needs, and returns each column's part of cT A.
  __device__ __forceinline__ Floats<8> forward(Matrix<T> inputs, Square& kept) const {
    const Lines biases = own(network_.hidden_biases_at);
    multiply(kept, 2, across(slice_of_weights(team_).from(team_.warp * group_rows, 0)), across(inputs),
             network_.inputs, [&](Place place) { return Floats<2>{biases[place.line], biases[place.line]}; });
    const Lines output_weights = own(network_.output_weights_at);
    Floats<8> shares{};
    math::with_activation(network_.activation, [&]<class Formula>(Formula) {
      for_each_value(kept, [&](int line, int column, float& z) {
        const float a = Formula::value(Quick<T>(z)).value;
        shares[column] += output_weights[line] * a;
        if constexpr (!Formula::traits.needs_input) z = a;
      });
    });
    return shares;
  }

  /// `error` is the loss's derivative for the row with this lane's number.
  __device__ __forceinline__ void backward(Matrix<T> inputs, Square& kept, float error) {
    if constexpr (scales_grads<T>) error *= make_room_for(error);
    Floats<8> errors;
#pragma unroll
    for (int i = 0; i < 8; ++i) errors[i] = shuffle(error, Lanes<T>::column() + (i / 2 * 8) + (i % 2));
    math::with_activation(network_.activation, [&]<class Formula>(Formula formula) {
      for_each_value(kept, [&](int line, int column, float& value) {
        const float a = Formula::traits.needs_input ? Formula::value(Quick<T>(value)).value : value;
        output_sums_[line] += errors[column] * a;
        value = errors[column] * derivative_at<T>(formula, value, a);
      });
    });
    const auto scratch = Matrix<T>::with_rows(team_.size() * group_rows, team_.byte(network_.derivatives_at));
    multiply_tile(weight_sums_, input_blocks(), kept, scratch.from(team_.warp * group_rows, 0), down(inputs),
                  bias_sums_);
  }

  /// Adds up the teams' sums and stores `gain` times the result. The whole block calls it. `totals` are
  /// further sums, which the first team gets back.
  __device__ __forceinline__ void store_gradient(const Team& team, float* part, int slice, float gain,
                                                 float (&totals)[4]) {
    const Lines output_weights = own(network_.output_weights_at);
    const float factor = scales_grads<T> ? gain * scale_.inverse() : gain;
    weight_sums_.for_each_pair(blocks, [&](Place place, float& left, float& right) {
      left *= factor * output_weights[place.line];
      right *= factor * output_weights[place.line];
    });
    totals[2] = factor * own_line<T>(output_weights) * own_line<T>(bias_sums_.lines());
    totals[3] = factor * sum_across<T>(output_sums_);
    add_to_first_team(team, [&](auto visit) {
      visit(totals);
      for_each_piece(weight_sums_, visit);
    });
    if (team.index > 0) return;

    const int first_unit = ((slice * team.size()) + team.warp) * group_rows;
    if (const int unit = first_unit + own_row<T>(); unit < network_.padded_units) {
      part[network_.hidden_biases + unit] = totals[2];
      part[network_.output_weights + unit] = totals[3];
    }
    const int first = first_unit + Lanes<T>::row();
    weight_sums_.for_each_pair(input_blocks(), [&](Place place, float left, float right) {
      if (first + place.row >= network_.padded_units) return;
      store(part + ((first + place.row) * network_.padded_inputs) + Lanes<T>::column() + place.column,
            Floats<2>{left, right});
    });
  }

 private:
  static constexpr int blocks = MostInputs / block_width;

  [[nodiscard]] __device__ int input_blocks() const { return network_.padded_inputs / block_width; }

  // This lane's entries of a vector that has one for each unit of the slice.
  [[nodiscard]] __device__ Lines own(int vector_at) const {
    const float* first = in_shared<float>(vector_at) + (team_.warp * group_rows) + Lanes<T>::row();
    return {first[0], first[row_of_line<T>(1)], first[row_of_line<T>(2)], first[row_of_line<T>(3)]};
  }

  template <class Visit>
  __device__ __forceinline__ static void for_each_value(Square& square, Visit visit) {
    square.for_each_pair(2, [&](Place place, float& left, float& right) {
      visit(place.line, 2 * place.piece, left);
      visit(place.line, (2 * place.piece) + 1, right);
    });
  }

  // The sums carry the scale of the largest error so far. Returns it, once they have shrunk to suit this one.
  __device__ __forceinline__ float make_room_for(float error) {
    const GradScale needed = scale_over_warp(math::abs(error));
    if (needed.exponent > scale_.exponent) {
      const float ratio = needed.factor() * scale_.inverse();
      const auto shrink = [&](float (&four)[4]) {
#pragma unroll
        for (float& value : four) value *= ratio;
      };
      for_each_piece(weight_sums_, shrink);
      shrink(bias_sums_.pieces[0]);
      shrink(bias_sums_.pieces[1]);
      shrink(output_sums_.at);
      scale_ = needed;
    }
    return scale_.factor();
  }

  const ShallowNetwork& network_;
  const Team& team_;

  GradScale scale_;
  Tile<T, blocks> weight_sums_{};
  RowSums bias_sums_;
  Lines output_sums_{};
};

template <class T, int MostInputs>
struct ShallowPass : PassArguments<ShallowNetwork> {
  static constexpr int max_threads = shallow_warps(MostInputs) * warp_size;
  static constexpr int min_blocks = 1;
  static constexpr bool needs_ampere = true;
  static constexpr bool starts_early = true;

  __device__ __forceinline__ void operator()() const {
    const Team team(network.teams);
    RowFeed<T> feed(team, network.feed, batch, member());
    const float* parameters = state.parameters + (member() * state.member_stride);
    clear_shares(team);
    start_on(batch, feed.cursor(), member(), lane_index() == 0,
             [&](int count) { feed.start(count, block(), results.blocks); });
    stage_slice(team, parameters);
    Units<T, MostInputs> units(network, team);
    wait_for_copies();
    sync_block();

    const bool carried = network.feed.carried.value > 0;
    float loss = 0;
    float error_sum = 0;
    do {
      const RowTile tile = feed.take();
#pragma unroll 1
      for (int group = 0; group < tile.groups(); ++group) {
        const int row = (group * group_rows) + lane_index();
        const Matrix<T> inputs = feed.inputs(tile).from(group * group_rows, 0);
        Tile<T, 2> kept;
        const Floats<8> shares = units.forward(inputs, kept);
        const float sum = carried ? sum_slices(feed, tile, row) : sum_over_team(team, group, shares);
        if (results.goal == Goal::outputs || results.goal == Goal::shares) {
          if (team.warp == 0 && row < tile.rows) write(tile.place + row, sum);
          continue;
        }
        const float weight = feed.weight(tile, row);
        const math::LossTerm<float> term =
            loss_term(network.loss, 0, output_bias() + sum, feed.target(tile, 0, row));
        loss += weight * term.value;
        error_sum += weight * term.derivative;
        if (results.goal == Goal::gradient) units.backward(inputs, kept, weight * term.derivative);
      }
    } while (feed.advance());
    if (results.goal == Goal::outputs || results.goal == Goal::shares) return;

    // Working it out again frees registers in the loop.
    const Team adders(network.teams);
    float totals[4] = {sum_over_lanes(loss), results.gain * sum_over_lanes(error_sum)};
    float* part = results.gradient.part(member(), block());
    if (results.goal == Goal::gradient) {
      units.store_gradient(adders, part, slice(), results.gain, totals);
    } else {
      add_to_first_team(adders, [&](auto visit) { visit(totals); });
    }
    if (threadIdx.x > 0 || slice() > 0) return;
    *results.loss.part(member(), block()) = totals[0];
    if (results.goal == Goal::gradient) store(part + network.output_bias, Floats<4>{totals[1], 0, 0, 0});
  }

 private:
  [[nodiscard]] __device__ static int member() { return static_cast<int>(blockIdx.x); }
  [[nodiscard]] __device__ static int block() { return static_cast<int>(blockIdx.y); }
  [[nodiscard]] __device__ static int slice() { return static_cast<int>(blockIdx.z); }
  [[nodiscard]] __device__ float& output_bias() const { return *in_shared<float>(network.output_bias_at); }

  // Units past the layer's end get zeros.
  __device__ __forceinline__ void stage_slice(const Team& team, const float* parameters) const {
    const int units = team.size() * group_rows;
    const int first = slice() * units;
    const T* weights = static_cast<const T*>(state.working) + (member() * state.member_stride);
    stage_matrix(Units<T, MostInputs>::slice_of_weights(team), weights + (first * network.padded_inputs),
                 units, network.padded_units - first, network.padded_inputs);
    if (const int unit = static_cast<int>(threadIdx.x); unit < units) {
      const bool exists = first + unit < network.padded_units;
      const float* of_unit = parameters + (exists ? first + unit : 0);
      copy_async<4>(in_shared<float>(network.hidden_biases_at) + unit, of_unit + network.hidden_biases,
                    exists);
      copy_async<4>(in_shared<float>(network.output_weights_at) + unit, of_unit + network.output_weights,
                    exists);
    }
    if (threadIdx.x == 0) copy_async<4>(&output_bias(), parameters + network.output_bias);
    commit_copies();
  }

  // Gives each lane the sum for the row of its number. The shares of every four warps lie side by side.
  // Groups take turns with two sets of them, so one barrier is enough.
  __device__ __forceinline__ float sum_over_team(const Team& team, int group,
                                                 const Floats<8>& columns) const {
    const int size = shares_size(team.size());
    float* shares = in_shared<float>(team.byte(network.shares_at)) + ((group & 1) * size);
    const int column = index_down<T>();
    const int row = (column / 2 * 8) + (column % 2) + Lanes<T>::column();
    shares[((team.warp & ~3) * group_rows) + (4 * row) + (team.warp & 3)] = sum_down<T>(columns)[0];
    team.sync();
    float sum = 0;
#pragma unroll
    for (int first = 0; first < max_threads; first += 4 * group_rows) {
      if (first > 0 && first >= size) break;
      const Floats<4> four = load<4>(shares + first + (4 * lane_index()));
      sum += (four[0] + four[1]) + (four[2] + four[3]);
    }
    return sum;
  }

  // The shares of the warps that would round the team up to fours stay zero.
  __device__ __forceinline__ void clear_shares(const Team& team) const {
#pragma unroll 1
    for (int i = team.thread(); i < 2 * shares_size(team.size()); i += team.size() * warp_size) {
      in_shared<float>(team.byte(network.shares_at))[i] = 0;
    }
  }

  __device__ __forceinline__ float sum_slices(const RowFeed<T>& feed, RowTile tile, int row) const {
    float sum = 0;
#pragma unroll 1
    for (int index = 0; index < network.slices; ++index) sum += feed.carried(tile, index, row);
    return sum;
  }

  __device__ __forceinline__ void write(int place, float sum) const {
    if (results.goal == Goal::shares) {
      batch.carried.row<float>(member(), place)[slice()] = sum;
    } else {
      results.outputs[(member() * batch.range.count) + place] = output_bias() + sum;
    }
  }
};

}  // namespace hingefit::cuda::fused
