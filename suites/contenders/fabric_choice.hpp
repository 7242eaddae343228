// How the name of a contender chooses a libfabric provider.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

#include "contenders/rdma_device.hpp"

namespace hetbench {

/// PROVIDER or PROVIDER@DOMAIN.
struct FabricChoice {
  explicit FabricChoice(std::string_view text)
      : provider(text.substr(0, text.find('@'))), domain(text.substr(std::min(provider.size() + 1, text.size()))) {}

  /// On verbs, a domain is a device, so `--rdma-device` gives the one that `text` leaves out.
  FabricChoice(std::string_view text, const Place& place) : FabricChoice(text) {
    if (is_verbs() && domain.empty()) domain = place.device.substr(0, place.device.find(':'));
  }

  /// The choice in one of hetcomm's transports: "ofi", which stands for "ofi-tcp", or "ofi-CHOICE".
  static std::optional<std::string_view> in_transport(std::string_view transport) {
    if (transport == "ofi") return "tcp";
    return transport.starts_with("ofi-") ? std::optional(transport.substr(4)) : std::nullopt;
  }

  void warn_if_emulated(Outcome& outcome) const {
    if (is_verbs()) RdmaDevice::warn_if_emulated(domain, outcome);
  }
  [[nodiscard]] bool is_verbs() const { return provider.starts_with("verbs"); }

  std::string provider;
  std::string domain;
};

/// By default rxm gives each TCP endpoint 64 MiB of buffers, and making them would take most of the time of a run.
/// It also sizes its queues for 1024 peers, which is more than some devices can. hetcomm and its baseline get the same.
inline void configure_libfabric() {
  setenv("FI_OFI_RXM_MSG_RX_SIZE", "128", 0);
  setenv("FI_UNIVERSE_SIZE", "4", 0);
  setenv("FI_OFI_RXM_USE_SRX", "1", 0);  // As on TCP by default. Without it, closing can crash on verbs.
}

}  // namespace hetbench
