// The RDMA device that `--rdma-device` names, for every contender that runs on verbs.
#pragma once

#include <algorithm>
#include <filesystem>
#include <sstream>
#include <string>
#include <vector>

#include "performance/slice.hpp"

namespace hetbench {

/// "NAME[:PORT[:GID]]". What is left out is empty, and for the stack to choose.
struct RdmaDevice {
  /// Throws Unsupported if the kernel has no device at all.
  explicit RdmaDevice(const Place& place) {
    std::istringstream parts(place.device);
    for (std::string* part : {&name, &port, &gid}) std::getline(parts, *part, ':');
    if (present().empty()) throw Unsupported("this host has no RDMA device; ci/rdma-vm emulates one");
  }

  void describe(Outcome& outcome) const { warn_if_emulated(name, outcome); }

  /// Warns if the device is one of the kernel's software ones, or may be because none was named.
  static void warn_if_emulated(const std::string& name, Outcome& outcome) {
    // Only those have a parent, which is the network interface that they run on.
    const auto is_emulated = [&](const std::filesystem::path& device) {
      return (name.empty() || device.filename() == name) && exists(device / "parent");
    };
    if (std::ranges::any_of(present(), is_emulated)) {
      outcome.warnings.emplace_back("the RDMA device is emulated: these figures say nothing about performance");
    }
  }

  std::string name, port, gid;

 private:
  static std::vector<std::filesystem::path> present() {
    std::error_code none;
    return {std::filesystem::directory_iterator("/sys/class/infiniband", none), {}};
  }
};

}  // namespace hetbench
