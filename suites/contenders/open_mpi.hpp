// Settings that only Open MPI reads. They go through the environment, so that other libraries pass over them.
#pragma once

#include <cstdlib>

#include "contenders/fabric_choice.hpp"
#include "contenders/ucx_devices.hpp"

namespace hetbench {

/// Debian's configuration file excludes every component that reaches an adapter, which leaves TCP. The environment
/// comes before that file, and to exclude a name that no component has is to exclude nothing. The user's own settings
/// stand.
inline void open_way_to(const RdmaDevice& device) {
  const auto unless_set = [](const char* name, const char* value) { setenv(name, value, 0); };
  unless_set("OMPI_MCA_osc", "^none");
  if (device.prefers_verbs()) {
    unless_set("OMPI_MCA_pml", "^none");
    // By default UCX is preferred only on NVIDIA's adapters.
    for (const char* name : {"OMPI_MCA_opal_common_ucx_devices", "OMPI_MCA_pml_ucx_devices"}) unless_set(name, "any");
    const std::string port = device.name + ":" + std::to_string(device.port.value_or(1));
    setenv("OMPI_MCA_btl_openib_if_include", port.c_str(), 1);
  } else {
    unless_set("OMPI_MCA_mtl", "^none");
    unless_set("OMPI_MCA_btl", "^uct,openib");
    take_slingshot_network_of_job();
  }
  confine_providers(device);
}

/// Leaves Open MPI one way to reach the peer, so that it must use that or fail; or, for "auto", its own choice.
inline void configure_open_mpi(const Place& place) {
  for (const char* name : {"OMPI_MCA_btl_tcp_if_include", "FI_TCP_IFACE"}) setenv(name, place.interface.c_str(), 1);
  confine_ucx(place);
  setenv("OMPI_MCA_mpi_yield_when_idle", place.wait == Wait::spin ? "0" : "1", 1);
  if (const std::optional<RdmaDevice> device = adapter_for(place)) open_way_to(*device);
  if (place.transport == "auto") return;
  if (place.transport == "verbs") {
    // The PML is not named, since a library that lacks it would abort. The worker checks what was taken.
    setenv("OMPI_MCA_btl", "self,tcp", 1);
    setenv("OMPI_MCA_osc", "^sm,rdma", 1);
    return;
  }
  const bool tcp = place.transport == "tcp";
  setenv("OMPI_MCA_pml", "ob1", 1);
  setenv("OMPI_MCA_btl", tcp ? "self,tcp" : "self,vader", 1);
  setenv("OMPI_MCA_osc", tcp ? "pt2pt" : "sm", 1);
}

inline void warn_if_asked_to_sleep(const Place& place, Outcome& outcome) {
  if (place.wait != Wait::spin) outcome.warnings.emplace_back("this stack cannot sleep, so it polls and yields");
}

}  // namespace hetbench
