#include "machine/tuning.hpp"

#include <fmt/format.h>

#include "machine/processors.hpp"
#include "machine/settings.hpp"

namespace hetbench {
namespace fs = std::filesystem;

std::vector<std::string> determinism_warnings(const std::vector<int>& cpus, const fs::path& root) {
  const Processors processors(root);
  const fs::path system = root / "sys/devices/system";
  const auto any_cpu = [&](const auto& harmed) {
    return std::ranges::any_of(cpus, [&](int cpu) { return harmed(system / fmt::format("cpu/cpu{}", cpu)); });
  };
  const auto scales = [](const fs::path& cpu) {
    const std::string governor = first_line(cpu / "cpufreq/scaling_governor");
    return !governor.empty() && governor != "performance";
  };
  const auto has_sibling = [](const fs::path& cpu) {
    return first_line(cpu / "topology/thread_siblings_list").find_first_of(",-") != std::string::npos;
  };
  const std::string clock = first_line(system / "clocksource/clocksource0/current_clocksource");
  const std::string balancing = first_line(root / "proc/sys/kernel/numa_balancing");

  const std::vector<std::pair<bool, std::string>> findings{
      {processors.is_emulated(),
       "the CPU is emulated, so no time says anything of real hardware; measure on the target"},
      {!processors.are_alike(cpus),
       fmt::format("these CPUs are of different kinds ({}); choose two alike with --cpus", processors.kinds())},
      {processors.is_virtual() && !processors.is_emulated(),
       "this is a virtual machine, whose host may move or stall its CPUs; pin them there, or use bare metal"},
      {any_cpu(scales), "the CPUs' frequency follows the load; run cpupower frequency-set -g performance"},
      {first_line(system / "cpu/cpufreq/boost") == "1" || first_line(system / "cpu/intel_pstate/no_turbo") == "0",
       "turbo is on, so speed follows temperature; write 0 to cpufreq/boost, or 1 to intel_pstate/no_turbo, in "
       "/sys/devices/system/cpu"},
      {any_cpu(sleeps_deeply),
       fmt::format("an idle CPU may take over {0} us to wake; run cpupower idle-set -D {0}", most_wake_us)},
      {any_cpu(has_sibling),
       "other work can run on the same cores; leave their second threads idle, or boot with nosmt"},
      {!lists_all(system / "cpu/isolated", cpus),
       "other work can be scheduled on these CPUs; keep it off them with a cpuset, or boot with isolcpus and "
       "nohz_full"},
      {!balancing.empty() && balancing != "0",
       "the kernel moves pages between NUMA nodes; run sysctl kernel.numa_balancing=0"},
      {first_line(root / "sys/kernel/mm/ksm/run") == "1",
       "the kernel merges identical pages; write 0 to /sys/kernel/mm/ksm/run"},
      {clock == "hpet" || clock == "acpi_pm" || clock == "jiffies",
       fmt::format(
           "the clock source is {}, which is slow or coarse; see in dmesg why the CPU's own counter is not used",
           clock)},
  };
  std::vector<std::string> warnings;
  for (const auto& [found, warning] : findings) {
    if (found) warnings.push_back(warning);
  }
  return warnings;
}

}  // namespace hetbench
