#include "results/headline.hpp"

#include <cmath>

#include <fmt/format.h>

#include "results/figures.hpp"
#include "results/format.hpp"

namespace hetbench {

std::optional<Lateness> lateness_of(const Case& one) {
  const auto metric = [&](const char* name) { return one.metrics.contains(name) ? one.metrics.at(name) : 0; };
  if (!one.metrics.contains("late") || metric("offered") <= 0) return {};
  return Lateness{metric("late"), metric("offered"), metric("deadline_ns"), metric("offered_per_second")};
}

std::string format_lateness(const Lateness& lateness) {
  const std::string counts = fmt::format("{:.0f} of {:.0f}", lateness.late, lateness.offered);
  return lateness.late == 0 ? counts : fmt::format("{} ({})", counts, format_figure("late_share", lateness.share()));
}

Headline headline_of(const Case& one) {
  if (lateness_of(one)) {
    // A p99 takes a thousand samples.
    for (const char* tail : {"p99_ns", "max_ns"}) {
      if (one.metrics.contains(tail)) return {tail, {one.metrics.at(tail)}};
    }
  }
  return {one.metric, one.estimate};
}

std::optional<Estimate> headline_ratio(const Case& one, const Case& other) {
  const auto by_rounds = paired_ratio(one.rounds, other.rounds);
  const Headline above = headline_of(one);
  const Headline below = headline_of(other);
  if (above.metric == one.metric && below.metric == other.metric) return by_rounds;
  if (above.metric != below.metric || below.estimate.value <= 0) return {};
  // Two pooled tails differ for certain only if the rounds differ the same way.
  return by_rounds.value_or(Estimate{}).moved_to(above.estimate.value / below.estimate.value);
}

std::optional<Estimate> estimate_of(const Case& one, const std::string& metric) {
  if (metric == one.metric) return one.estimate;
  if (const auto lateness = lateness_of(one); lateness && metric == late_share) return Estimate{lateness->share()};
  const auto found = one.metrics.find(metric);
  if (found == one.metrics.end()) return std::nullopt;
  Estimate estimate{found->second};
  const auto scale = [&](double middle, const Interval& ends) {
    if (middle > 0) estimate.interval = {estimate.value * ends.low / middle, estimate.value * ends.high / middle};
  };
  if (const double share = figure_of(metric).share; share != 0 && !one.histogram.buckets.empty()) {
    const Interval shares = percentile_interval(share, count(one.histogram));
    scale(quantile(one.histogram, share), {quantile(one.histogram, shares.low), quantile(one.histogram, shares.high)});
  } else if (metric == "messages_per_second" && one.metric == "bytes_per_second" && one.estimate.interval) {
    scale(one.estimate.value, *one.estimate.interval);
  }
  return estimate;
}

bool surprises(double ratio, double ratio_of_figures) {
  const double gap = std::abs(std::log(ratio / ratio_of_figures));
  const bool opposite = (ratio > 1) != (ratio_of_figures > 1);
  return gap > (opposite ? 0.02 : 0.05);
}

bool is_emulated(const Case& one) {
  return std::ranges::any_of(one.warnings,
                             [](const std::string& warning) { return warning.find("emulated") != std::string::npos; });
}

}  // namespace hetbench
