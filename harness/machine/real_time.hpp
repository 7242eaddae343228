// Whether the kernel is set up for work with deadlines.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace hetbench {

struct Requirement {
  std::string name;
  bool met = false;
  std::string fact;
  std::string cure;  ///< For when it is not met.
};

/// The CPUs that such work belongs on: the isolated ones, or else `usual`. `root` holds /sys and /proc.
std::vector<int> real_time_cpus(const std::vector<int>& usual, const std::filesystem::path& root = "/");

std::vector<Requirement> real_time_requirements(const std::vector<int>& cpus, const std::filesystem::path& root = "/");

}  // namespace hetbench
