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

int validate_command(ValidateOptions options);

}  // namespace hetbench
