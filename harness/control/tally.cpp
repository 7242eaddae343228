#include "control/tally.hpp"

#include <cmath>

#include <fmt/format.h>

#include "contenders/catalog.hpp"
#include "os/quota.hpp"
#include "results/headline.hpp"
#include "results/ranking.hpp"

namespace hetbench {
namespace {

using Totals = std::map<std::string, double>;

constexpr const char* publish_time = "publish_ns";

double get(const Totals& totals, const std::string& name) { return totals.contains(name) ? totals.at(name) : 0; }

void warn(Case& one, const std::string& warning) {
  if (std::ranges::count(one.warnings, warning) == 0) one.warnings.push_back(warning);
}

/// A quota that throttled the workers also looks like contention and noise, so its warning stands in for those.
const std::string* quota_warning_of(const Case& one) {
  const auto found =
      std::ranges::find_if(one.warnings, [](auto& text) { return text.starts_with(quota_warning_start); });
  return found == one.warnings.end() ? nullptr : &*found;
}

bool is_continuous(const Slice& slice) { return slice.interval.count() != 0; }

nanoseconds round_length(const Slice& slice) { return is_continuous(slice) ? slice.interval : slice.duration; }

const char* metric_of(Shape shape, const Slice& slice) {
  if (shape == Shape::stream) return "bytes_per_second";
  if (shape == Shape::shares) return "overlap_share";
  const bool tail_in_each_round = slice.rate * std::chrono::duration<double>(round_length(slice)).count() >= 999.5;
  return shape == Shape::open_loop && tail_in_each_round ? "round_p99_ns" : "p50_ns";
}

constexpr std::array percentiles{std::pair{"p50_ns", 0.5}, std::pair{"p99_ns", 0.99}, std::pair{"p999_ns", 0.999},
                                 std::pair{"p9999_ns", 0.9999}};

/// For the round that was just added. A percentile that any round has too few samples for is dropped for good.
void add_round_metrics(Case& one, const Samples& samples) {
  for (const auto& [name, share] : percentiles) {
    if (one.metric.ends_with(name) || (one.rounds.size() > 1 && !one.round_metrics.contains(name))) continue;
    if (const auto ns = supported_quantile(samples, share)) {
      one.round_metrics[name].push_back(std::round(*ns * 10) / 10);
    } else {
      one.round_metrics.erase(name);
    }
  }
}

void add_time_metrics(Case& done) {
  const Samples& samples = done.histogram;
  done.samples = count(samples);
  for (const auto& [name, share] : percentiles) {
    if (const auto ns = supported_quantile(samples, share)) done.metrics[name] = *ns;
  }
  done.metrics["min_ns"] = samples.min_ns;
  done.metrics["max_ns"] = samples.max_ns;
  done.metrics["mean_ns"] = samples.sum_ns / static_cast<double>(done.samples);
}

/// The ratio of the floor's slow rounds to its fast ones, leaving out a tenth at each end.
double swing(std::vector<double> rounds) {
  std::ranges::sort(rounds);
  const std::size_t cut = rounds.size() / 10;
  return rounds[cut] > 0 ? rounds[rounds.size() - 1 - cut] / rounds[cut] : 1;
}

const Case* find(std::span<const Case> cases, std::string_view via, std::size_t variant) {
  const auto found = std::ranges::find_if(cases, [&](const Case& other) {
    return other.via == via && other.variant == variant && other.status == CaseStatus::ok;
  });
  return found == cases.end() ? nullptr : &*found;
}

/// What the floor, which no library slows, shows of the machine.
void warn_of_noise(Case& one, const Case& floor) {
  if (const std::string* quota = quota_warning_of(floor)) return warn(one, *quota);
  if (quota_warning_of(one) != nullptr) return;
  // Tails and shares swing by their nature.
  const bool steady = one.metric == "p50_ns" || one.metric == "bytes_per_second";
  if (steady && swing(floor.rounds) > 1.5) {
    warn(one, "the machine was noisy: the floor moved over 1.5x between rounds, so trust ratios more than figures");
  }
  if (one.metric == "round_p99_ns" && floor.estimate.value > 4 * quantile(floor.histogram, 0.5)) {
    warn(one, "the machine's own stalls set the tail: even the floor's p99 is over 4x its p50, so compare p50 too");
  }
}

/// Each rank is compared with the same rank, since two hosts may well name their adapters differently.
void warn_of_other_adapters(Case& one, std::span<const Case> cases) {
  for (const Case& other : cases) {
    if (!one.is_rdma || !other.is_rdma || other.status != CaseStatus::ok || other.variant != one.variant) continue;
    for (std::size_t rank = 0; rank < std::min(one.adapters.size(), other.adapters.size()); ++rank) {
      const auto [first, second] = std::minmax(one.adapters[rank], other.adapters[rank]);
      if (first.empty() || first == second) continue;
      warn(one, fmt::format("contenders used different RDMA adapters, {} and {}, so their figures do not compare",
                            first, second));
    }
  }
}

void add_ratios(Case& one, std::span<const Case> cases) {
  const auto add_ratio = [&](std::string_view via) {
    const Case* other = find(cases, via, one.variant);
    const auto ratio = other != nullptr ? paired_ratio(one.rounds, other->rounds) : std::nullopt;
    if (ratio) one.ratios[other->via] = *ratio;
    return ratio;
  };
  const Contender& contender = *std::ranges::find(all_contenders(), one.via, &Contender::name);
  // The best rival is the one against which this case looks worst or, with a deadline, the one that ranks first.
  for (const std::string_view rival : contender.rivals) {
    const auto ratio = add_ratio(rival);
    if (!ratio) continue;
    if (one.baseline.empty()) one.baseline = rival;
    const bool better = lateness_of(one) ? standing_of(find(cases, rival, one.variant)) <
                                               standing_of(find(cases, one.baseline, one.variant))
                                         : (ratio->value > one.ratios[one.baseline].value) == one.lower_is_better();
    if (better) one.baseline = rival;
  }
  if (add_ratio(contender.raw)) one.baseline = contender.raw;
  if (const auto ratio = add_ratio(contender.floor)) {
    one.floor = contender.floor;
    if (one.route == "in_place" && one.suite != "handoff" && (ratio->value < 1) == one.lower_is_better()) {
      warn(one, "it hands messages over in place, and so passes the floor, which copies them; see the handoff suite");
    }
  }
  if (const Case* plain = find(cases, one.via, cases.front().variant); plain != nullptr && plain != &one) {
    one.variant_ratio = paired_ratio(one.rounds, plain->rounds);
  }
}

}  // namespace

Tally::Tally(Case identity, const SuiteInfo& suite, const Slice& slice)
    : case_(std::move(identity)), shape_(suite.shape), slice_(slice) {
  case_.spans = suite.spans;
  case_.metric = metric_of(shape_, slice);
  if (!slice.flows.empty() || is_continuous(slice) || slice.spike_threshold.count() != 0) timeline_.emplace();
}

Samples Tally::add(const std::vector<Outcome>& outcomes, std::optional<double> figure) {
  Totals totals;
  Samples samples;
  case_.cpu.resize(outcomes.size());
  for (std::size_t rank = 0; rank < outcomes.size(); ++rank) {
    const Outcome& outcome = outcomes[rank];
    for (const auto& [name, total] : outcome.totals) totals[name] += total;
    if (!outcome.samples.buckets.empty()) samples = pooled(samples, outcome.samples);
    for (const std::string& warning : outcome.warnings) warn(case_, warning);
    case_.cpu[rank].cpu_seconds += outcome.cpu_ns / 1e9;
    case_.cpu[rank].wall_seconds += outcome.wall_ns / 1e9;
    case_.cpu[rank].queued_seconds += outcome.queued_ns / 1e9;
  }
  case_.transport = outcomes.at(0).transport;
  if (std::ranges::any_of(outcomes, [](const Outcome& rank) { return !rank.adapter.empty(); })) {
    case_.adapters.clear();
    for (const Outcome& rank : outcomes) case_.adapters.push_back(rank.adapter);
    case_.is_rdma = std::ranges::any_of(outcomes, &Outcome::is_rdma);
  }
  if (!outcomes[0].spans.empty()) case_.spans = outcomes[0].spans;
  ++routes_[outcomes[0].route];

  if (shape_ == Shape::stream) {
    if (get(totals, "timed_ns") <= 0) throw std::runtime_error("a slice was not timed");
    // Only what arrived counts. The worker of a gate's baseline may tell only how much did over the whole slice.
    if (totals.contains("arrived")) {
      totals["messages"] = totals["arrived"];
    } else if (totals.contains("lossy")) {
      totals["messages"] *= totals["received"] / totals["sent"];
    }
    case_.rounds.push_back(totals["messages"] * static_cast<double>(case_.size) * 1e9 / totals["timed_ns"]);
    if (totals.contains(publish_time)) case_.round_metrics[publish_time].push_back(totals[publish_time]);
  } else if (shape_ == Shape::shares) {
    case_.rounds.push_back((totals["sender_share"] + totals["receiver_share"]) / 2);
  } else {
    add_times(samples, figure);
  }
  for (const auto& [name, total] : totals) {
    totals_[name] += total;
    if (name.ends_with("_share")) shares_[name].push_back(total);
  }
  if (timeline_) {
    const double median_ns = samples.buckets.empty() ? 0 : quantile(samples, 0.5);
    timeline_->add(outcomes[0], {0, totals["offered"], totals["late"], median_ns, samples.max_ns}, slice_.duration);
  }
  return samples;
}

void Tally::add_times(const Samples& samples, std::optional<double> figure) {
  if (!samples.buckets.empty()) {
    case_.rounds.push_back(figure.value_or(quantile(samples, case_.metric == "round_p99_ns" ? 0.99 : 0.5)));
    add_round_metrics(case_, samples);
    case_.histogram = pooled(case_.histogram, samples);
    return;
  }
  if (slice_.flows.empty() && !is_continuous(slice_)) throw std::runtime_error("no message of a slice arrived");
  // A slow flow may lose all the few messages of a slice, and a link may be down for an interval. Those messages are
  // late, and took at least this long.
  case_.rounds.push_back(static_cast<double>(std::max(round_length(slice_), slice_.deadline).count()));
  case_.round_metrics.clear();
}

void Tally::end_round() {
  std::vector<std::vector<double>*> series{&case_.rounds};
  for (auto* named : {&case_.round_metrics, &shares_}) {
    for (auto& [name, figures] : *named) series.push_back(&figures);
  }
  if (rounds_ended_++ % round_step_ != 0) {
    for (std::vector<double>* figures : series) figures->pop_back();
  } else if (case_.rounds.size() == most_rounds_kept) {
    round_step_ *= 2;
    for (std::vector<double>* figures : series) {
      for (std::size_t at = 0; at < figures->size(); at += 2) (*figures)[at / 2] = (*figures)[at];
      figures->resize((figures->size() + 1) / 2);
    }
  }
}

void Tally::end(CaseStatus status, const std::string& reason) {
  if (case_.status != CaseStatus::ok) return;
  case_.status = status;
  case_.reason = reason;
}

void Tally::add_open_loop_metrics(Case& done) const {
  const double achieved = get(totals_, "issued") * 1e9 / get(totals_, "timed_ns");
  done.metrics["offered_per_second"] = slice_.rate;
  done.metrics["achieved_per_second"] = achieved;
  done.metrics["late"] = get(totals_, "late");
  done.metrics["offered"] = get(totals_, "offered");
  done.metrics["deadline_ns"] = static_cast<double>(slice_.deadline.count());
  if (slice_.spike_threshold.count() != 0) {
    done.metrics["spikes"] = get(totals_, "spikes");
    done.metrics["spike_threshold_ns"] = static_cast<double>(slice_.spike_threshold.count());
  }
  if (timeline_) timeline_->put_in(done);
  if (achieved < 0.95 * slice_.rate) warn(done, "the offered rate was not achieved");
  if (!done.metrics.contains("p99_ns")) {
    warn(done, slice_.flows.empty() ? "too few messages for a p99: give more --time or --rate"
                                    : "too few messages for a p99: give more --time");
  }
}

Case Tally::finish() const {
  Case done = case_;
  if (done.status == CaseStatus::ok && done.rounds.empty()) {
    done.status = CaseStatus::skipped;
    done.reason = "the run was interrupted before its first round";
  }
  if (done.status == CaseStatus::ok && timeline_ && done.histogram.buckets.empty()) {
    done.status = CaseStatus::failed;
    done.reason = slice_.flows.empty() ? "no message came back" : "no message of this flow arrived";
  }
  // What a continuous run saw before it failed may tell why.
  const bool keeps_figures = is_continuous(slice_) && !done.histogram.buckets.empty();
  if (done.status != CaseStatus::ok && !keeps_figures) return done;

  done.estimate = median_of(done.rounds);
  if (!done.estimate.interval) warn(done, "too few rounds for an interval, so no winner is called");
  done.route = std::ranges::max_element(routes_, {}, [](const auto& route) { return route.second; })->first;
  if (shape_ == Shape::stream) {
    done.samples = static_cast<std::uint64_t>(get(totals_, "messages"));
    done.metrics["messages_per_second"] = done.estimate.value / static_cast<double>(done.size);
    if (done.round_metrics.contains(publish_time))
      done.metrics[publish_time] = median(done.round_metrics[publish_time]);
  } else if (shape_ == Shape::shares) {
    done.samples = std::max(done.rounds.size(), rounds_ended_);
  } else {
    add_time_metrics(done);
  }
  for (const auto& [name, shares] : shares_) done.metrics[name] = median(shares);
  if (totals_.contains("bulk_ns")) {
    done.metrics["bulk_bytes_per_second"] = get(totals_, "bulk_bytes") * 1e9 / get(totals_, "bulk_ns");
  }
  // This replaces a pooled p50, which leans to the machine's fast periods, as they hold more samples.
  done.metrics[done.metric] = done.estimate.value;
  if (shape_ == Shape::open_loop) add_open_loop_metrics(done);
  if (done.status != CaseStatus::ok) done.reason += fmt::format(", after {:.1f} s", done.timeline.back().seconds);
  if (slice_.buffers == 1) done.metrics["buffers"] = 1;
  if (totals_.contains("reconnect_ns")) {
    done.metrics["reconnect_mean_ns"] = get(totals_, "reconnect_ns") / static_cast<double>(done.samples);
  }
  if (totals_.contains("lossy")) {
    done.metrics["lost"] = std::max(0.0, get(totals_, "sent") - get(totals_, "received"));
    done.metrics["lost_share"] = done.metrics["lost"] / std::max(1.0, get(totals_, "sent"));
    if (done.metrics["lost"] > 0) warn(done, "messages were lost");
  }
  if (std::ranges::any_of(done.cpu, &CpuTime::contended) && quota_warning_of(done) == nullptr) {
    warn(done, "the CPUs were contended: a worker spent over a tenth of its time waiting for one");
  }
  return done;
}

std::optional<double> undisturbed_rate(double rate, const std::vector<Outcome>& outcomes) {
  const Totals& totals = outcomes.at(0).totals;
  if (!totals.contains("stall_ns")) return {};
  double taken_ns = 0;
  for (const Outcome& rank : outcomes) {
    // A rank's CPU time includes its library's threads, so waiting for those is not excused.
    const double ns = std::min(rank.queued_ns, rank.wall_ns - rank.cpu_ns);
    if (CpuTime{.wall_seconds = rank.wall_ns / 1e9, .queued_seconds = ns / 1e9}.contended()) taken_ns += ns;
  }
  const double timed_ns = get(totals, "timed_ns");
  const double left_ns = timed_ns - std::min(taken_ns, totals.at("stall_ns"));
  return left_ns > 0 ? rate * timed_ns / left_ns : rate;
}

void relate(std::span<Case> cases) {
  for (Case& one : cases) {
    if (one.status != CaseStatus::ok) continue;
    add_ratios(one, cases);
    warn_of_other_adapters(one, cases);
    if (const Case* floor = find(cases, machine_floor, one.variant)) warn_of_noise(one, *floor);
  }
}

}  // namespace hetbench
