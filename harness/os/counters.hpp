// What the kernel counts of a thread and of a CPU. Users' workers link this, so it needs only the C++ runtime.
#pragma once

#include <array>
#include <filesystem>
#include <optional>

#include "contenders/posix.hpp"
#include "os/quota.hpp"

namespace hetbench {

/// Of the thread that makes it, which alone may read. A reading is two system calls, and four after a context switch.
class ThreadCounters {
 public:
  enum Index : std::uint8_t { running_ns, queued_ns, preemptions, sleeps, faults, major_faults, stops };
  static constexpr std::array names{"running_ns", "queued_ns",    "preemptions", "sleeps",
                                    "faults",     "major_faults", "stops"};
  /// They only rise. One that this kernel does not keep is NaN.
  using Counts = std::array<double, names.size()>;

  /// The kernel does not count a process's stops. But one that has SIGCONT blocked in every thread continues all the
  /// same, and finds the signal pending. So call this before any thread is started.
  static void block_continue_signal();

  ThreadCounters();
  const Counts& read();

 private:
  Descriptor schedstat_;
  Counts counts_{};
};

/// Of one CPU, and of this process's control group. A reading takes from 50 us to milliseconds, by the machine's size.
class CpuCounters {
 public:
  enum Index : std::uint8_t { interrupts, stolen_ns, throttled_ns };
  static constexpr std::array names{"interrupts", "stolen_ns", "throttled_ns"};
  using Counts = std::array<double, names.size()>;

  /// `root` is for tests.
  explicit CpuCounters(int cpu, const std::filesystem::path& root = "/")
      : cpu_(cpu), proc_(root / "proc"), quota_(find_cpu_quota(root)) {}
  [[nodiscard]] Counts read() const;

 private:
  int cpu_;
  std::filesystem::path proc_;
  std::optional<CpuQuota> quota_;
};

}  // namespace hetbench
