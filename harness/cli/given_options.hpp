// An option that was typed and can have no effect is refused, since whoever typed it will believe that it had one.
#pragma once

#include <set>

#include "cli/command.hpp"
#include "control/run.hpp"

namespace hetbench {

class GivenOptions {
 public:
  /// Those that have a value. So that a profile's keys do not count, make this before the profile is applied.
  explicit GivenOptions(const std::vector<Option>& options);

  /// Throws UsageError if any of `names` was given. `why` completes "--name has no effect ".
  void refuse(std::initializer_list<std::string_view> names, std::string_view why) const;

  /// Refuses those that none of the plan's suites, contenders or hosts uses.
  void refuse_unused_by(const Plan& plan) const;

 private:
  std::set<std::string, std::less<>> names_;
};

}  // namespace hetbench
