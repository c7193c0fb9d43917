#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/reduce.h>

#include <new>
#include <stdexcept>
#include <string>

#include "backend/cuda/runtime/algorithms.hpp"
#include "hingefit/errors.hpp"
#include "kernels/cuda/hardware.cuh"

namespace hingefit::cuda {
namespace {

__device__ uint32_t pack_pair(float low, float high, Precision precision) {
  return precision == Precision::fp16 ? pack<__half>(low, high) : pack<__nv_bfloat16>(low, high);
}

struct NarrowPair {
  const float2* source;
  uint32_t* target;
  Precision precision;

  __device__ void operator()(int64_t index) const {
    const float2 pair = source[index];
    target[index] = pack_pair(pair.x, pair.y, precision);
  }
};

struct LargerMagnitude {
  __host__ __device__ float operator()(float a, float b) const { return fmaxf(fabsf(a), fabsf(b)); }
};

struct AddToTotal {
  Partials partials;
  double* totals;

  __device__ void operator()(int64_t member) const {
    double total = totals[member];
    for (int part = 0; part < partials.count; ++part) total += *partials.part(member, part);
    totals[member] = total;
  }
};

struct MakeRow {
  RowMaker maker;
  int64_t steps;
  int64_t first_row;
  void* inputs;
  float* targets;
  int input_stride;
  Precision precision;

  struct Row {
    const MakeRow* make;
    math::Random draws;
    int64_t first_value;

    __device__ float uniform(int index) const { return static_cast<float>(draws.uniform(index)); }
    __device__ float input(int index) const {
      const float raw = make->maker.task.input(draws, index);
      const float value =
          math::standardized(raw, make->maker.offsets[index], make->maker.inverse_scales[index]);
      if (make->precision == Precision::fp16 || make->precision == Precision::bf16) {
        static_cast<uint16_t*>(make->inputs)[first_value + index] =
            static_cast<uint16_t>(pack_pair(value, 0, make->precision));
      } else {
        static_cast<float*>(make->inputs)[first_value + index] = value;
      }
      return raw;
    }
  };

  __device__ void operator()(int64_t index) const {
    const int64_t member = index / (steps * maker.step_rows);
    const int64_t place = index % (steps * maker.step_rows);
    const WindowBatch batch = maker.batches[place / maker.step_rows];
    if (place % maker.step_rows >= batch.positions.count) return;
    const int64_t position = batch.positions.first + (place % maker.step_rows);
    const int64_t number =
        batch.is_held_out ? maker.members[member].held_out.first + position
                          : math::EpochOrder(maker.batching, maker.members[member], batch.epoch)(position);
    const int64_t slot = (member * maker.member_rows) + first_row + place;
    const Row row{.make = this, .draws = maker.task.draws(number), .first_value = slot * input_stride};
    targets[slot] =
        math::standardized(maker.task.target<float>(row), maker.target_offset, maker.target_inverse_scale);
  }
};

template <class Call>
auto checked(const Context& context, const std::string& doing, Call call) {
  cudaStream_t stream = context.stream();
  try {
    return call(stream);
  } catch (const std::bad_alloc&) {
    throw DeviceMemoryError("the GPU ran out of memory while " + doing);
  } catch (const std::runtime_error& error) {
    throw DeviceError("CUDA failed while " + doing + ": " + error.what());
  }
}

}  // namespace

void narrow(const Context& context, const float* source, int64_t count, Precision precision, void* target) {
  const NarrowPair narrow_pair{.source = reinterpret_cast<const float2*>(source),
                               .target = static_cast<uint32_t*>(target),
                               .precision = precision};
  checked(context, "rounding to 16 bits", [&](cudaStream_t stream) {
    thrust::for_each_n(HINGEFIT_THRUST_ON(stream), thrust::counting_iterator<int64_t>(0), count / 2,
                       narrow_pair);
  });
}

float largest_magnitude(const Context& context, const float* values, int64_t count) {
  return checked(context, "measuring the data", [&](cudaStream_t stream) {
    return thrust::reduce(HINGEFIT_THRUST_ON(stream), values, values + count, 0.0F, LargerMagnitude{});
  });
}

void add_to_totals(const Context& context, const Partials& partials, int members, double* totals) {
  checked(context, "adding losses", [&](cudaStream_t stream) {
    thrust::for_each_n(HINGEFIT_THRUST_ON(stream), thrust::counting_iterator<int64_t>(0), members,
                       AddToTotal{.partials = partials, .totals = totals});
  });
}

void make_window(const Context& context, const RowMaker& maker, int64_t members, int64_t steps,
                 const DeviceRows& rows, int64_t first_row) {
  const MakeRow make_row{.maker = maker,
                         .steps = steps,
                         .first_row = first_row,
                         .inputs = rows.inputs(),
                         .targets = rows.targets(),
                         .input_stride = rows.input_stride(),
                         .precision = rows.precision()};
  checked(context, "making rows", [&](cudaStream_t stream) {
    thrust::for_each_n(HINGEFIT_THRUST_ON(stream), thrust::counting_iterator<int64_t>(0),
                       members * steps * maker.step_rows, make_row);
  });
}

}  // namespace hingefit::cuda
