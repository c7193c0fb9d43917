// Hopper's warpgroup matmuls, a warp's 16 rows at a time.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "tests/emulator/emulator.hpp"
#include "tests/emulator/internal.hpp"
#include "tests/emulator/threads.hpp"

namespace hingefit::emulator {
namespace {

constexpr int chunk_bytes = 16;
constexpr int most_columns = 72;
constexpr int most_threads = 1024;

using Chunk = std::array<uint16_t, 8>;

struct Read {
  const void* at;
  Chunk chunk;
};

struct Pending {
  std::array<float*, lanes> sums;
  int pieces;
  bool adds;
  int group;
  std::array<std::array<float, most_columns>, 16> result;
  std::vector<Read> reads;
};

struct WarpMatmuls {
  std::vector<Pending> pending;
  int committed_groups = 0;
};

std::array<WarpMatmuls, most_threads / lanes> of_warps;
std::array<WarpgroupMatmul, lanes> asked;
int groups_left_pending = 0;

// A chunk is unpublished while its writer's count of fences is still the one at the write.
struct Write {
  unsigned thread = 0;
  uint64_t fences = 0;
  uint64_t block = 0;
};
std::array<Write, 256 * 1024 / chunk_bytes> writes;
std::array<uint64_t, most_threads> fences;
uint64_t block = 1;

Write& write_at(const void* chunk) {
  return writes.at((static_cast<const char*>(chunk) - static_cast<char*>(shared_memory())) / chunk_bytes);
}

WarpMatmuls& of_warp() { return of_warps[threadIdx.x / lanes]; }

// The size is no constant, so the sanitizers intercept the copy.
Chunk read_chunk(const void* at) {
  static volatile const size_t size = chunk_bytes;
  Chunk chunk;
  std::memcpy(chunk.data(), at, size);
  return chunk;
}

// Calls use(outer, inner, value) for `count` lines of an operand from `first` on.
void read_operand(const Descriptor& operand, int first, int count, Pending& matmul, auto use) {
  const int outer_step = operand.transposed ? 8 : 1;
  for (int outer = 0; outer < count; outer += outer_step) {
    for (int inner = 0; inner < 16; inner += 8 / outer_step) {
      const char* at = static_cast<char*>(shared_memory()) + operand.offset(first + outer, inner);
      require_shared(at, chunk_bytes, Site::current());
      if (const Write& write = write_at(at); write.block == block && write.fences == fences[write.thread]) {
        fail_in_kernel(fmt::format("a matmul reads what thread {} has not published", write.thread));
      }
      const Chunk chunk = matmul.reads.emplace_back(Read{at, read_chunk(at)}).chunk;
      for (int i = 0; i < 8; ++i) {
        use(outer + (operand.transposed ? i : 0), inner + (operand.transposed ? 0 : i),
            widen(asked[0].format, chunk[i]));
      }
    }
  }
}

void start(const WarpRegisters& in, WarpRegisters& /*out*/) {
  const WarpgroupMatmul& matmul = asked[0];
  Pending& made = of_warp().pending.emplace_back(
      Pending{.sums = {}, .pieces = matmul.pieces, .adds = matmul.adds, .group = of_warp().committed_groups});
  for (int lane = 0; lane < lanes; ++lane) made.sums[lane] = asked[lane].sums;

  float a[16][16];
  if (matmul.a_registers != nullptr) {
    spread_a(matmul.format, in, a);
  } else {
    read_operand(matmul.a, static_cast<int>(threadIdx.x / lanes % 4 * 16), 16, made,
                 [&](int row, int k, float value) { a[row][k] = value; });
  }
  float b[16][most_columns]{};
  read_operand(matmul.b, 0, 8 * matmul.pieces, made,
               [&](int column, int k, float value) { b[k][column] = value; });
  for (int row = 0; row < 16; ++row) {
    for (int k = 0; k < 16; ++k) {
      for (int column = 0; column < most_columns; ++column)
        made.result[row][column] += a[row][k] * b[k][column];
    }
  }
}

void commit(const WarpRegisters& /*in*/, WarpRegisters& /*out*/) { ++of_warp().committed_groups; }

void finish(const WarpRegisters& /*in*/, WarpRegisters& /*out*/) {
  WarpMatmuls& warp = of_warp();
  auto matmul = warp.pending.begin();
  for (; matmul != warp.pending.end() && matmul->group < warp.committed_groups - groups_left_pending;
       ++matmul) {
    if (std::ranges::any_of(matmul->reads,
                            [](const Read& read) { return read_chunk(read.at) != read.chunk; })) {
      fail_in_kernel("an operand changed before its matmul was waited for");
    }
    for (int lane = 0; lane < lanes; ++lane) {
      for (int i = 0; i < 4 * matmul->pieces; ++i) {
        float& sum = matmul->sums[lane][i];
        sum = (matmul->adds ? sum : 0) +
              matmul->result[(lane / 4) + (i / 2 % 2 * 8)][(i / 4 * 8) + (lane % 4 * 2) + (i % 2)];
      }
    }
  }
  warp.pending.erase(warp.pending.begin(), matmul);
}

}  // namespace

void forget_unpublished() { ++block; }
void note_unpublished(const void* chunk) { write_at(chunk) = {threadIdx.x, fences[threadIdx.x], block}; }
void publish_to_matmuls() { ++fences[threadIdx.x]; }

void start_matmul(const WarpgroupMatmul& matmul, Site site) {
  if (settings().compute_capability != 90 || blockDim.x % (4 * lanes) != 0) {
    fail_in_kernel("a warpgroup matmul needs compute capability 9.0, and a block of whole warpgroups");
  }
  asked[threadIdx.x % lanes] = matmul;
  if (matmul.a_registers != nullptr) std::copy_n(matmul.a_registers, 4, operands().begin());
  execute(start, site);
}

void commit_matmuls(Site site) { execute(commit, site); }

void wait_for_matmuls(int pending_groups, Site site) {
  groups_left_pending = pending_groups;
  execute(finish, site);
}

void end_matmuls() {
  if (!of_warp().pending.empty()) fail_in_kernel("the kernel ended with matmuls unfinished");
}

}  // namespace hingefit::emulator
