#include "performance/suites.hpp"

namespace hetbench {

const std::vector<SuiteInfo>& all_suites() {
  static const std::vector<SuiteInfo> suites = Suites::infos();
  return suites;
}

}  // namespace hetbench
