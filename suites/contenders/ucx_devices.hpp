// Which devices UCX may use, alone or under MPI, and which it did use.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <sstream>

#include "contenders/rdma_device.hpp"

namespace hetbench {

/// The adapter that a stack is to use: always for "verbs", and for "auto" if it is between hosts and this has one.
inline std::optional<RdmaDevice> adapter_for(const Place& place) {
  if (place.transport != "verbs") {
    return place.transport == "auto" && place.interface != "lo" ? RdmaDevice::of(place) : std::nullopt;
  }
  const RdmaDevice& device = RdmaDevice::for_verbs(place);
  if (!device.prefers_verbs()) throw Unsupported("verbs is not the best way to " + device.name + "; see mpi/auto");
  return device;
}

/// The run's own interface, its adapter, or for "auto" both.
inline void confine_ucx(const Place& place) {
  std::string devices = place.transport == "verbs" ? "" : place.interface;
  if (const std::optional<RdmaDevice> device = adapter_for(place); device && device->port) {
    devices += (devices.empty() ? "" : ",") + device->name + ":" + std::to_string(*device->port);
    for (const auto& [name, value] : {std::pair("UCX_IB_GID_INDEX", device->gid),
                                      {"UCX_IB_SL", device->service_level},
                                      {"UCX_IB_TRAFFIC_CLASS", device->traffic_class}}) {
      if (value) setenv(name, std::to_string(*value).c_str(), 1);
    }
    if (device->partition_key) {
      std::ostringstream key;  // UCX takes it without the bit for full membership.
      key << std::showbase << std::hex << *device->partition_key % 0x8000;
      setenv("UCX_IB_PKEY", key.str().c_str(), 1);
    }
    // With this check, UCX drops every datagram that Soft-RoCE delivers over IPv4, and cannot connect.
    if (device->is_emulated()) setenv("UCX_UD_ETH_DGID_CHECK", "n", 0);
  }
  // Within one machine, as between containers, it would go round the network that is being measured.
  if (place.transport == "verbs" || (place.transport == "auto" && place.interface != "lo" && place.ranks == 2)) {
    setenv("UCX_TLS", "^sm", 1);
  }
  setenv("UCX_NET_DEVICES", devices.c_str(), 1);
}

/// The transports and devices of some endpoints.
class UcxLanes {
 public:
  /// `print(stream)` calls `ucp_ep_print_info`, whose lines are such as "# lane[0]: 2:rc_mlx5/mlx5_0:1.0 md[2]".
  /// An endpoint to its own worker is left out.
  void add(auto print) {
    std::string text(8192, '\0');
    if (FILE* stream = fmemopen(text.data(), text.size() - 1, "w")) {
      print(stream);
      std::fclose(stream);
    }
    if (text.find(":self/") != std::string::npos) return;
    std::istringstream words(text);
    for (std::string word; words >> word;) {
      if (!word.starts_with("lane[") || !(words >> word)) continue;
      word = word.substr(word.find(':') + 1);
      const std::string transport = word.substr(0, word.find('/'));
      word = word.substr(word.find('/') + 1);
      const std::string device = word.substr(0, word.rfind('.'));
      if (std::ranges::count(transports_, transport) == 0) transports_.push_back(transport);
      if (transport == "tcp") {
        interface_ = device;
      } else if (device.find(':') != std::string::npos) {
        ports_.insert(device);
      }
    }
  }

  [[nodiscard]] bool empty() const { return transports_.empty(); }

  void describe(const Place& place, Outcome& outcome) const {
    outcome.transport.clear();
    for (const std::string& name : transports_) outcome.transport += (outcome.transport.empty() ? "" : "+") + name;
    for (const std::string& text : ports_) {
      const RdmaDevice device = RdmaDevice::parse(text);
      describe_adapter(device.name, device.port.value_or(1), outcome);
    }
    if (ports_.empty() && !interface_.empty()) describe_tcp(place, interface_, outcome);
  }

 private:
  std::vector<std::string> transports_;
  std::set<std::string> ports_;
  std::string interface_;
};

}  // namespace hetbench
