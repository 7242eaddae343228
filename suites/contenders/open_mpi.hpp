// Settings that only Open MPI reads. They go through the environment, so that other libraries pass over them.
#pragma once

#include <cstdlib>

#include "contenders/ucx_devices.hpp"

namespace hetbench {

/// Leaves Open MPI one way to reach the peer, so that it must use that or fail; or, for "auto", its own choice.
inline void configure_open_mpi(const Place& place) {
  for (const char* name : {"OMPI_MCA_btl_tcp_if_include", "FI_TCP_IFACE"}) setenv(name, place.interface.c_str(), 1);
  confine_ucx(place);
  setenv("OMPI_MCA_mpi_yield_when_idle", place.wait == Wait::spin ? "0" : "1", 1);
  if (place.transport == "auto") return;
  const bool tcp = place.transport == "tcp";
  setenv("OMPI_MCA_pml", "ob1", 1);
  setenv("OMPI_MCA_btl", tcp ? "self,tcp" : "self,vader", 1);
  setenv("OMPI_MCA_osc", tcp ? "pt2pt" : "sm", 1);
}

inline void warn_if_asked_to_sleep(const Place& place, Outcome& outcome) {
  if (place.wait != Wait::spin) outcome.warnings.emplace_back("this stack cannot sleep, so it polls and yields");
}

}  // namespace hetbench
