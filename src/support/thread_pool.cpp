#include "support/thread_pool.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <utility>

#include "support/processor.hpp"

namespace hingefit {
namespace {

using namespace std::chrono_literals;

// Waits ever more politely: it spins, then offers its core to others, then says that it is time to sleep.
class Patience {
 public:
  [[nodiscard]] bool has_waited(std::chrono::microseconds time) const { return waited_ > time; }

  bool wait() {
    constexpr int spins_per_look_at_the_clock = 16;
    if (has_waited(50us)) std::this_thread::yield();
    relax_processor();
    if (++spins_ % spins_per_look_at_the_clock == 0) {
      const auto now = std::chrono::steady_clock::now();
      if (spins_ == spins_per_look_at_the_clock) start_ = now;
      waited_ = now - start_;
    }
    return !has_waited(2ms);
  }

 private:
  std::int64_t spins_ = 0;
  std::chrono::steady_clock::time_point start_;
  std::chrono::steady_clock::duration waited_{};
};

}  // namespace

struct ThreadPool::Shift {
  // Counts of phases. Others watch `done`, but touch `begun` only to take the task, so it is apart, on a
  // cache line that stays with its owner. Processors fetch lines in pairs.
  struct Ticket {
    alignas(128) std::atomic<std::int64_t> begun = 0;
    alignas(128) std::atomic<std::int64_t> done = 0;
  };

  std::int64_t phases;
  std::vector<Ticket> tickets;
  const Work* work;  // Dangles once the last task is done, when no ticket can be taken any more.
  std::atomic<bool> failed = false;
  std::exception_ptr failure{};

  void attempt(std::int64_t phase, int task, int thread) {
    Ticket& ticket = tickets[task];
    if (ticket.begun.load(std::memory_order_relaxed) != phase) return;
    if (std::int64_t free = phase;
        !ticket.begun.compare_exchange_strong(free, phase + 1, std::memory_order_relaxed))
      return;
    try {
      if (!failed.load(std::memory_order_relaxed)) (*work)(phase, task, thread);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
    ticket.done.store(phase + 1, std::memory_order_release);
  }

  void join(int thread, int threads) {
    const FlushDenormals flush;
    const auto tasks = static_cast<int>(tickets.size());
    const auto first_of = [&](std::int64_t index) { return static_cast<int>(index * tasks / threads); };
    const int first = first_of(thread);
    const int end = first_of(thread + 1);
    for (std::int64_t phase = 0; phase < phases; ++phase) {
      for (int task = first; task < end; ++task) attempt(phase, task, thread);
      Patience patience;
      bool has_helped = false;
      for (const Ticket& ticket : tickets) {
        while (ticket.done.load(std::memory_order_acquire) <= phase) {
          if (!has_helped && patience.has_waited(1us)) {
            // Backwards, so as to meet their owners last.
            for (int i = tasks; i > 0; --i) attempt(phase, (first + i - 1) % tasks, thread);
            has_helped = true;
          } else if (!patience.wait()) {
            std::this_thread::sleep_for(100us);
          }
        }
      }
    }
  }
};

ThreadPool::ThreadPool(int threads) : size_(threads) {
  try {
    for (int thread = 1; thread < threads; ++thread) threads_.emplace_back([this, thread] { serve(thread); });
  } catch (...) {
    announce(nullptr);
    throw;
  }
}

ThreadPool::~ThreadPool() {
  if (threads_.empty()) return;
  if (getpid() == process_) {
    announce(nullptr);
    return;
  }
  // The handles now stand for nothing, or for the child's own threads, so they must never be used.
  for (std::jthread& thread : threads_) std::construct_at(&thread);
}

void ThreadPool::announce(std::shared_ptr<Shift> shift) {
  {
    const std::scoped_lock lock(mutex_);
    shift_ = std::move(shift);
  }
  ++announcements_;
  announcements_.notify_all();
}

void ThreadPool::serve(int thread) {
  for (std::uint32_t seen = 0;;) {
    for (Patience patience; announcements_ == seen;) {
      if (!patience.wait()) announcements_.wait(seen);
    }
    seen = announcements_;
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Shift> shift = shift_;
    lock.unlock();
    if (!shift) return;
    shift->join(thread, size_);
  }
}

// A scheduler may leave a new or woken thread on its parent's core for many milliseconds.
void ThreadPool::keep_off_callers_core() {
  const int core = sched_getcpu();
  cpu_set_t cores;
  if (std::exchange(callers_core_, core) == core || sched_getaffinity(0, sizeof cores, &cores) != 0) return;
  if (CPU_COUNT(&cores) < size_) return;
  CPU_CLR(core, &cores);
  for (std::jthread& thread : threads_) pthread_setaffinity_np(thread.native_handle(), sizeof cores, &cores);
}

void ThreadPool::run(std::int64_t phases, int tasks, const Work& work) {
  if (size_ == 1 || tasks == 1 || getpid() != process_) {
    const FlushDenormals flush;
    for (std::int64_t phase = 0; phase < phases; ++phase) {
      for (int task = 0; task < tasks; ++task) work(phase, task, 0);
    }
    return;
  }
  const auto shift = std::make_shared<Shift>();
  shift->phases = phases;
  shift->tickets = std::vector<Shift::Ticket>(tasks);
  shift->work = &work;
  keep_off_callers_core();
  announce(shift);
  shift->join(0, size_);
  if (shift->failure) std::rethrow_exception(std::exchange(shift->failure, nullptr));
}

}  // namespace hingefit
