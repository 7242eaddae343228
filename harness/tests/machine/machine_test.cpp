#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <set>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "machine/pair_sample.hpp"
#include "machine/processors.hpp"
#include "machine/real_time.hpp"
#include "machine/topology.hpp"
#include "machine/tuning.hpp"

namespace hetbench {
namespace {

namespace fs = std::filesystem;
using Texts = std::vector<std::string>;

Texts pairs_of(const char* synthetic_machine) {
  setenv("HWLOC_SYNTHETIC", synthetic_machine, 1);
  Texts texts;
  for (const CpuPair& pair : discover_topology().pairs) {
    texts.push_back(fmt::format("{},{} {}", pair.first, pair.second, pair.distance));
  }
  unsetenv("HWLOC_SYNTHETIC");
  return texts;
}

TEST(Topology, ThereIsAPairForEachDistance) {
  EXPECT_EQ(
      pairs_of("package:2 [numa] l3:2 l2:2 l1:1 core:1 pu:2"),
      (Texts{"0,1 same core", "0,2 shared L3 cache", "0,4 same NUMA node, no shared cache", "0,8 other NUMA node"}));
  EXPECT_EQ(pairs_of("l3:1 l2:2 core:2 pu:1"), (Texts{"0,1 shared L2 cache", "0,2 shared L3 cache"}));
  EXPECT_EQ(pairs_of("core:1 pu:1"), Texts{});
}

TEST(Topology, CachesThatAreNotListedAreNotSaidToBeApart) {
  EXPECT_EQ(pairs_of("group:2 core:2 pu:1"),
            (Texts{"0,1 same cluster, caches unknown", "0,2 same NUMA node, caches unknown"}));
}

std::vector<CpuPair> all_pairs_of(const char* synthetic_machine) {
  setenv("HWLOC_SYNTHETIC", synthetic_machine, 1);
  std::vector<CpuPair> pairs = all_cpu_pairs();
  unsetenv("HWLOC_SYNTHETIC");
  return pairs;
}

struct Coverage {
  explicit Coverage(const std::vector<CpuPair>& list) {
    for (const auto& [distance, first, second] : list) {
      EXPECT_LT(first, second);
      pairs.emplace(first, second);
      cpus.insert({first, second});
      ++distances[distance];
    }
  }
  std::set<std::pair<int, int>> pairs;
  std::set<int> cpus;
  std::map<std::string, std::size_t> distances;
};

TEST(Topology, TheSampleOfPairsHasEveryCpuAndDistance) {
  for (const auto& [machine, cpus] : std::initializer_list<std::pair<const char*, std::size_t>>{
           {"l3:1 core:2 pu:1", 2},
           {"l2:1 core:3 pu:1", 3},
           {"l3:1 l2:3 core:4 pu:1", 12},
           {"l3:2 core:8 pu:2", 32},
           {"l3:1 core:33 pu:1", 33},
           {"package:2 [numa] l3:1 core:24 pu:2", 96},
           {"l3:1 core:256 pu:1", 256},
           {"package:2 [numa] l3:8 core:8 pu:2(indexes=package:l3:core)", 256}}) {
    SCOPED_TRACE(machine);
    const std::vector<CpuPair> every = all_pairs_of(machine);
    const Coverage all(every);
    ASSERT_EQ(all.pairs.size(), cpus * (cpus - 1) / 2);
    const Coverage sample(sample_pairs(every));
    EXPECT_EQ(sample.pairs.size(), std::min<std::size_t>(all.pairs.size(), 512));
    EXPECT_EQ(sample.cpus, all.cpus);
    EXPECT_TRUE(std::ranges::includes(all.pairs, sample.pairs));
    EXPECT_EQ(Coverage(sample_pairs(every)).pairs, sample.pairs);
    for (const auto& [distance, count] : all.distances)
      EXPECT_GE(sample.distances.at(distance), std::min(count, 512 / all.distances.size()));
    EXPECT_EQ(Coverage(sample_pairs(every, all.distances.size())).distances.size(), all.distances.size());
    EXPECT_EQ(sample_pairs(every, SIZE_MAX).size(), every.size());
  }
}

class Tuning : public testing::Test {
 protected:
  ~Tuning() override { fs::remove_all(root); }

