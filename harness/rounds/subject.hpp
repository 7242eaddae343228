// What the scheduler measures.
#pragma once

#include <functional>

#include "results/results.hpp"

namespace hetbench {

/// A benchmark of the user's is measured in short slices, which are quick to give a verdict, but may miss a cost that
/// comes seldom, or see only cold memory. So a verdict needs a long slice that agrees with it.
enum class SliceLength : std::uint8_t {
  only,  ///< The subject has no other.
  brief,
  long_check,  ///< Long, to check what brief ones gave.
  long_only,   ///< Long, since brief ones have proved misleading.
};

/// What one slice gave.
struct Observation {
  double figure;    ///< Of the case's metric.
  Samples samples;  ///< Empty where no single operation is timed.
  /// The same figure, had no other process taken the CPU. Absent where that cannot be told.
  std::optional<double> undisturbed{};
  /// If `figure` is the median of several, which alternated with the other side's: those, in order.
  std::vector<double> repetitions{};
  /// The CPU time of one iteration, where that is to be judged as well.
  std::optional<double> cpu_ns{};
  SliceLength length = SliceLength::only;
};

/// One case in two builds, during the life of one set of processes. The two of a round were observed back to back.
struct Epoch {
  std::vector<Observation> baseline, candidate;
};

/// Called after each epoch for each case that both builds completed. A case is measured until this returns false.
using WantsMore = std::function<bool(const Case& identity, const Epoch& epoch)>;

/// Anything that gives a figure in a slice: a case of a team of workers, a benchmark of a program, or a command.
class Subject {
 public:
  virtual ~Subject() = default;

  /// What it is, and whether it has failed or been skipped.
  [[nodiscard]] virtual const Case& so_far() const = 0;
  /// Measures one slice. If that gives no figure, the case has ended and says why. Throws only Interrupted.
  virtual std::optional<Observation> measure(std::uint64_t seed) = 0;
  /// Once every subject of its group has had the round.
  virtual void end_round() {}

  [[nodiscard]] bool live() const { return !settled_ && so_far().status == CaseStatus::ok; }
  /// It needs no more slices.
  void settle() { settled_ = true; }

 private:
  bool settled_ = false;
};

}  // namespace hetbench
