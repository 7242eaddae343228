// Against made-up cgroup folders.
#include "os/quota.hpp"

#include <unistd.h>

#include <fstream>

#include <gtest/gtest.h>

namespace hetbench {
namespace {

namespace fs = std::filesystem;

class Quota : public testing::Test {
 protected:
  ~Quota() override { fs::remove_all(root); }

  static void write(const fs::path& file, const char* text) {
    fs::create_directories(file.parent_path());
    std::ofstream(file) << text << '\n';
  }
  [[nodiscard]] CpuQuota found() const { return find_cpu_quota(root).value_or(CpuQuota{0, {}}); }

  fs::path root = fs::temp_directory_path() / ("hetbench-quota-" + std::to_string(getpid()));
  fs::path groups = root / "sys/fs/cgroup";
};

TEST_F(Quota, TheTightestOfAGroupAndItsAncestorsCounts) {
  write(root / "proc/self/cgroup", "0::/pod/job");
  write(groups / "pod/job/cpu.max", "max 100000");
  write(groups / "other/cpu.max", "1000 100000");
  EXPECT_FALSE(find_cpu_quota(root));
  write(groups / "cpu.max", "400000 100000");
  write(groups / "pod/cpu.max", "25000 50000");
  write(groups / "pod/cpu.stat", "usage_usec 7\nnr_periods 30\nnr_throttled 29\nthrottled_usec 5");
  EXPECT_EQ(found().cpus, 0.5);
  EXPECT_EQ(found().throttled_periods(), 29);
}

TEST_F(Quota, AVersion1ContainerHasItsGroupAtTheTop) {
  write(root / "proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/12ab\n0::/");
  write(groups / "cpu/cpu.cfs_period_us", "100000");
  write(groups / "cpu/cpu.cfs_quota_us", "-1");
  EXPECT_FALSE(find_cpu_quota(root));
  write(groups / "cpu/cpu.cfs_quota_us", "150000");
  EXPECT_EQ(found().cpus, 1.5);
}

}  // namespace
}  // namespace hetbench
