#include "stats/matching.hpp"

#include <algorithm>
#include <cmath>
#include <span>

namespace hetbench {
namespace {

/// Rounds whose baselines differ by more than about 20% never match.
constexpr double caliper = 0.2;
/// So a round's matches come from three runs at least, and no single run sets the level of a state.
constexpr std::size_t matches_per_round = 9, matches_per_run = 3;
/// The search takes the square of this. More rounds add little, since a run has a bias of its own.
constexpr std::size_t most_rounds = 64;

struct Round {
  double ratio;
  std::vector<double> controls;
};

struct Match {
  double distance;
  std::size_t run;
  double ratio;
};

struct MatchedRound {
  double ratio;
  std::vector<Match> matches;
};

std::vector<Round> rounds_of(const ControlledRun& run) {
  std::vector<Round> rounds(std::min(run.costs.size(), most_rounds));
  for (std::size_t kept = 0; kept < rounds.size(); ++kept) {
    const std::size_t at = kept * run.costs.size() / rounds.size();
    rounds[kept].ratio = run.costs[at] - run.controls[0][at];
    for (const std::vector<double>& control : run.controls) rounds[kept].controls.push_back(control[at]);
  }
  return rounds;
}

void keep_nearest(std::vector<Match>& matches, std::size_t count) {
  if (matches.size() <= count) return;
  std::ranges::nth_element(matches, matches.begin() + static_cast<std::ptrdiff_t>(count), {}, &Match::distance);
  matches.resize(count);
}

std::vector<Match> matches_for(const Round& round, std::size_t own_run, std::span<const std::vector<Round>> runs) {
  std::vector<Match> matches;
  std::vector<Match> in_run;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    if (run == own_run) continue;
    in_run.clear();
    for (const Round& other : runs[run]) {
      if (std::abs(other.controls[0] - round.controls[0]) > caliper) continue;
      double distance = 0;
      for (std::size_t at = 0; at < round.controls.size(); ++at)
        distance += std::abs(other.controls[at] - round.controls[at]);
      in_run.push_back({distance, run, other.ratio});
    }
    keep_nearest(in_run, matches_per_run);
    matches.insert(matches.end(), in_run.begin(), in_run.end());
  }
  keep_nearest(matches, matches_per_round);
  return matches;
}

/// Each match counts less the level of its own run.
RunLevel level_against(const std::vector<MatchedRound>& rounds, const std::vector<std::optional<RunLevel>>& levels) {
  std::vector<double> excesses;
  for (const MatchedRound& round : rounds) {
    std::vector<double> expected;
    expected.reserve(round.matches.size());
    for (const Match& match : round.matches)
      expected.push_back(match.ratio - levels[match.run].value_or(RunLevel{}).cost);
    std::ranges::sort(expected);
    excesses.push_back(round.ratio - expected[expected.size() / 2]);
  }
  return level_of(excesses);
}

}  // namespace

std::vector<std::optional<RunLevel>> matched_levels(const std::vector<ControlledRun>& runs) {
  std::vector<std::vector<Round>> rounds(runs.size());
  std::ranges::transform(runs, rounds.begin(), rounds_of);
  std::vector<std::vector<MatchedRound>> matched(runs.size());
  for (std::size_t run = 0; run < runs.size(); ++run) {
    for (const Round& round : rounds[run]) {
      std::vector<Match> matches = matches_for(round, run, std::span(rounds).first(runs.size() - 1));
      if (matches.size() == matches_per_round) matched[run].push_back({round.ratio, std::move(matches)});
    }
  }
  // A run that is matched with slowed ones looks too good. So the second pass takes off the levels that the first
  // found.
  std::vector<std::optional<RunLevel>> levels(runs.size());
  for (int pass = 0; pass < 2; ++pass) {
    const std::vector<std::optional<RunLevel>> known = levels;
    for (std::size_t run = 0; run < runs.size(); ++run) {
      if (matched[run].size() >= std::max(fewest_rounds, rounds[run].size() / 4))
        levels[run] = level_against(matched[run], known);
    }
  }
  return levels;
}

}  // namespace hetbench
