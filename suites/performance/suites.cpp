#include "performance/suites.hpp"

namespace hetbench {

const std::vector<SuiteInfo>& all_suites() {
  static const std::vector<SuiteInfo> suites = [] {
    std::vector<SuiteInfo> all = Suites::infos();
    all.push_back({.name = "cores",
                   .summary = "Latency between each pair of CPUs, as a map, and the best pair",
                   .spans = "half a ping-pong round trip, on the median pair of CPUs",
                   .sizes = {8},
                   .ping_pong = true,
                   .cast = Cast::cpu_pairs});
    return all;
  }();
  return suites;
}

}  // namespace hetbench
