// A hardware profile: what a kind of machine has, what to measure on it, and the figures that it must reach.
#pragma once

#include <filesystem>
#include <optional>

#include "base/errors.hpp"
#include "results/results.hpp"

namespace hetbench {

struct Budget {
  std::string place;  ///< "file:line".
  std::string suite, via;
  std::optional<std::size_t> size;  ///< Otherwise every size that was measured,
  std::string memory;               ///< and likewise if this is empty.
  std::string metric;
  /// The worst figure allowed; or, with `rival`, the worst slowdown against that contender, as a ratio.
  double limit = 0;
  std::string rival;
};

/// The value that a profile gives an option.
struct Setting {
  std::string option;
  std::vector<std::string> values;
};

struct Profile {
  std::string file, name;
  bool measured = true;  ///< False in a template, whose figures no machine has been seen to reach.
  std::vector<Setting> settings;
  std::vector<Budget> budgets;
  std::vector<std::string> waived;  ///< Parts of the names of the validation's cases that `check` may be unable to run.

  [[nodiscard]] std::vector<std::string> values_of(std::string_view option) const;
  /// Names it in the context, unless it is empty.
  void sign(Results& results) const;
};

/// Throws UsageError, naming the file, the place and the cause. An empty path gives an empty profile.
/// With `has_workers`, or with workers of its own, it may name users' contenders. It starts no worker to check them.
Profile read_profile(const std::filesystem::path& path, bool has_workers = false);
Profile parse_profile(std::string_view text, const std::string& file, bool has_workers = false);

}  // namespace hetbench