  void set(const fs::path& file, const char* value) const {
    fs::create_directories((root / file).parent_path());
    std::ofstream(root / file) << value << '\n';
  }

  fs::path root = fs::temp_directory_path() / fmt::format("hetbench-tuning-{}", getpid());
};

TEST_F(Tuning, EachHarmfulSettingGetsItsOwnWarning) {
  const fs::path cpus = "sys/devices/system/cpu";
  const std::vector<std::tuple<fs::path, const char*, const char*, const char*>> settings{
      {"proc/cpuinfo", "flags : fpu", "flags : fpu hypervisor", "virtual machine"},
      {cpus / "cpu4/cpufreq/scaling_governor", "performance", "powersave", "frequency"},
      {cpus / "cpufreq/boost", "0", "1", "turbo"},
      {cpus / "intel_pstate/no_turbo", "1", "0", "turbo"},
      {cpus / "cpu2/cpuidle/state2/disable", "1", "0", "wake"},
      {cpus / "cpu2/topology/thread_siblings_list", "2", "2,10", "second threads"},
      {cpus / "isolated", "2,3-5", "0-2,5", "isolcpus"},
      {"proc/sys/kernel/numa_balancing", "0", "1", "NUMA"},
      {"sys/kernel/mm/ksm/run", "0", "1", "merges"},
      {"sys/devices/system/clocksource/clocksource0/current_clocksource", "tsc", "hpet", "hpet"}};
  set(cpus / "cpu2/cpuidle/state2/latency", "400");
  for (const auto& [file, good, bad, word] : settings) set(file, good);
  EXPECT_EQ(determinism_warnings({2, 4}, root), Texts{});
  for (const auto& [file, good, bad, word] : settings) {
    set(file, bad);
    const Texts warnings = determinism_warnings({2, 4}, root);
    ASSERT_EQ(warnings.size(), 1) << file;
    EXPECT_NE(warnings[0].find(word), std::string::npos) << warnings[0];
    set(file, good);
  }
}

class ArmBoard : public Tuning {
 protected:
  struct Core {
    const char *implementer, *part, *capacity;
  };
  static constexpr Core little{"0x41", "0xd05", "414"}, big{"0x41", "0xd0b", "870"}, prime{"0x41", "0xd44", "1024"};

  [[nodiscard]] Processors with(const std::vector<Core>& cores, const char* more = "") const {
    std::string info;
    for (std::size_t cpu = 0; cpu < cores.size(); ++cpu) {
      info += fmt::format("processor\t: {}\n{}BogoMIPS\t: 48.00\nCPU implementer\t: {}\nCPU part\t: {}\n\n", cpu, more,
                          cores[cpu].implementer, cores[cpu].part);
      set(fmt::format("sys/devices/system/cpu/cpu{}/cpu_capacity", cpu), cores[cpu].capacity);
    }
    set("proc/cpuinfo", info.c_str());
    return {root, "aarch64"};
  }

