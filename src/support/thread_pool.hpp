#pragma once

#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "support/threads.hpp"

namespace hingefit {

/// Threads that work through phases of tasks, microseconds apart.
///
/// A phase ends when its tasks are done, not when every thread has arrived: each thread starts on its own
/// tasks, then takes any that nobody has begun. So a thread that the system has set aside holds nobody up
/// unless it is inside a task, and results cannot depend on which threads turned up.
class ThreadPool {
 public:
  /// `thread` says whose scratch memory is free to use.
  using Work = std::function<void(std::int64_t phase, int task, int thread)>;

  /// The caller is one of the `threads`, so 1 starts none.
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  [[nodiscard]] int size() const { return size_; }

  /// Denormal numbers, which are slow, count as zero while `work` runs. If it throws, the rest of the tasks
  /// are skipped, and the first exception is thrown here.
  void run(std::int64_t phases, int tasks, const Work& work);

 private:
  struct Shift;

  void serve(int thread);
  void keep_off_callers_core();
  void announce(std::shared_ptr<Shift> shift);

  int size_;
  int callers_core_ = -1;
  std::mutex mutex_;
  std::shared_ptr<Shift> shift_;  // Null tells the threads to leave.
  std::atomic<std::uint32_t> announcements_ = 0;
  std::vector<std::jthread> threads_;
  pid_t process_ = getpid();  // After a fork, the child has none of the threads.
};

}  // namespace hingefit
