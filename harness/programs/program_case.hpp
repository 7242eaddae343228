// A case whose every slice is a run of a user's program.
#pragma once

#include "programs/pairs.hpp"

namespace hetbench {

class ProgramCase : public Subject {
 public:
  /// If `first` has figures, they stand until a slice gives others.
  explicit ProgramCase(Case first) : case_(std::move(first)) {}

  [[nodiscard]] const Case& so_far() const final { return case_; }
  /// With the figures of its long slices if `length` is `long_only`, and otherwise of the others.
  [[nodiscard]] Case finish(SliceLength length) const;
  void warn(const std::string& warning);

 protected:
  /// Takes the case as one run of the program gave it. If it has no figure, this case ends for the same reason.
  std::optional<Observation> record(const Case& slice, SliceLength length = SliceLength::only);
  std::nullopt_t end(CaseStatus status, const std::string& reason);

 private:
  struct Series {
    std::string spans;
    std::vector<double> rounds;
    std::map<std::string, std::vector<double>> metrics, counters;
    std::uint64_t iterations = 0;
  };

  Case case_;
  Series usual_, long_;
};

/// The baseline's cases and the candidate's.
using ProgramCases = std::array<std::vector<ProgramCase*>, 2>;

/// Measures in turns the cases that both sides have. Every round is an epoch, since it has processes of its own.
Measured measure_in_turns(const ProgramCases& sides, const ProgramPair& pair, const Progress& progress,
                          const std::function<void(std::uint64_t seed)>& begin_round);

}  // namespace hetbench
