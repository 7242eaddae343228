// Measures subjects in shuffled rounds. Every measuring command comes through here.
#pragma once

#include "rounds/pace.hpp"
#include "rounds/subject.hpp"

namespace hetbench {

/// Cases whose slices are taken next to each other, so that they meet the machine in the same state.
struct Group {
  /// For each case its one subject; or, in a comparison, the baseline's and then the candidate's.
  std::vector<std::vector<Subject*>> cases;
  /// Its slices are long, so after the pace's least rounds it takes part in only every third.
  bool sparse = false;
};

struct Step {
  double done;  ///< The share of the run, from 0 to 1.
  double seconds_left;
  std::size_t round;
};

/// Called between slices, and never during one.
using Progress = std::function<void(const Step&)>;

struct Schedule {
  std::vector<Group> groups;
  Pace pace;
  std::uint64_t seed = 0;
  WantsMore wants_more;  ///< Only in a comparison.

  /// These start and stop whatever processes last for an epoch. They throw only Interrupted.
  std::function<void(std::uint64_t seed)> begin_epoch = [](std::uint64_t /*seed*/) {};
  std::function<void()> end_epoch = [] {};

  Progress progress = [](const Step& /*step*/) {};
  /// If there is one, it is given `so_far()` after the first round and then every few seconds.
  std::function<void(Results)> interim;
  std::function<Results()> so_far;
};

/// Runs until no subject is live or the pace allows no more. Returns the signal that cut it short, or 0.
int run_rounds(const Schedule& schedule);

struct Measured {
  Results results;   ///< In a comparison, the candidate's.
  Results baseline;  ///< In a comparison only.
  int signal = 0;    ///< The one that cut the run short, if any.
};

}  // namespace hetbench
