// Runs a grid: one block at a time, one fiber per CUDA thread. A warp runs as far as it may, its lanes
// taking turns between warp-wide instructions.
//
// ThreadSanitizer sees each warp as a thread, ordered only by barriers. Blocks alternate between two
// multiprocessors that nothing orders, so it also sees races between blocks. Races between the lanes of one
// warp show as results that depend on the order.

#include "tests/emulator/threads.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <boost/context/detail/fcontext.hpp>
#include <cstring>
#include <memory>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include "tests/emulator/emulator.hpp"
#include "tests/emulator/internal.hpp"
#include "tests/emulator/sanitizers.hpp"

namespace hingefit {
uint3 threadIdx;
uint3 blockIdx;
uint3 blockDim;
uint3 gridDim;
}  // namespace hingefit

namespace hingefit::emulator {
namespace {

namespace context = boost::context::detail;

constexpr int max_warps = 32;
constexpr int barrier_count = 16;
constexpr size_t stack_bytes = size_t{256} * 1024;
constexpr size_t page_bytes = 4096;

struct Fiber {
  context::fcontext_t context = nullptr;
  const void* stack = nullptr;
  size_t stack_size = 0;
};

struct PendingCopy {
  void* target;
  std::array<std::byte, 16> data;
  int bytes;
  int group;
};

struct Lane {
  Fiber fiber;
  std::vector<PendingCopy> copies;
  int committed_groups = 0;
  bool follows = false;
};

// Where the lanes of a warp meet: at an instruction, a barrier or the kernel's end.
struct Meeting {
  enum class Kind : uint8_t { instruction, barrier, exit };
  Kind kind = Kind::exit;
  Instruction instruction = nullptr;
  int barrier = 0;
  int threads = 0;
  Site site;
};

struct Warp {
  Actor actor = Actor::create();
  std::array<Lane, lanes> lane;
  std::array<int, lanes> order{};
  WarpRegisters in{};
  WarpRegisters out{};
  Meeting meeting;
  int index = 0;
  int turn = 0;
  bool waiting = false;
  bool done = false;
  void* opened_by = nullptr;
};

struct Barrier {
  int arrived = 0;
  Meeting first;
  // Successive phases use different tokens, or a late warp would acquire from one that is a phase ahead.
  std::array<char, 2> tokens{};
  int phase = 0;
};

struct Multiprocessor {
  Actor actor = Actor::create();
  std::array<std::unique_ptr<Warp>, max_warps> warps;
  std::array<Barrier, barrier_count> barriers;
  char block_start = 0;
  char block_end = 0;
};

struct Running {
  const KernelEntry* kernel = nullptr;
  const void* arguments = nullptr;
  std::span<std::byte> shared;
  Warp* warp = nullptr;
  Fiber scheduler;
} running;

std::string describe(const Meeting& meeting) {
  if (meeting.kind == Meeting::Kind::exit) return "the end of the kernel";
  return fmt::format("{}:{}", meeting.site.file_name(), meeting.site.line());
}

void arrange(std::span<int> order) {
  static std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  std::iota(order.begin(), order.end(), 0);
  if (settings().order == Order::reversed) std::ranges::reverse(order);
  if (settings().order == Order::shuffled) std::shuffle(order.begin(), order.end(), random);
}

void arrive_on_fiber(context::transfer_t transfer, void* fake_stack) {
  auto* origin = static_cast<Fiber*>(transfer.data);
  origin->context = transfer.fctx;
  if_present(__sanitizer_finish_switch_fiber, fake_stack, &origin->stack, &origin->stack_size);
}

void switch_fiber(Fiber& from, const Fiber& to) {
  void* fake_stack = nullptr;
  if_present(__sanitizer_start_switch_fiber, &fake_stack, to.stack, to.stack_size);
  const context::transfer_t transfer = context::jump_fcontext(to.context, &from);
  arrive_on_fiber(transfer, fake_stack);
}

Lane& current_lane() { return running.warp->lane[threadIdx.x % lanes]; }

void give_turn(Fiber& from, Warp& warp) {
  const int lane = warp.order[warp.turn];
  threadIdx.x = (warp.index * lanes) + lane;
  switch_fiber(from, warp.lane[lane].fiber);
}

bool same_place(const Meeting& a, const Meeting& b) {
  return a.kind == b.kind && a.instruction == b.instruction && a.barrier == b.barrier &&
         a.threads == b.threads && a.site.line() == b.site.line();
}

void meet(const Meeting& meeting) {
  Warp& warp = *running.warp;
  Fiber& self = current_lane().fiber;
  if (warp.turn == 0) {
    warp.meeting = meeting;
  } else if (!same_place(warp.meeting, meeting)) {
    fail_in_kernel(fmt::format("a warp diverged: one lane is at {} and another at {}", describe(warp.meeting),
                               describe(meeting)));
  }
  warp.turn = (warp.turn + 1) % lanes;
  if (warp.turn == 0) {
    if (meeting.kind != Meeting::Kind::instruction) {
      switch_fiber(self, running.scheduler);
      return;
    }
    if (meeting.instruction != nullptr) meeting.instruction(warp.in, warp.out);
  }
  give_turn(self, warp);
}

// Fibers are reused: each runs one thread of every block that its warp is given.
[[noreturn]] void lane_main(context::transfer_t transfer) {
  arrive_on_fiber(transfer, nullptr);
  for (;;) {
    current_lane().follows = !running.kernel->starts_early;
    running.kernel->run(running.arguments);
    if (!current_lane().follows) fail_in_kernel("the thread never followed the previous kernel");
    end_matmuls();
    current_lane().copies.clear();
    meet({});
  }
}

std::unique_ptr<Warp> make_warp(int index) {
  auto warp = std::make_unique<Warp>();
  warp->index = index;
  for (int lane = 0; lane < lanes; ++lane) {
    void* stack = mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(stack != MAP_FAILED && mprotect(stack, page_bytes, PROT_NONE) == 0, "no memory for a stack");
    // Staggered, so that the tops of the stacks do not compete for the same cache sets.
    const size_t size = stack_bytes - (size_t{384} * lane);
    warp->lane[lane].fiber = {
        .context = context::make_fcontext(static_cast<char*>(stack) + size, size, lane_main),
        .stack = stack,
        .stack_size = stack_bytes};
  }
  return warp;
}

void reach_barrier(Multiprocessor& processor, Warp& warp, int warps) {
  const Meeting& meeting = warp.meeting;
  Barrier& barrier = processor.barriers[meeting.barrier];
  if (barrier.arrived == 0) barrier.first = meeting;
  if (barrier.first.threads != meeting.threads ||
      (meeting.barrier == 0 && !same_place(barrier.first, meeting))) {
    fail_in_kernel(fmt::format("warps disagree at a barrier: one is at {} and another at {}",
                               describe(barrier.first), describe(meeting)));
  }
  void* token = &barrier.tokens[barrier.phase];
  Actor::release(token);
  warp.waiting = true;
  barrier.arrived += lanes;
  if (barrier.arrived < meeting.threads) return;
  barrier.arrived = 0;
  barrier.phase ^= 1;
  for (const auto& other : std::span(processor.warps).first(warps)) {
    if (other->waiting && other->meeting.barrier == meeting.barrier) {
      other->waiting = false;
      other->opened_by = token;
    }
  }
}

void run_warp(Multiprocessor& processor, Warp& warp, int warps) {
  running.warp = &warp;
  warp.actor.become();
  while (!warp.done && !warp.waiting) {
    Actor::acquire(warp.opened_by);
    warp.opened_by = &processor.block_start;
    arrange(warp.order);
    give_turn(running.scheduler, warp);
    warp.done = warp.meeting.kind == Meeting::Kind::exit;
    if (!warp.done) reach_barrier(processor, warp, warps);
  }
  if (warp.done) Actor::release(&processor.block_end);
  processor.actor.become();
}

void run_block(Multiprocessor& processor, int warps, size_t shared_bytes) {
  constexpr std::align_val_t alignment{128};
  running.shared = {static_cast<std::byte*>(operator new(shared_bytes, alignment)), shared_bytes};
  std::ranges::fill(running.shared, std::byte{0xff});
  forget_unpublished();
  Actor::release(&processor.block_start);
  for (const auto& warp : std::span(processor.warps).first(warps)) {
    warp->done = false;
    warp->opened_by = &processor.block_start;
  }
  std::array<int, max_warps> storage{};
  const std::span order = std::span(storage).first(warps);
  for (bool progress = true; progress;) {
    progress = false;
    arrange(order);
    for (const int index : order) {
      Warp& warp = *processor.warps[index];
      if (warp.done || warp.waiting) continue;
      run_warp(processor, warp, warps);
      progress = true;
    }
  }
  for (const Barrier& barrier : processor.barriers) {
    if (barrier.arrived != 0) {
      fail_in_kernel(fmt::format("only {} of {} threads reach the barrier at {}", barrier.arrived,
                                 barrier.first.threads, describe(barrier.first)));
    }
  }
  Actor::acquire(&processor.block_end);
  operator delete(running.shared.data(), alignment);
}

void require_sm80(Site site) {
  if (settings().compute_capability < 80) {
    fail_in_kernel(fmt::format("{}:{} needs compute capability 8.0", site.file_name(), site.line()));
  }
}

}  // namespace

void run_grid(const KernelEntry& kernel, const void* arguments, dim3 blocks, int threads,
              size_t shared_bytes) {
  // Never destroyed: their fibers do not end.
  static auto& processors = *new std::array<Multiprocessor, 2>;
  static char grid_start = 0;
  static char grid_end = 0;
  const int warps = threads / lanes;
  for (Multiprocessor& processor : processors) {
    for (int index = 0; index < warps; ++index) {
      if (!processor.warps[index]) processor.warps[index] = make_warp(index);
    }
  }
  running.kernel = &kernel;
  running.arguments = arguments;
  gridDim = blocks;
  blockDim = dim3(threads);
  std::vector<int> order(size_t{blocks.x} * blocks.y * blocks.z);
  arrange(order);

  const Actor host = Actor::current();
  Actor::release(&grid_start);
  for (size_t turn = 0; turn < order.size(); ++turn) {
    const unsigned block = order[turn];
    blockIdx = {block % blocks.x, block / blocks.x % blocks.y, block / blocks.x / blocks.y};
    Multiprocessor& processor = processors[turn % processors.size()];
    processor.actor.become();
    Actor::acquire(&grid_start);
    run_block(processor, warps, shared_bytes);
    Actor::release(&grid_end);
  }
  host.become();
  Actor::acquire(&grid_end);
  ++activity().kernels;
}

void fail_in_kernel(std::string_view message) {
  fail(fmt::format("{}\n  in block ({}, {}, {}), thread {} of {}", message, blockIdx.x, blockIdx.y,
                   blockIdx.z, threadIdx.x, running.kernel->name));
}

void follow_previous_kernel() { current_lane().follows = true; }

void* shared_memory() { return running.shared.data(); }

void require_shared(const void* pointer, size_t bytes, Site site) {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(shared_memory());
  if (offset > running.shared.size() || offset + bytes > running.shared.size() || offset % bytes != 0) {
    fail_in_kernel(fmt::format("{}:{} needs {} aligned bytes of shared memory, but has offset {} of {}",
                               site.file_name(), site.line(), bytes, static_cast<intptr_t>(offset),
                               running.shared.size()));
  }
}

Registers& operands() { return running.warp->in[threadIdx.x % lanes]; }

const Registers& execute(Instruction instruction, Site site) {
  const bool from_sm80 = instruction == mma_fp16 || instruction == mma_bf16 || instruction == mma_tf32 ||
                         instruction == warp_max;
  if (from_sm80 && running.warp->turn == 0) require_sm80(site);
  meet({.kind = Meeting::Kind::instruction, .instruction = instruction, .site = site});
  return running.warp->out[threadIdx.x % lanes];
}

void sync_warp(Site site) { execute(nullptr, site); }

void barrier(int id, int threads, Site site) {
  if (id < 0 || id >= barrier_count || threads <= 0 || threads % lanes != 0) {
    fail_in_kernel(fmt::format("there is no barrier {} of {} threads", id, threads));
  }
  meet({.kind = Meeting::Kind::barrier, .barrier = id, .threads = threads, .site = site});
}

// The target holds NaN until the wait. The sizes are not constants, so the sanitizers intercept these copies.
void copy_async(void* shared, const void* global, int bytes, bool valid, Site site) {
  require_sm80(site);
  require_shared(shared, bytes, site);
  if (reinterpret_cast<uintptr_t>(global) % bytes != 0 || (valid && !is_device_range(global, bytes))) {
    fail_in_kernel(
        fmt::format("{}:{} needs {} aligned bytes of device memory", site.file_name(), site.line(), bytes));
  }
  Lane& lane = current_lane();
  PendingCopy copy{.target = shared, .data = {}, .bytes = bytes, .group = lane.committed_groups};
  if (valid) std::memcpy(copy.data.data(), global, bytes);
  std::memset(shared, 0xff, bytes);
  lane.copies.push_back(copy);
}

void commit_copies() { ++current_lane().committed_groups; }

void wait_for_copies(int pending_groups) {
  Lane& lane = current_lane();
  auto copy = lane.copies.begin();
  for (; copy != lane.copies.end() && copy->group < lane.committed_groups - pending_groups; ++copy) {
    std::memcpy(copy->target, copy->data.data(), copy->bytes);
    note_unpublished(copy->target);
  }
  lane.copies.erase(lane.copies.begin(), copy);
}

}  // namespace hingefit::emulator
