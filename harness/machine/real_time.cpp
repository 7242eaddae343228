#include "machine/real_time.hpp"

#include <fmt/format.h>

#include "machine/settings.hpp"

namespace hetbench {
namespace {

namespace fs = std::filesystem;

/// By the boot line, or by a partition of cpusets.
std::vector<int> isolated_cpus(const fs::path& root) {
  std::vector<int> cpus = cpus_in(root / "sys/devices/system/cpu/isolated");
  for (const int cpu : cpus_in(root / "sys/fs/cgroup/cpuset.cpus.isolated")) {
    if (std::ranges::count(cpus, cpu) == 0) cpus.push_back(cpu);
  }
  return cpus;
}

Requirement preemption(const fs::path& root) {
  const std::string version = first_line(root / "proc/sys/kernel/version") + ' ';
  const auto has = [&](const char* words) { return version.find(words) != std::string::npos; };
  const bool is_real_time = has(" PREEMPT_RT ") || has(" PREEMPT RT ");  // The second is from before Linux 5.4.
  return {"preemption", is_real_time,
          is_real_time               ? "PREEMPT_RT"
          : has(" PREEMPT_DYNAMIC ") ? "PREEMPT_DYNAMIC, so at best code that holds a spin lock cannot be preempted"
          : has(" PREEMPT ")         ? "PREEMPT, so code that holds a spin lock cannot be preempted"
                                     : "the kernel's own code is not preempted",
          "boot a PREEMPT_RT kernel, such as Debian's linux-image-rt-amd64 or linux-image-rt-arm64"};
}

Requirement isolation(const std::vector<int>& cpus, const fs::path& root) {
  const std::vector<int> isolated = isolated_cpus(root);
  const bool met = std::ranges::all_of(cpus, [&](int cpu) { return std::ranges::count(isolated, cpu) != 0; });
  return {"isolation", met, met ? "no other process is scheduled there" : "other processes are scheduled there",
          "boot with isolcpus=managed_irq,domain,LIST, where LIST leaves out CPU 0"};
}

Requirement tick(const std::vector<int>& cpus, const fs::path& root) {
  const bool met = lists_all(root / "sys/devices/system/cpu/nohz_full", cpus);
  return {"tick", met, met ? "off while one thread runs" : "the timer's tick interrupts a running thread",
          "boot a kernel that has CONFIG_NO_HZ_FULL with nohz_full=LIST"};
}

Requirement interrupts(const std::vector<int>& cpus, const fs::path& root) {
  std::error_code absent;
  const auto count = std::ranges::count_if(fs::directory_iterator(root / "proc/irq", absent), [&](const fs::path& irq) {
    const std::vector<int> targets = cpus_in(irq / "effective_affinity_list");
    return std::ranges::find_first_of(targets, cpus) != targets.end();
  });
  return {"interrupts", count == 0,
          count == 0 ? "none is routed there" : fmt::format("devices have {} routed there", count),
          "stop irqbalance, and boot with irqaffinity= and the other CPUs"};
}

Requirement throttling(const fs::path& root) {
  const std::string runtime = first_line(root / "proc/sys/kernel/sched_rt_runtime_us");
  const std::string period = first_line(root / "proc/sys/kernel/sched_rt_period_us");
  const bool met = runtime == "-1" || runtime == period;
  return {"throttling", met,
          met ? "off" : fmt::format("real-time threads may be stopped after {} us of each {}", runtime, period),
          "run sysctl kernel.sched_rt_runtime_us=-1, and leave a CPU for other work"};
}

Requirement idle_states(const std::vector<int>& cpus, const fs::path& root) {
  const bool met = std::ranges::none_of(
      cpus, [&](int cpu) { return sleeps_deeply(root / fmt::format("sys/devices/system/cpu/cpu{}", cpu)); });
  return {"idle states", met, fmt::format("{} over {} us to leave", met ? "none takes" : "one takes", most_wake_us),
          fmt::format("run cpupower idle-set -D {}", most_wake_us)};
}

Requirement huge_pages(const fs::path& root) {
  const bool met =
      first_line(root / "sys/kernel/mm/transparent_hugepage/enabled").find("[always]") == std::string::npos;
  return {"huge pages", met, met ? "not made unasked" : "the kernel moves any memory into them, which stalls its user",
          "write madvise or never to /sys/kernel/mm/transparent_hugepage/enabled"};
}

Requirement compaction(const fs::path& root) {
  const bool met = first_line(root / "proc/sys/vm/compact_unevictable_allowed") != "1";
  return {"compaction", met, met ? "leaves locked pages alone" : "moves even locked pages, which then fault",
          "run sysctl vm.compact_unevictable_allowed=0"};
}

}  // namespace

std::vector<int> real_time_cpus(const std::vector<int>& usual, const fs::path& root) {
  const std::vector<int> isolated = isolated_cpus(root);
  return isolated.empty() ? usual : isolated;
}

std::vector<Requirement> real_time_requirements(const std::vector<int>& cpus, const fs::path& root) {
  return {preemption(root), isolation(cpus, root),   tick(cpus, root), interrupts(cpus, root),
          throttling(root), idle_states(cpus, root), huge_pages(root), compaction(root)};
}

}  // namespace hetbench
