#include "support/threads.hpp"

#include <sched.h>

#include <cmath>
#include <fstream>
#include <string>
#include <thread>

#include "support/text.hpp"

namespace hingefit {
namespace {

// "max" and -1 stand for no quota.
std::optional<double> quota_in(const std::filesystem::path& group) {
  std::string quota;
  std::string period;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  const double cores = plain_number(quota).value_or(0) / plain_number(period).value_or(0);
  return cores > 0 && std::isfinite(cores) ? std::optional(cores) : std::nullopt;
}

}  // namespace

std::optional<double> cpu_quota(const std::filesystem::path& root) {
  std::optional<double> least;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    // Version 2 names no controllers, and version 1 mounts each set of them under its name.
    if (!controllers.empty() && (',' + controllers + ',').find(",cpu,") == std::string::npos) continue;
    // A container may see its own group at the top, under whatever path.
    for (std::filesystem::path group = std::filesystem::path(path).relative_path();;
         group = group.parent_path()) {
      const auto quota = quota_in(root / "sys/fs/cgroup" / controllers / group);
      if (quota) least = std::min(*quota, least.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return least;
}

int thread_allowance(int limit) {
  if (limit > 0) return limit;
  // Threads spin while they wait, so any beyond the quota would get them all stopped.
  static const double quota = std::max(1.0, cpu_quota("/").value_or(INFINITY));
  cpu_set_t cores;
  const unsigned count = sched_getaffinity(0, sizeof cores, &cores) == 0
                             ? CPU_COUNT(&cores)
                             : std::thread::hardware_concurrency();
  return static_cast<int>(std::clamp<double>(count, 1, quota));
}

}  // namespace hingefit