  [[nodiscard]] bool warns_of(const char* words, const std::vector<int>& cpus) const {
    return fmt::format("{}", fmt::join(determinism_warnings(cpus, root), "\n")).find(words) != std::string::npos;
  }
};

TEST_F(ArmBoard, CoresAreNamedByTheirNumbers) {
  const Core orin{"0x41", "0xd42", "1024"};
  const Processors jetson = with({orin, orin}, "model name\t: ARMv8 Processor rev 1 (v8l)\n");
  EXPECT_EQ(jetson.model(), "Arm Cortex-A78AE");
  EXPECT_EQ(jetson.kinds(), "");
  EXPECT_FALSE(jetson.is_virtual());
  EXPECT_EQ(with({{"0x61", "0x022", ""}}).model(), "Apple part 0x022");
  EXPECT_EQ(with({{"0x7f", "0x001", ""}}).model(), "implementer 0x7f part 0x001");
  EXPECT_EQ(with({}).model(), "aarch64");

  set("sys/firmware/devicetree/base/model", "");
  std::ofstream(root / "sys/firmware/devicetree/base/model") << "Radxa ROCK 5B" << '\0';
  EXPECT_EQ(with({big}).board(), "Radxa ROCK 5B");
}

TEST_F(ArmBoard, TwoOfTheBigCoresComeFirst) {
  const Processors mixed = with({little, little, little, big, big, prime});
  EXPECT_EQ(mixed.model(), "Arm Cortex-A55 + Arm Cortex-A76 + Arm Cortex-X1");
  EXPECT_EQ(mixed.kinds(), "0-2 Arm Cortex-A55, 3-4 Arm Cortex-A76, 5 Arm Cortex-X1");
  EXPECT_EQ(mixed.fastest_first({0, 1, 2, 3, 4, 5}), (std::vector{3, 4, 0, 1, 2, 5}));
  EXPECT_EQ(mixed.fastest_first({0, 1, 4}), (std::vector{0, 1, 4}));
  EXPECT_TRUE(warns_of("different kinds", {2, 3}));
  EXPECT_FALSE(warns_of("different kinds", {3, 4}));
}

TEST_F(ArmBoard, AnEmulatorIsToldFromAHypervisor) {
  set("sys/firmware/devicetree/base/compatible", "linux,dummy-virt");
  EXPECT_TRUE(with({big}).is_virtual());
  EXPECT_FALSE(with({big}).is_emulated());
  EXPECT_FALSE(warns_of("emulated", {0}));
  EXPECT_TRUE(with({{"0x00", "0x051", "1024"}}).is_emulated());
  EXPECT_TRUE(warns_of("emulated", {0}));

  set("proc/cpuinfo", "processor\t: 0\nmodel name\t: Some x86\nflags\t\t: fpu");
  EXPECT_TRUE(Processors(root, "aarch64").is_emulated());
  EXPECT_FALSE(Processors(root, "x86_64").is_emulated());
  EXPECT_EQ(Processors(root, "x86_64").model(), "Some x86");
}

TEST_F(Tuning, EachLackForRealTimeIsNamedAlone) {
  const fs::path cpus = "sys/devices/system/cpu";
  const std::vector<std::tuple<fs::path, const char*, const char*, const char*>> settings{
      {"proc/sys/kernel/version", "#1 SMP PREEMPT_RT Debian 6.1", "#1 SMP PREEMPT_DYNAMIC Debian 6.1", "preemption"},
      {cpus / "isolated", "2-4", "2", "isolation"},
      {cpus / "nohz_full", "2,4", "(null)", "tick"},
      {"proc/irq/30/effective_affinity_list", "0-1", "3-4", "interrupts"},
      {"proc/sys/kernel/sched_rt_runtime_us", "-1", "950000", "throttling"},
      {cpus / "cpu4/cpuidle/state2/disable", "1", "0", "idle states"},
      {"sys/kernel/mm/transparent_hugepage/enabled", "always [madvise] never", "[always] madvise never", "huge pages"},
      {"proc/sys/vm/compact_unevictable_allowed", "0", "1", "compaction"}};
  const auto lacks = [&] {
    Texts names;
    for (const Requirement& one : real_time_requirements({2, 4}, root)) {
      if (!one.met) names.push_back(one.name);
    }
    return names;
  };
  set(cpus / "cpu4/cpuidle/state2/latency", "400");
  for (const auto& [file, good, bad, name] : settings) set(file, good);
  EXPECT_EQ(lacks(), Texts{});
  for (const auto& [file, good, bad, name] : settings) {
    set(file, bad);
    EXPECT_EQ(lacks(), Texts{name});
    set(file, good);
  }
}

TEST_F(Tuning, RealTimeWorkBelongsOnTheIsolatedCpus) {
  EXPECT_EQ(real_time_cpus({0, 1}, root), (std::vector{0, 1}));
  set("sys/fs/cgroup/cpuset.cpus.isolated", "6-7");
  EXPECT_EQ(real_time_cpus({0, 1}, root), (std::vector{6, 7}));
}

}  // namespace
}  // namespace hetbench
