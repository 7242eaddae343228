#include "control/timeline.hpp"

#include <cmath>

namespace hetbench {
namespace {

/// It keeps the worst of both, so that no stall is lost however long the run.
TimePoint joined(const TimePoint& one, const TimePoint& next) {
  return {next.seconds, one.offered + next.offered, one.late + next.late, std::max(one.p50_ns, next.p50_ns),
          std::max(one.max_ns, next.max_ns)};
}

}  // namespace

void Timeline::add(const Outcome& first, TimePoint round, nanoseconds duration) {
  const bool is_timed = first.ended_ns != 0;
  const double ended_ns =
      is_timed ? first.ended_ns
               : static_cast<double>(nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count());
  if (!origin_ns_) origin_ns_ = is_timed ? first.began_ns : ended_ns - static_cast<double>(duration.count());

  round.seconds = std::round((ended_ns - *origin_ns_) / 1e6) / 1e3;
  round.p50_ns = std::round(round.p50_ns);
  round.max_ns = std::round(round.max_ns);
  if (rounds_ == most_points * rounds_in_point_) {
    for (std::size_t at = 0; at < most_points; at += 2) points_[at / 2] = joined(points_[at], points_[at + 1]);
    points_.resize(most_points / 2);
    rounds_in_point_ *= 2;
  }
  if (rounds_++ % rounds_in_point_ == 0) {
    points_.push_back(round);
  } else {
    points_.back() = joined(points_.back(), round);
  }

  for (const Spike& spike : first.spikes)
    spikes_.emplace_back(spike).due_ns = std::max(0.0, spike.due_ns - *origin_ns_);
  std::ranges::sort(spikes_, std::greater(), &Spike::length_ns);
  spikes_.resize(std::min(spikes_.size(), most_spikes));
}

void Timeline::put_in(Case& one) const {
  one.timeline = points_;
  one.spikes = spikes_;
  std::ranges::sort(one.spikes, {}, &Spike::due_ns);
}

}  // namespace hetbench
