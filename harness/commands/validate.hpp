// hetbench validate
#pragma once

#include "hosts/cluster.hpp"
#include "profile/profile.hpp"
#include "validate/selection.hpp"

namespace hetbench {

struct ValidateOptions {
  validation::Filter filter;
  HostOptions hosts;
  Profile profile;
  std::string junit, out, program;
  std::optional<nanoseconds> soak;
  std::optional<std::uint64_t> kills;
  std::uint64_t seed = 1;
  nanoseconds case_timeout = std::chrono::seconds(90);
};

struct Validated {
  validation::Selection selection;  ///< The cases that ended, with their verdicts.
  Results results;
  std::string matrices;
};

/// Runs the cases of `options.filter`. It neither looks at the profile nor saves anything.
Validated validate(const ValidateOptions& options);

int validate_command(ValidateOptions options);

}  // namespace hetbench
