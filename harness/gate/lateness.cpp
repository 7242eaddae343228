#include "gate/lateness.hpp"

#include <cmath>

#include <fmt/format.h>

#include "results/figures.hpp"
#include "results/format.hpp"
#include "results/headline.hpp"

namespace hetbench {
namespace {

/// A scheduler or a hypervisor takes the CPU away for up to about this long, and all that is due meanwhile is late.
constexpr double stall_seconds = 0.02;
/// The threshold is taken of at least this share, since nothing but 0 is within 5% of 0.
constexpr double least_share = 0.01;
/// Noise excuses no greater rise of the share.
constexpr double most_excused = 0.05;

}  // namespace

Judgement judge_lateness(const Case& before, const Case& after, double threshold, const Circumstances& circumstances) {
  const Lateness then = *lateness_of(before);
  const Lateness now = *lateness_of(after);
  Judgement judgement{
      .key = after.key(), .metric = std::string(late_share), .reference = then.share(), .value = now.share()};
  if (!now.same_demand(then)) {
    judgement.reason = "the offered rates or the deadlines differ";
    return judgement;
  }
  judgement.reason = fmt::format("{:.0f} of {:.0f} missed the deadline of {}, against {:.0f} of {:.0f}", now.late,
                                 now.offered, format_figure("deadline_ns", now.deadline_ns), then.late, then.offered);

  // Late messages come in bursts. If bursts of up to `size` come at random, a count varies by at most `size` times its
  // mean. This is the standard deviation that follows for the difference of the two shares.
  const auto noise = [&](double share, double size) {
    return std::sqrt(size * (share / now.offered + then.share() / then.offered));
  };
  const double slice = now.offered / static_cast<double>(std::max<std::size_t>(1, after.rounds.size()));
  const double burst = std::max(1.0, std::min(now.offered_per_second * stall_seconds, slice));
  const double allowed = then.share() + threshold * std::max(then.share(), least_share);
  // Between separate runs nothing shows that a rise was the machine's, so there it is never excused.
  const double excused = circumstances.interleaved ? std::min(2 * noise(now.share(), burst), most_excused) : 0;
  if (now.share() <= allowed + excused) {
    judgement.verdict = Verdict::pass;
    if (now.share() > allowed) judgement.reason += "; chance stalls explain that";
    return judgement;
  }

  judgement.slowdown = {now.share() / std::max(then.share(), 1 / std::max(then.offered, now.offered))};
  const double own = std::max(0.0, now.share() - std::max(0.0, circumstances.floor_rise));
  // Workers that are badly placed can be late for their whole epoch.
  const auto epochs = static_cast<double>(circumstances.epochs);
  const double spread = noise(own, epochs > 0 ? std::max(burst, now.offered / epochs) : burst);
  if (own > allowed + 3 * spread) {
    judgement.verdict = Verdict::regression;
  } else {
    judgement.reason += own < now.share() ? "; the floor was late more often too" : "; a few stalls could explain that";
  }
  return judgement;
}

}  // namespace hetbench
