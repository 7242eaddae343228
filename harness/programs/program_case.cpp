#include "programs/program_case.hpp"

#include "results/named_case.hpp"

namespace hetbench {
namespace {

/// A long gate saves evenly spaced rounds, as a long run does.
std::vector<double> thinned(const std::vector<double>& rounds) {
  constexpr std::size_t most_kept = 5000;
  const std::size_t step = (rounds.size() + most_kept - 1) / most_kept;
  std::vector<double> kept;
  for (std::size_t at = 0; at < rounds.size(); at += step) kept.push_back(rounds[at]);
  return kept;
}

Results results_of(const std::vector<ProgramCase*>& cases, const ProgramPair& pair, bool incomplete) {
  Results results{.incomplete = incomplete};
  for (const ProgramCase* one : cases) results.cases.push_back(one->finish(pair.length_for(one->so_far())));
  return results;
}

}  // namespace

std::optional<Observation> ProgramCase::record(const Case& slice, SliceLength length) {
  if (slice.status != CaseStatus::ok) return end(slice.status, slice.reason);
  Series& series = length == SliceLength::long_check || length == SliceLength::long_only ? long_ : usual_;
  series.spans = slice.spans;
  series.rounds.push_back(slice.estimate.value);
  for (const auto& [name, figure] : slice.metrics) series.metrics[name].push_back(figure);
  for (const auto& [name, count] : slice.counters) series.counters[name].push_back(count);
  series.iterations += slice.samples;
  return Observation{.figure = slice.estimate.value, .length = length};
}

std::nullopt_t ProgramCase::end(CaseStatus status, const std::string& reason) {
  case_.status = status;
  case_.reason = valid_utf8(reason);
  return std::nullopt;
}

void ProgramCase::warn(const std::string& warning) { case_.warnings.push_back(valid_utf8(warning)); }

Case ProgramCase::finish(SliceLength length) const {
  const Series& series = length == SliceLength::long_only ? long_ : usual_;
  Case done = case_;
  if (done.status == CaseStatus::ok && !series.rounds.empty()) {
    for (const auto& [name, figures] : series.metrics) done.metrics[name] = median(figures);
    for (const auto& [name, counts] : series.counters) done.counters[name] = median(counts);
    done.spans = series.spans;
    done.samples = series.iterations;
    set_rounds(done, thinned(series.rounds));
  } else if (done.status == CaseStatus::ok && done.rounds.empty()) {
    done.status = CaseStatus::skipped;
    done.reason = "the run was interrupted before its first round";
  }
  return done;
}

Measured measure_in_turns(const ProgramCases& sides, const ProgramPair& pair, const Progress& progress,
                          const std::function<void(std::uint64_t seed)>& begin_round) {
  std::map<std::string, ProgramCase*> baselines;
  for (ProgramCase* one : sides[0]) baselines[one->so_far().name] = one;
  Group group;
  for (ProgramCase* candidate : sides[1]) {
    const auto baseline = baselines.find(candidate->so_far().name);
    if (baseline != baselines.end()) group.cases.push_back({baseline->second, candidate});
  }
  const int signal = run_rounds({.groups = {group},
                                 .pace = {.budget = pair.time},
                                 .seed = pair.seed,
                                 .wants_more = pair.wants_more,
                                 .begin_epoch = begin_round,
                                 .progress = progress,
                                 .interim = pair.interim,
                                 .so_far = [&] { return results_of(sides[1], pair, true); }});
  return {results_of(sides[1], pair, signal != 0), results_of(sides[0], pair, signal != 0), signal};
}

}  // namespace hetbench
