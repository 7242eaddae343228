// Against made-up cgroup folders.
#include "os/quota.hpp"

#include <unistd.h>

#include <cmath>
#include <fstream>

#include <gtest/gtest.h>

#include "os/counters.hpp"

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

TEST_F(Quota, ACpusCountersAreThoseOfItsColumnItsLineAndItsGroup) {
  write(root / "proc/self/cgroup", "0::/");
  write(groups / "cpu.max", "25000 50000");
  write(groups / "cpu.stat", "nr_throttled 29\nthrottled_usec 5");
  write(root / "proc/interrupts",
        "      CPU0  CPU1  CPU12\n 24:  1  20  300  IO-APIC 5-edge ACPI\nLOC:  4000  50000  600000  Local timer\nERR:  "
        "7");
  write(root / "proc/stat", "cpu  9 9 9 9 9 9 9 9 0 0\ncpu12 1 2 3 4 5 6 7 80 0 0\ncpu1 1 2 3 4 5 6 7 8 0 0");
  const double tick_ns = 1e9 / static_cast<double>(sysconf(_SC_CLK_TCK));
  EXPECT_EQ(CpuCounters(12, root).read(), (CpuCounters::Counts{600'300, 80 * tick_ns, 5000}));
  EXPECT_EQ(CpuCounters(1, root).read(), (CpuCounters::Counts{50'020, 8 * tick_ns, 5000}));
  EXPECT_EQ(CpuCounters(0, root).read()[CpuCounters::interrupts], 4001);
  EXPECT_TRUE(std::isnan(CpuCounters(2, root).read()[CpuCounters::interrupts]));
}

}  // namespace
}  // namespace hetbench
