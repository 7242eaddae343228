// Which cases of the conformance suite the options ask for.
#pragma once

#include "validate/validation.hpp"

namespace hetbench::validation {

/// As typed. An empty list stands for the defaults.
struct Filter {
  std::vector<std::string> vias, memory_kinds;
  std::string only;
  bool slow = false, soak = false;
};

struct Selection {
  std::vector<Case> cases;                      ///< Never empty.
  std::vector<std::string> vias, memory_kinds;  ///< Those chosen, as the cases spell them.
};

/// Asks `program` for its cases. Throws UsageError.
Selection select_cases(const std::string& program, const Filter& filter);

/// Whether a case could run for each transport and kind of memory that was named. Says which could not.
bool all_named_ran(const Selection& selection, const Filter& filter);

}  // namespace hetbench::validation
