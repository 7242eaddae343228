// The cases of one contender in one build, as subjects of the scheduler.
#pragma once

#include "control/black_hole.hpp"
#include "control/cpu_sweep.hpp"
#include "control/run.hpp"
#include "control/tally.hpp"

namespace hetbench {

/// What is known of the path between a plan's hosts. It is searched once, at the first failure of any case.
struct PathFindings {
  bool searched = false;
  std::optional<BlackHole> black_hole;
};

/// The cases of one contender in one build. They share one team of workers, so one case's failure may end others.
class TeamCases {
 public:
  class Member : public Subject {
   public:
    Member(TeamCases& owner, Slice slice, Tally tally)
        : owner_(owner), slice_(std::move(slice)), tally_(std::move(tally)) {}

    [[nodiscard]] const Case& so_far() const override { return tally_.so_far(); }
    std::optional<Observation> measure(std::uint64_t seed) override;
    void end_round() override { tally_.end_round(); }
    [[nodiscard]] Case finish() const;

   private:
    friend class TeamCases;
    TeamCases& owner_;
    Slice slice_;
    Tally tally_;
    /// Flows run together, so the first of their cases to be measured in a round leaves the others their outcomes.
    std::vector<Outcome> waiting_;
    std::optional<CpuSweep> sweep_;  ///< In the `cores` suite.
  };

  /// The version of the contender's library goes into `results`.
  TeamCases(const Plan& plan, const Contender& contender, std::vector<Placement> ranks, Results& results,
            PathFindings& path)
      : plan_(plan), contender_(contender), ranks_(std::move(ranks)), results_(results), path_(path) {}

  Member& add(const SuiteInfo& suite, const Slice& slice);

  /// Starts new workers, unless no case is live. If either fails, the cases say so.
  void start();
  void stop();

 private:
  std::optional<Observation> measure(Member& member);
  /// Measures a round and adds it to the case's tally. Returns each rank's outcome, and their samples.
  std::pair<std::vector<Outcome>, Samples> add_round(Member& member);
  /// Each rank's outcome for this case.
  std::vector<Outcome> outcomes_of(Member& member);
  /// Fails the case, and those that would each wait out a timeout for the same cause.
  void fail(Member& member, std::string reason, bool timed_out);
  void end_all(CaseStatus status, const std::string& reason);

  const Plan& plan_;
  const Contender& contender_;
  std::vector<Placement> ranks_;
  Results& results_;
  PathFindings& path_;
  std::deque<Member> members_;
  std::optional<Team> team_;
  bool has_measured_ = false;
};

}  // namespace hetbench
