// What the statistics allow a report to say.
#pragma once

#include "export/setups.hpp"

namespace hetbench::report {

using history::Figure;
using history::History;
using history::Setup;

/// The newest figure of `history` against its baseline, in the same run. Over 1 is worse.
std::optional<Estimate> overhead_of(const History& history, const Setup& setup);

struct Regression {
  std::size_t run, since;
  Judgement judgement;  ///< Of the worst link, where there are several.
};

/// What the gate finds between each run of a case and the one before.
class Regressions {
 public:
  explicit Regressions(const std::vector<StoredRun>& runs) : runs_(runs) {}

  std::vector<Regression> in(const History& history);

 private:
  const std::map<CaseKey, Judgement>& between(std::size_t since, std::size_t run);

  const std::vector<StoredRun>& runs_;
  /// The gate judges whole runs, since it corrects for the number of their cases. Each pair is judged once.
  std::map<std::pair<std::size_t, std::size_t>, std::map<CaseKey, Judgement>> found_;
};

}  // namespace hetbench::report
