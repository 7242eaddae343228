// How the name of a contender chooses a libfabric provider, and how that is given the rank's adapter.
#pragma once

#include <algorithm>
#include <array>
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

  /// Where a domain is an adapter, the rank's own stands for the one that `text` leaves out.
  FabricChoice(std::string_view text, const Place& place) : FabricChoice(text) {
    if (!domain.empty() || !names_domains_after_adapters()) return;
    const std::optional<RdmaDevice>& device = RdmaDevice::of(place);
    if (!device || (core() != "verbs" && core() != device->driver && place.device.empty())) return;
    domain = device->name + (core() == "efa" ? "-rdm" : "");
  }

  /// The choice in one of hetcomm's transports: "ofi", which stands for "ofi-tcp", or "ofi-CHOICE".
  static std::optional<std::string_view> in_transport(std::string_view transport) {
    if (transport == "ofi") return "tcp";
    return transport.starts_with("ofi-") ? std::optional(transport.substr(4)) : std::nullopt;
  }

  /// The provider under a layered one.
  [[nodiscard]] std::string core() const { return provider.substr(0, provider.find(';')); }
  [[nodiscard]] bool uses_adapter() const {
    return std::ranges::count(std::array{"shm", "sm2", "tcp", "net", "udp", "sockets"}, core()) == 0;
  }

  void describe(const Place& place, Outcome& outcome) const {
    if (!uses_adapter()) {
      if (core() != "shm" && core() != "sm2") outcome.adapter = domain.empty() ? place.interface : domain;
      return;
    }
    if (names_domains_after_adapters() && !domain.empty()) {
      const bool has_suffix = domain.ends_with("-rdm") || domain.ends_with("-dgram");
      describe_adapter(has_suffix ? domain.substr(0, domain.rfind('-')) : domain, 1, outcome);
    } else if (!describe_open_adapters(place, outcome)) {
      outcome.adapter = domain.empty() ? "unknown" : domain;
    }
    const RdmaDevice given = RdmaDevice::parse(place.device);
    if (given.service_level || given.traffic_class || given.partition_key) {
      outcome.warnings.emplace_back("libfabric is not given the sl, tclass or pkey of --rdma-device");
    }
  }

  std::string provider;
  std::string domain;

 private:
  [[nodiscard]] bool names_domains_after_adapters() const {
    return core() == "verbs" || core() == "efa" || core() == "cxi";
  }
};

/// Whether the contender of that name runs on an RDMA adapter, and on nothing else.
inline bool always_uses_adapter(std::string_view name) {
  const std::string_view transport = name.substr(name.find('/') + 1);
  const auto choice = name.starts_with("libfabric/") ? transport : FabricChoice::in_transport(transport);
  return choice ? FabricChoice(*choice).uses_adapter() : name.find("verbs") != std::string_view::npos;
}

/// For the providers and the PSM library, which an MPI may use too, and some of which have only this way to choose.
inline void confine_providers(const RdmaDevice& device) {
  for (const char* name : {"FI_EFA_IFACE", "FI_CXI_DEVICE_NAME", "PSM3_NIC"}) setenv(name, device.name.c_str(), 1);
  if (device.driver != "hfi1") return;
  const std::string unit = device.name.substr(device.name.rfind('_') + 1);
  for (const char* name : {"HFI_UNIT", "FI_OPX_HFI_SELECT"}) setenv(name, unit.c_str(), 1);
}

/// Slurm gives each step a Slingshot network of its own, and may list the job's after it. The provider takes the first,
/// but each worker is a step. Returns the one that this leaves, or nothing.
inline std::string take_slingshot_network_of_job() {
  const char* const listed = std::getenv("SLINGSHOT_VNIS");
  if (listed == nullptr) return {};
  std::string last = listed;
  last.erase(0, last.rfind(',') + 1);
  setenv("SLINGSHOT_VNIS", last.c_str(), 1);
  return last;
}

/// Collective. hetcomm and its baseline get the same.
inline void configure_libfabric(std::string_view text, const Place& place, Peers& peers) {
  // By default rxm gives each TCP endpoint 64 MiB of buffers, and making them would take most of the time of a run.
  // It also sizes its queues for 1024 peers, which is more than some devices can.
  setenv("FI_OFI_RXM_MSG_RX_SIZE", "128", 0);
  setenv("FI_UNIVERSE_SIZE", "4", 0);
  setenv("FI_OFI_RXM_USE_SRX", "1", 0);  // As on TCP by default. Without it, closing can crash on verbs.
  const FabricChoice choice(text);
  if (choice.uses_adapter() && choice.domain.empty()) {
    if (const std::optional<RdmaDevice>& device = RdmaDevice::of(place)) confine_providers(*device);
  }
  if (choice.core() != "cxi") return;
  const std::vector<std::string> networks = peers.exchange(take_slingshot_network_of_job());
  if (std::ranges::adjacent_find(networks, std::not_equal_to()) != networks.end()) {
    throw Unsupported(
        "the workers are in different Slingshot networks (SLINGSHOT_VNIS), since each is a step of its own; give the "
        "allocation --network=job_vni");
  }
}

}  // namespace hetbench
