// How the name of a contender chooses a libfabric provider.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "performance/slice.hpp"

namespace hetbench {

/// PROVIDER or PROVIDER@DOMAIN.
struct FabricChoice {
  explicit FabricChoice(std::string_view text)
      : provider(text.substr(0, text.find('@'))), domain(text.substr(std::min(provider.size() + 1, text.size()))) {}

  /// The choice in one of hetcomm's transports: "ofi", which stands for "ofi-tcp", or "ofi-CHOICE".
  static std::optional<std::string_view> in_transport(std::string_view transport) {
    if (transport == "ofi") return "tcp";
    return transport.starts_with("ofi-") ? std::optional(transport.substr(4)) : std::nullopt;
  }

  /// The kernel's software RDMA devices are those with a parent, the network interface that they run on.
  void warn_if_emulated(Outcome& outcome) const {
    if (!provider.starts_with("verbs")) return;
    std::error_code none;
    for (const auto& device : std::filesystem::directory_iterator("/sys/class/infiniband", none)) {
      if ((!domain.empty() && device.path().filename() != domain) || !exists(device.path() / "parent")) continue;
      outcome.warnings.emplace_back("the RDMA device is emulated: these figures say nothing about performance");
      return;
    }
  }

  std::string provider;
  std::string domain;
};

/// By default rxm gives each TCP endpoint 64 MiB of buffers, and making them would take most of the time of a run.
/// It also sizes its queues for 1024 peers, which is more than some devices can. hetcomm and its baseline get the same.
inline void configure_libfabric() {
  setenv("FI_OFI_RXM_MSG_RX_SIZE", "128", 0);
  setenv("FI_UNIVERSE_SIZE", "4", 0);
}

}  // namespace hetbench
