// Which devices UCX may use, alone or under MPI.
#pragma once

#include <cstdlib>
#include <filesystem>

#include "performance/slice.hpp"

namespace hetbench {

/// The run's own interface; and for "auto" between hosts, every RDMA port as well.
inline void confine_ucx(const Place& place) {
  using std::filesystem::directory_iterator;
  std::string devices = place.interface;
  if (std::error_code none; place.transport == "auto" && place.interface != "lo") {
    for (const auto& adapter : directory_iterator("/sys/class/infiniband", none)) {
      for (const auto& port : directory_iterator(adapter.path() / "ports", none)) {
        devices += "," + adapter.path().filename().string() + ":" + port.path().filename().string();
      }
    }
  }
  // Between containers on one machine it would go round the network that is being measured.
  if (place.transport == "auto" && place.interface != "lo" && place.ranks == 2) setenv("UCX_TLS", "^sm", 1);
  setenv("UCX_NET_DEVICES", devices.c_str(), 1);
}

}  // namespace hetbench
