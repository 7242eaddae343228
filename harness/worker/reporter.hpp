// Turns a record into each rank's outcome, with what every rank's kernel counted during its spikes.
#pragma once

#include <set>

#include "worker/kernel_log.hpp"
#include "worker/recorder.hpp"

namespace hetbench {

/// Each rank has one. Every call is collective, and may come from any one thread at a time.
class Reporter {
 public:
  Reporter(const Site& site, Outcome connection, KernelLog& log);

  struct Report {
    std::vector<Outcome> outcomes;  ///< By rank, and only on rank 0.
    bool is_last = false;
  };
  /// Rank 0 gives the record, and whether it is the last. The others give neither, and wait for it.
  Report report(const Record* record, bool is_last);

  /// Not collective. Makes the outcome of the whole slice that of its last interval.
  void leave_remainder(Outcome& whole, Report last);

 private:
  struct Window {
    Ticks from, to;
  };
  /// Those that are among the worst of the slice so far.
  std::vector<SlowTrip> worth_keeping(const Record& record);
  /// When rank 0's spikes were, on this rank's clock.
  std::vector<Window> share(const std::vector<SlowTrip>& spikes);
  std::map<std::string, double> usage_since_last();
  [[nodiscard]] Outcome outcome_of(const Record& record, const std::vector<SlowTrip>& spikes) const;

  const Clock clock_ = Clock::get();
  const Site& site_;
  Outcome connection_;
  KernelLog& log_;
  bool shares_clock_;
  std::multiset<Ticks> worst_;
  std::map<std::string, double> usage_;  ///< At the last report.
  Outcome reported_;                     ///< The sums of this rank's totals and times, in intervals before the last.
};

}  // namespace hetbench
