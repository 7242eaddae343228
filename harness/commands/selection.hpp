// The cases of stored runs that the command line asks about.
#pragma once

#include <regex.h>

#include "commands/plan.hpp"

namespace hetbench {

class Selection {
 public:
  /// By --suite, --via, --size, --memory and --wait, and the user's own benchmarks by `filter`, which means what
  /// Google Benchmark's does. Throws UsageError for a bad value.
  Selection(const PlanOptions& options, std::string_view filter);

  /// A size of 0 and an empty name stand for any.
  [[nodiscard]] bool admits(const CaseKey& key) const;
  /// With the floors of what is admitted.
  [[nodiscard]] Results of(Results results) const;
  /// An inconclusive judgement for each suite and size that was asked for, and that no admitted case has.
  [[nodiscard]] std::vector<Judgement> unmatched_in(const Results& results) const;

 private:
  std::vector<std::string> suites_, vias_, memory_, wait_;
  std::vector<std::size_t> sizes_;
  std::shared_ptr<regex_t> filter_;
  bool filter_excludes_;
};

}  // namespace hetbench
