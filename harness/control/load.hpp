// Other work on the machines, while a measurement lasts.
#pragma once

#include "control/team.hpp"

namespace hetbench {

struct LoadKind {
  std::string_view name;
  std::string_view stressor;  ///< stress-ng's option that takes the number of processes.
  std::vector<std::string> settings{};
};

inline const std::vector<LoadKind> all_load_kinds{
    {"cpu", "--cpu"},
    {"memory", "--vm", {"--vm-bytes", "10%"}},
    {"cache", "--cache"},
    {"io", "--hdd", {"--hdd-bytes", "64M", "--hdd-opts", "fsync"}},
    {"interrupts", "--timer", {"--timer-freq", "10000"}},
};

/// Runs `hetbench load` on each machine, which ends its stress-ng when this ends, or this process does.
class Load {
 public:
  /// Starts nothing if there are no `kinds`. Throws UsageError, with the cure, if one cannot start.
  Load(const std::vector<std::string>& kinds, const std::vector<Placement>& places);

  /// A controller that is cut off, or loses power, closes no pipe. So a load ends by itself if `keep_alive` has not
  /// been called for this long.
  static constexpr std::chrono::minutes longest_silence{10};
  void keep_alive();

  /// How one of them ended, if any has.
  [[nodiscard]] std::string why_ended() const;

 private:
  std::deque<PlacedProcess> loads_;
  std::chrono::steady_clock::time_point next_keep_alive_;
};

}  // namespace hetbench
