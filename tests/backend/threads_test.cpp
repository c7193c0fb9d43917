#include "support/threads.hpp"

#include "support/files.hpp"

namespace hingefit::test {
namespace {

std::optional<double> quota_with(const std::vector<std::pair<std::filesystem::path, std::string>>& files) {
  const Scratch root;
  for (const auto& [path, text] : files) {
    std::filesystem::create_directories(root / path.parent_path());
    root.write(path, text);
  }
  return cpu_quota(root.path());
}

TEST(CpuQuota, IsTheLeastOfTheGroupAndItsParents) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "150000 100000\n"}}), 1.5);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/pod/app\n"},
                        {"sys/fs/cgroup/pod/cpu.max", "200000 100000\n"},
                        {"sys/fs/cgroup/pod/app/cpu.max", "400000 100000\n"}}),
            2);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/1\n"},
                        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "300000\n"},
                        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"}}),
            3);
}

TEST(CpuQuota, IsNoneWhereNoneIsSet) {
  EXPECT_FALSE(quota_with({}));
  EXPECT_FALSE(quota_with({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "max 100000\n"}}));
}

}  // namespace
}  // namespace hingefit::test
