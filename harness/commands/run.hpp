// hetbench run
#pragma once

#include "commands/plan.hpp"

namespace hetbench {

struct RunOptions {
  PlanOptions plan;
  std::string out, push;
  std::optional<double> max_late;  ///< A share.
};

int run_command(const RunOptions& options);

}  // namespace hetbench
