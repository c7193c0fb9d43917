#include <algorithm>

#include "backend/cuda/runtime/context.hpp"
#include "kernels/cuda/launch.cuh"
#include "tests/cuda/probe.hpp"

namespace hingefit::cuda {
namespace {

// A lane's registers, padded to a multiple of 16 bytes.
struct alignas(16) Words {
  uint32_t at[12];
};

struct ProbeKernel {
  static constexpr int max_threads = 2 * warp_size;
  static constexpr int min_blocks = 1;

  Probe probe;
  Words* lanes;

  __device__ void operator()() const {
    Words& shared = dynamic_shared<Words>()[threadIdx.x % warp_size];
    if (threadIdx.x >= warp_size) {
      if (probe == Probe::named_barrier) add_one(shared);
      return;
    }
    const Words in = lanes[threadIdx.x];
    Words out{};
    switch (probe) {
      case Probe::mma_fp16: multiply<__half>(in, out); break;
      case Probe::mma_bf16: multiply<__nv_bfloat16>(in, out); break;
      case Probe::mma_tf32: multiply<float>(in, out); break;
      case Probe::load_4: load<false>(in, shared, out); break;
      case Probe::load_4_transposed: load<true>(in, shared, out); break;
      case Probe::store_4:
        if (can_store_matrices()) store_matrices(&shared, {in.at[0], in.at[1], in.at[2], in.at[3]});
        sync_warp();
        out = shared;
        break;
      case Probe::where_positive:
        out.at[0] = where_positive<__half>(in.at[0], in.at[1]);
        out.at[1] = where_positive<__nv_bfloat16>(in.at[0], in.at[1]);
        break;
      case Probe::shuffle: out.at[0] = shuffle(in.at[0], static_cast<int>(in.at[2] % warp_size)); break;
      case Probe::shuffle_xor_5: out.at[0] = shuffle_xor(in.at[0], 5); break;
      case Probe::warp_max: out.at[0] = warp_max(in.at[0]); break;
      case Probe::packing:
        convert<__half>(in, out.at);
        convert<__nv_bfloat16>(in, out.at + 4);
        break;
      case Probe::approximate: approximate(__uint_as_float(in.at[0]), out); break;
      case Probe::copy_async: copy(lanes[threadIdx.x], shared, out); break;
      case Probe::named_barrier:
        shared = in;
        sync_barrier(1, max_threads);
        sync_barrier(15, max_threads);
        out = shared;
        break;
    }
    lanes[threadIdx.x] = out;
  }

  __device__ static void add_one(Words& shared) {
    sync_barrier(1, max_threads);
    ++shared.at[0];
    sync_barrier(15, max_threads);
  }

  template <class T>
  __device__ static void multiply(const Words& in, Words& out) {
    const uint32_t a[4]{in.at[0], in.at[1], in.at[2], in.at[3]};
    float d[4];
    for (int i = 0; i < 4; ++i) d[i] = __uint_as_float(in.at[6 + i]);
    if constexpr (std::is_same_v<T, float>) {
      mma_tf32(d, a, in.at[4], in.at[5]);
    } else {
      mma<T>(d, a, in.at[4], in.at[5]);
    }
    for (int i = 0; i < 4; ++i) out.at[i] = __float_as_uint(d[i]);
  }

  template <bool Transposed>
  __device__ static void load(const Words& in, Words& shared, Words& out) {
    shared = in;
    sync_warp();
    uint32_t matrices[4];
    if constexpr (Transposed) {
      load_matrices_transposed(matrices, &shared);
    } else {
      load_matrices(matrices, &shared);
    }
    for (int i = 0; i < 4; ++i) out.at[i] = matrices[i];
  }

  template <class T>
  __device__ static void convert(const Words& in, uint32_t* out) {
    out[0] = pack<T>(__uint_as_float(in.at[0]), __uint_as_float(in.at[1]));
    out[1] = pack_relu<T>(__uint_as_float(in.at[0]), __uint_as_float(in.at[1]));
    out[2] = __float_as_uint(unpack<T>(in.at[2]).x);
    out[3] = __float_as_uint(unpack<T>(in.at[2]).y);
  }

  __device__ static void approximate(float x, Words& out) {
    out.at[0] = __float_as_uint(tanh_approx(x));
    out.at[1] = __float_as_uint(exp2_approx(x));
    out.at[2] = __float_as_uint(reciprocal_approx(x));
    out.at[3] = __float_as_uint(sqrt_approx(fabsf(x)));
    out.at[4] = __float_as_uint(log2_approx(1 + (fabsf(x) / 128)));
    out.at[5] = __float_as_uint(sin_approx(x));
    out.at[6] = __float_as_uint(cos_approx(x));
  }

  __device__ static void copy(const Words& global, Words& shared, Words& out) {
    shared.at[7] = 1;
    copy_async<16>(shared.at, global.at);
    commit_copies();
    copy_async<8>(shared.at + 4, global.at + 4);
    copy_async<4>(shared.at + 6, global.at + 6);
    copy_async<4>(shared.at + 7, global.at + 7, false);
    commit_copies();
    wait_for_copies<1>();
    for (int i = 0; i < 4; ++i) out.at[i] = shared.at[i];
    wait_for_copies<0>();
    for (int i = 4; i < 8; ++i) out.at[i] = shared.at[i];
  }
};

}  // namespace

emulator::WarpRegisters run_probe(Probe probe, const emulator::WarpRegisters& in) {
  Words words[warp_size]{};
  for (int lane = 0; lane < warp_size; ++lane) std::copy(in[lane].begin(), in[lane].end(), words[lane].at);
  Context context(0);
  const auto buffer = context.allocate<Words>(warp_size);
  context.upload(buffer.get(), words, warp_size);
  check(launch(ProbeKernel{.probe = probe, .lanes = buffer.get()},
               {.blocks = dim3(1), .threads = ProbeKernel::max_threads, .shared_bytes = sizeof words},
               context.stream()),
        "launching a probe");
  context.download(words, buffer.get(), warp_size);
  context.wait();
  emulator::WarpRegisters out{};
  for (int lane = 0; lane < warp_size; ++lane)
    std::copy_n(words[lane].at, out[lane].size(), out[lane].begin());
  return out;
}

}  // namespace hingefit::cuda
