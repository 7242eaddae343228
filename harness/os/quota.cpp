#include "os/quota.hpp"

#include <fstream>
#include <iomanip>
#include <sstream>

namespace hetbench {
namespace {

namespace fs = std::filesystem;

/// Version 2 has "max 100000" for no limit, and version 1 has -1.
std::optional<CpuQuota> quota_in(const fs::path& folder) {
  double quota_us = 0;
  double period_us = 0;
  std::ifstream(folder / "cpu.max") >> quota_us >> period_us;
  std::ifstream(folder / "cpu.cfs_quota_us") >> quota_us;
  std::ifstream(folder / "cpu.cfs_period_us") >> period_us;
  if (quota_us <= 0 || period_us <= 0) return {};
  return CpuQuota{quota_us / period_us, folder};
}

std::uint64_t statistic(const fs::path& folder, std::string_view wanted) {
  std::ifstream stat(folder / "cpu.stat");
  std::uint64_t count = 0;
  for (std::string name; stat >> name >> count;) {
    if (name == wanted) return count;
  }
  return 0;
}

}  // namespace

std::uint64_t CpuQuota::throttled_periods() const { return statistic(folder, "nr_throttled"); }

double CpuQuota::throttled_ns() const {
  // Version 2 has the first, and version 1 the second.
  return static_cast<double>(statistic(folder, "throttled_usec") * 1000 + statistic(folder, "throttled_time"));
}

std::string CpuQuota::warning() const {
  std::ostringstream text;  // Users' workers hold this file, and do not link fmt.
  text << quota_warning_start << " of " << std::setprecision(3) << cpus << " CPUs, set in " << folder.string()
       << ", throttles the workers; raise it, or limit them with a cpuset instead";
  return text.str();
}

std::optional<CpuQuota> find_cpu_quota(const fs::path& root) {
  std::optional<CpuQuota> tightest;
  const auto consider = [&](const fs::path& folder) {
    const std::optional<CpuQuota> quota = quota_in(folder);
    if (quota && (!tightest || quota->cpus < tightest->cpus)) tightest = quota;
  };
  // Each line is "ID:CONTROLLERS:PATH", and version 2's has no controllers.
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    // A container may have its own group mounted at the top, while the path is still the host's.
    fs::path folder = root / (controllers.empty() ? "sys/fs/cgroup" : "sys/fs/cgroup/cpu");
    consider(folder);
    for (const fs::path& part : fs::path(path).relative_path()) consider(folder /= part);
  }
  return tightest;
}

std::optional<std::string> warn_of_cpu_quota(std::size_t workers) {
  const std::optional<CpuQuota> quota = find_cpu_quota();
  return quota && quota->cpus < static_cast<double>(workers) ? std::optional(quota->warning()) : std::nullopt;
}

}  // namespace hetbench
