#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>

namespace hingefit {

/// The cores that this process may run on and has the CPU time for, or `limit` if that is positive.
int thread_allowance(int limit);

/// The least CPU quota of this process's control groups and their parents, in cores, on a system mounted at
/// `root`.
std::optional<double> cpu_quota(const std::filesystem::path& root);

/// How many threads are worth starting for one pass over so many values.
inline int threads_for_values(std::int64_t values, int allowance) {
  return static_cast<int>(std::clamp<std::int64_t>(values >> 16, 1, allowance));
}

}  // namespace hingefit
