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

}  // namespace hingefit::cuda
