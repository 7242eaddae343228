// The options that only a gate on stored runs has.
#pragma once

#include "gate/history.hpp"

namespace hetbench {

struct StoredGateOptions {
  std::string history;  ///< A folder, or empty.
  HistoryFilter filter;
  bool absolute = false;
};

}  // namespace hetbench
