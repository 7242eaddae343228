// An option that was typed and can have no effect is refused, since whoever typed it will believe that it had one.
#pragma once

#include <set>
#include <string>

namespace hetbench {

struct Plan;

/// The names of the options on the command line. A profile's keys are not among them.
class GivenOptions {
 public:
  void add(std::string name) { names_.insert(std::move(name)); }
  [[nodiscard]] bool has(std::string_view name) const { return names_.contains(name); }

  /// Throws UsageError if any of `names` was given. `why` completes "--name has no effect ".
  void refuse(std::initializer_list<std::string_view> names, std::string_view why) const;

  /// The same for every option but `names`.
  void refuse_all_but(std::initializer_list<std::string_view> names, std::string_view why) const;

  /// Refuses those that none of the plan's suites, contenders or hosts uses.
  void refuse_unused_by(const Plan& plan) const;

 private:
  std::set<std::string, std::less<>> names_;
};

}  // namespace hetbench
