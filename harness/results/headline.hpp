// The figures by which a case is shown and ranked.
#pragma once

#include "results/results.hpp"

namespace hetbench {

/// How a case with a deadline kept it. Messages that were lost, or never sent, are among the late ones.
struct Lateness {
  double late, offered;
  double deadline_ns, offered_per_second;

  [[nodiscard]] double share() const { return late / offered; }
  /// The margins are for rounding: 7 in 1,000 are within 0.7%.
  [[nodiscard]] bool is_within(double most) const { return late <= most * offered * (1 + 1e-9); }
  /// Whether there were enough messages for that share to allow one, unless it is meant to allow none.
  [[nodiscard]] bool can_show(double most) const { return most == 0 || most * offered * (1 + 1e-9) >= 1; }
  /// Only then do two shares mean the same.
  [[nodiscard]] bool same_demand(const Lateness& other) const {
    return deadline_ns == other.deadline_ns && offered_per_second == other.offered_per_second;
  }
};

/// Absent in a suite that has no deadline.
std::optional<Lateness> lateness_of(const Case& one);

/// "341 of 9000 (3.8%)".
std::string format_lateness(const Lateness& lateness);

struct Headline {
  std::string metric;
  Estimate estimate;
};

/// The median of a case's rounds. With a deadline it is the tail of all samples instead, since a median of rounds
/// hides a stall in any fewer than half of them. Stalls come in bursts, so that tail has no interval.
Headline headline_of(const Case& one);

/// The headline of `one` over that of `other`, which shared its rounds.
std::optional<Estimate> headline_ratio(const Case& one, const Case& other);

/// Any figure of a case, with an interval if the case holds what one takes. That of a pooled percentile counts the
/// samples as independent.
std::optional<Estimate> estimate_of(const Case& one, const std::string& metric);

/// Whether a ratio that was taken round by round would surprise someone who divides the two figures.
bool surprises(double ratio, double ratio_of_figures);

/// Whether it may lose messages.
inline bool is_unreliable(const Case& one) { return one.metrics.contains("lost"); }

/// Whether it ran on an emulated device, and so says nothing about speed.
bool is_emulated(const Case& one);

}  // namespace hetbench
