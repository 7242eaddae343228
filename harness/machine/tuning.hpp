// Settings of the machine that make timings less repeatable.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace hetbench {

/// For measuring on `cpus`: each names a cause and its cure. `root` holds /sys and /proc.
std::vector<std::string> determinism_warnings(const std::vector<int>& cpus, const std::filesystem::path& root = "/");

}  // namespace hetbench
