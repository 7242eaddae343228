// Reading the kernel's settings.
#pragma once

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

namespace hetbench {

/// A sleeping peer that takes longer than this to wake shows in every tail.
inline constexpr long most_wake_us = 20;

/// Empty if the kernel has no such setting.
inline std::string first_line(const std::filesystem::path& file) {
  std::ifstream stream(file);
  std::string line;
  std::getline(stream, line);
  return line;
}

/// Those of a list such as "2-5,8".
inline std::vector<int> cpus_in(const std::filesystem::path& file) {
  std::vector<int> cpus;
  std::istringstream stream(first_line(file));
  for (int low = 0; stream >> low; stream.ignore()) {
    int high = low;
    if (stream.peek() == '-') stream.ignore() >> high;
    while (low <= high) cpus.push_back(low++);
  }
  return cpus;
}

inline bool lists_all(const std::filesystem::path& file, const std::vector<int>& cpus) {
  const std::vector<int> listed = cpus_in(file);
  return std::ranges::all_of(cpus, [&](int cpu) { return std::ranges::count(listed, cpu) != 0; });
}

/// `cpu` is its folder in /sys.
inline bool sleeps_deeply(const std::filesystem::path& cpu) {
  std::error_code absent;
  const auto is_deep = [](const std::filesystem::path& state) {
    long wake_us = 0;
    std::ifstream(state / "latency") >> wake_us;
    return wake_us > most_wake_us && first_line(state / "disable") == "0";
  };
  return std::ranges::any_of(std::filesystem::directory_iterator(cpu / "cpuidle", absent), is_deep);
}

}  // namespace hetbench
