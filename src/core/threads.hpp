#pragma once

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <thread>

namespace hingefit {

/// The cores that this process may run on, or `limit` if that is positive.
inline int thread_allowance(int limit) {
  if (limit > 0) return limit;
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

/// How many threads are worth starting for one pass over so many values.
inline int threads_for_values(std::int64_t values, int allowance) {
  return static_cast<int>(std::clamp<std::int64_t>(values >> 16, 1, allowance));
}

}  // namespace hingefit
