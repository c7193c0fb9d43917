#include "engine/cpu/crew.hpp"

#include <sched.h>

#include <algorithm>
#include <chrono>

#include "engine/cpu/processor.hpp"

namespace hingefit::cpu {
namespace {

using namespace std::chrono_literals;

// Spins for as long as a wait usually lasts on an idle machine.
class Spin {
 public:
  /// False once the wait has gone on for longer than that.
  bool once() {
    relax_processor();
    if (++count_ % 64 != 0) return !expired_;
    const auto now = std::chrono::steady_clock::now();
    if (count_ == 64) deadline_ = now + 100us;
    expired_ = now > deadline_;
    return !expired_;
  }

 private:
  std::int64_t count_ = 0;
  bool expired_ = false;
  std::chrono::steady_clock::time_point deadline_;
};

}  // namespace

struct Crew::Shift {
  // 2p while free in phase p, and 2p + 1 while being done. Processors fetch cache lines in pairs.
  struct alignas(128) Ticket {
    std::atomic<std::int64_t> state = 0;
  };

  std::int64_t phases;
  std::vector<Ticket> tickets;
  const Work* work;  // Dangles once the last task is done, when no ticket can be taken any more.

  void attempt(std::int64_t phase, int task, int thread) {
    std::atomic<std::int64_t>& state = tickets[task].state;
    std::int64_t free = 2 * phase;
    if (state.load(std::memory_order_relaxed) != free) return;
    if (!state.compare_exchange_strong(free, free + 1, std::memory_order_relaxed)) return;
    (*work)(phase, task, thread);
    state.store(free + 2, std::memory_order_release);
  }

  void join(int thread, int threads) {
    const FlushDenormals flush;
    const int tasks = static_cast<int>(tickets.size());
    const int own = static_cast<int>(std::int64_t{thread} * tasks / threads);
    for (std::int64_t phase = 0; phase < phases; ++phase) {
      for (int task = own; task < tasks; ++task) attempt(phase, task, thread);
      for (int task = own; task-- > 0;) attempt(phase, task, thread);
      Spin spin;
      for (const Ticket& ticket : tickets) {
        while (ticket.state.load(std::memory_order_acquire) < (2 * phase) + 2) {
          if (!spin.once()) std::this_thread::sleep_for(50us);
        }
      }
    }
  }
};

Crew::Crew(int threads) : size_(threads) {
  try {
    for (int thread = 1; thread < threads; ++thread) threads_.emplace_back([this, thread] { serve(thread); });
  } catch (...) {
    announce(nullptr);
    throw;
  }
}

Crew::~Crew() { announce(nullptr); }

void Crew::announce(std::shared_ptr<Shift> shift) {
  {
    const std::scoped_lock lock(mutex_);
    shift_ = std::move(shift);
  }
  ++announcements_;
  announcements_.notify_all();
}

void Crew::serve(int thread) {
  for (std::uint32_t seen = 0;;) {
    for (Spin spin; announcements_ == seen;) {
      if (!spin.once()) announcements_.wait(seen);
    }
    seen = announcements_;
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Shift> shift = shift_;
    lock.unlock();
    if (!shift) return;
    shift->join(thread, size_);
  }
}

void Crew::run(std::int64_t phases, int tasks, const Work& work) {
  if (size_ == 1 || tasks == 1) {
    const FlushDenormals flush;
    for (std::int64_t phase = 0; phase < phases; ++phase) {
      for (int task = 0; task < tasks; ++task) work(phase, task, 0);
    }
    return;
  }
  const auto shift = std::make_shared<Shift>(
      Shift{.phases = phases, .tickets = std::vector<Shift::Ticket>(tasks), .work = &work});
  announce(shift);
  shift->join(0, size_);
}

int thread_allowance(int limit) {
  if (limit > 0) return limit;
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

}  // namespace hingefit::cpu
