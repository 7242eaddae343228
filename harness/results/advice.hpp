// What to use. The terminal, the report and the exports only put this into words.
#pragma once

#include "results/ranking.hpp"

namespace hetbench {

/// A case, and the run that measured it.
struct RunCase {
  std::size_t run;        ///< A later run has a higher number.
  std::string contender;  ///< Its `via`, and whatever else sets it apart.
  const Case* measured;
};

/// By how much one contender is ahead of another.
struct Margin {
  Estimate factor;                 ///< Over 1.
  std::optional<std::size_t> run;  ///< In whose rounds it was taken. Without one, it is the ratio of two runs' figures.
  double of_figures;               ///< The same ratio of their newest figures, which is what a reader sees.
};

/// For one suite, size and locality. Each contender is given with its newest figure.
struct Advice {
  std::string locality;
  std::vector<RunCase> leaders{};  ///< All that no other beats, the best figure first. Never empty.
  std::optional<RunCase> next{};   ///< The closest that the first leader beats.
  std::optional<Margin> margin{};  ///< Over `next`. Absent where missed deadlines decide, as those are counted.

  [[nodiscard]] const Case& best() const { return *leaders.front().measured; }
  [[nodiscard]] bool contested() const { return leaders.size() > 1 || next; }
  /// Whether even the leaders missed their deadline.
  [[nodiscard]] bool all_late() const;
};

/// `cases` are of one machine and set-up, floors and failures included. The advice is in the order of their suites
/// and sizes. A contender for a wider locality may serve a narrower one too, but a network is never advised within a
/// host for want of anything else. Speed is no reason to give up delivery, so an unreliable contender counts only
/// where there is no other.
std::vector<Advice> advise(const std::vector<RunCase>& cases);

/// Whoever leads most often at one locality.
struct Champions {
  std::string locality;
  std::vector<std::string> contenders{};
  std::size_t comparisons = 0;  ///< With none, `contenders` are all that were advised, for lack of a rival.
  std::size_t leads = 0;        ///< How many of them each one led,
  std::size_t wins = 0;         ///< and how many of those the first led alone.
};

/// For each locality of the advice, the nearest first. To miss a deadline less often than others counts for nothing.
std::vector<Champions> champions_of(const std::vector<Advice>& advice);

}  // namespace hetbench
