// What the statistics allow a report to say.
#pragma once

#include "report/setups.hpp"
#include "results/ranking.hpp"

namespace hetbench::report {

/// What to use for one suite, size and locality.
struct Advice {
  std::size_t run;
  std::string locality;
  Cases leaders{};  ///< The best, and then all that it does not clearly beat.
  /// The closest that it clearly beats, if any, and by what factor. The interval of that lies above 1.
  const Case* next = nullptr;
  Estimate margin{};
};

/// Only cases that shared their rounds are compared: for each suite and size, those of one run.
std::vector<Advice> advise(const Setup& setup);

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
