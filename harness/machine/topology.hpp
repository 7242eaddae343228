// How this machine's CPUs, adapters and GPUs lie, as hwloc sees it.
#pragma once

#include <string>
#include <vector>

namespace hetbench {

struct CpuPair {
  std::string distance;  ///< Such as "shared L3 cache".
  int first = 0, second = 0;
};

struct Attachment {
  std::string kind;  ///< "rdma", "network" or "gpu".
  std::string name;
  std::string near_cpus;  ///< As a list of ranges.
};

struct Topology {
  /// One for each distance that the usable CPUs have, the nearest first.
  std::vector<CpuPair> pairs;
  std::vector<Attachment> attachments;
};

Topology discover_topology();

/// Every two usable CPUs, the lower number first.
std::vector<CpuPair> all_cpu_pairs();

}  // namespace hetbench
