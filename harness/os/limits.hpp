// The usual soft limit of 1,024 descriptors is too few for many hosts, or for many targets.
#pragma once

#include <sys/resource.h>

#include <algorithm>

namespace hetbench {

inline void lift_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::clamp<rlim_t>(65536, limit.rlim_cur, limit.rlim_max);
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace hetbench
