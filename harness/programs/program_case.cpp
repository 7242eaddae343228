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

Results results_of(const std::vector<ProgramCase*>& cases, bool incomplete) {
  Results results{.incomplete = incomplete};
  for (const ProgramCase* one : cases) results.cases.push_back(one->finish());
  return results;
}

}  // namespace

std::optional<Observation> ProgramCase::record(const Case& slice) {
  if (slice.status != CaseStatus::ok) return end(slice.status, slice.reason);
  rounds_.push_back(slice.estimate.value);
  for (const auto& [name, figure] : slice.metrics) metrics_[name].push_back(figure);
  for (const auto& [name, count] : slice.counters) counters_[name].push_back(count);
  iterations_ += slice.samples;
  return Observation{slice.estimate.value};
}

std::nullopt_t ProgramCase::end(CaseStatus status, const std::string& reason) {
  case_.status = status;
  case_.reason = valid_utf8(reason);
  return std::nullopt;
}

void ProgramCase::warn(const std::string& warning) { case_.warnings.push_back(valid_utf8(warning)); }

Case ProgramCase::finish() const {
  Case done = case_;
  if (done.status == CaseStatus::ok && !rounds_.empty()) {
    for (const auto& [name, figures] : metrics_) done.metrics[name] = median_of(figures).value;
    for (const auto& [name, counts] : counters_) done.counters[name] = median_of(counts).value;
    done.samples = iterations_;
    set_rounds(done, thinned(rounds_));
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
                                 .so_far = [&] { return results_of(sides[1], true); }});
  return {results_of(sides[1], signal != 0), results_of(sides[0], signal != 0), signal};
}

}  // namespace hetbench
