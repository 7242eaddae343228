// hetbench run
#pragma once

#include "commands/plan.hpp"

namespace hetbench {

struct RunOptions {
  PlanOptions plan;
  std::string out, push;
};

int run_command(const RunOptions& options);

}  // namespace hetbench
