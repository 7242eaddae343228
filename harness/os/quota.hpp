// The limit that a control group, such as a container's, puts on CPU time.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace hetbench {

/// Every warning of a quota begins with this.
inline constexpr std::string_view quota_warning_start = "a CPU quota";

struct CpuQuota {
  double cpus;                   ///< How many CPUs' time the group may use.
  std::filesystem::path folder;  ///< The group's.

  /// In how many periods the kernel has stopped the group, since the group was made.
  [[nodiscard]] std::uint64_t throttled_periods() const;
  /// And for how long, summed over its CPUs.
  [[nodiscard]] double throttled_ns() const;
  /// What it is, where it is set, and the cure.
  [[nodiscard]] std::string warning() const;
};

/// The tightest of this process's group and those above it, in either version of cgroups. `root` is for tests.
std::optional<CpuQuota> find_cpu_quota(const std::filesystem::path& root = "/");

/// The warning, if the quota is too small for this many workers to spin.
std::optional<std::string> warn_of_cpu_quota(std::size_t workers);

}  // namespace hetbench
