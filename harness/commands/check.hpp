// hetbench check
#pragma once

#include "commands/plan.hpp"
#include "commands/validate.hpp"

namespace hetbench {

struct CheckOptions {
  PlanOptions plan;
  ValidateOptions validation;  ///< Only its program and its time limit are typed. The rest follows from `plan`.
  std::string report, junit, out;
};

int check_command(const CheckOptions& options);

}  // namespace hetbench
