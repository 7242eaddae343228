#include "hosts/outliers.hpp"

#include <array>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "results/any_link.hpp"
#include "results/format.hpp"

namespace hetbench {
namespace {

using Link = std::pair<std::string, std::string>;

constexpr int confirmations = 3;
/// With so many links found bad, the fault is a wide one, and measuring each of the rest again would take too long.
constexpr std::size_t most_confirmed = 20;

/// A way in which a link can be bad.
struct Symptom {
  double least_factor;
  /// Higher is worse. `kindly` gives the best that the measurement allows.
  std::optional<double> (*cost)(const Case& one, bool kindly);
  std::string (*describe)(const Case& one);
};

std::optional<double> metric_of(const Case& one, const char* name) {
  return one.metrics.contains(name) ? std::optional(one.metrics.at(name)) : std::nullopt;
}

const std::array symptoms{
    // Loss counts from about 1%, and from five messages.
    Symptom{10,
            [](const Case& one, bool kindly) -> std::optional<double> {
              const auto share = metric_of(one, "lost_share");
              if (!share) return {};
              return (kindly && metric_of(one, "lost") < 5 ? 0 : *share) + 0.001;
            },
            [](const Case& one) { return format_figure("lost_share", one.metrics.at("lost_share")) + " lost"; }},
    Symptom{1.5,
            [](const Case& one, bool kindly) -> std::optional<double> {
              if (one.metric.ends_with("_share")) return {};
              const double value = one.estimate.value;
              const Interval range =
                  kindly ? one.estimate.interval.value_or(Interval{value, value}) : Interval{value, value};
              return one.lower_is_better() ? std::max(range.low, 1e-3) : 1 / std::max(range.high, 1e-3);
            },
            [](const Case& one) { return format_figure(one.metric, one.estimate.value); }},
    // A reliable transport turns loss into stalls, which leave the median as it was.
    Symptom{10, [](const Case& one, bool /*kindly*/) { return metric_of(one, "mean_ns"); },
            [](const Case& one) { return "a mean of " + format_figure("mean_ns", one.metrics.at("mean_ns")); }},
};

struct Suspicion {
  const Symptom* symptom;
  Case* suspect;
  const Case* typical;
  double factor;  ///< That it must be worse by.
};

Link link_of(const Case& one) { return {one.source, one.target}; }

bool is_worse(const Suspicion& suspicion, const Case& suspect, const Case& typical) {
  const auto cost = suspicion.symptom->cost(suspect, true);
  const auto usual = suspicion.symptom->cost(typical, false);
  return cost && usual && *cost > *usual * suspicion.factor;
}

/// `group` is one case, on each link where it was measured.
void suspect(const Symptom& symptom, std::vector<Case*> group, std::map<Link, std::vector<Suspicion>>& suspicions) {
  std::erase_if(group,
                [&](const Case* one) { return one->status != CaseStatus::ok || !(symptom.cost(*one, false) > 0); });
  if (group.size() < 2) return;
  const auto level = [&](const Case* one) { return std::log(*symptom.cost(*one, false)); };
  std::ranges::sort(group, {}, level);
  // Among few hosts, one that is bad spoils half of the links or more.
  const bool many = group.size() >= 10;
  const Case* typical = group[(group.size() - 1) / (many ? 2 : 4)];
  std::vector<double> deviations;
  deviations.reserve(group.size());
  for (const Case* one : group) deviations.push_back(std::abs(level(one) - level(typical)));
  // Four standard deviations, estimated robustly, so that links that cross more switches are not all named.
  const double spread = many ? std::exp(4 * 1.4826 * median_of(deviations).value) : 1;
  for (Case* one : group) {
    const Suspicion suspicion{&symptom, one, typical, std::max(symptom.least_factor, spread)};
    if (is_worse(suspicion, *one, *typical)) suspicions[link_of(*one)].push_back(suspicion);
  }
}

const Case* like(const Case& one, const std::vector<Case>& cases) {
  const auto found = std::ranges::find(cases, on_any_link(one), on_any_link);
  return found == cases.end() || found->status != CaseStatus::ok ? nullptr : &*found;
}

/// Drops the suspicions that do not hold again.
void confirm(const Link& link, std::vector<Suspicion>& suspicions, const Remeasure& remeasure) {
  for (int turn = 0; turn < confirmations && !suspicions.empty(); ++turn) {
    const std::vector<Case> again = remeasure(link.first, link.second);
    const std::vector<Case> usual = remeasure(suspicions[0].typical->source, suspicions[0].typical->target);
    std::erase_if(suspicions, [&](const Suspicion& suspicion) {
      const Case* suspect = like(*suspicion.suspect, again);
      const Case* typical = like(*suspicion.suspect, usual);
      if (suspect == nullptr && !again.empty()) return false;  // It has gone from bad to failing.
      if (suspect != nullptr && is_worse(suspicion, *suspect, typical != nullptr ? *typical : *suspicion.typical))
        return false;
      const std::string warning = "a link that looked bad was not confirmed to be when measured again";
      if (std::ranges::count(suspicion.suspect->warnings, warning) == 0) suspicion.suspect->warnings.push_back(warning);
      return true;
    });
  }
}

std::string reason_of(const Suspicion& suspicion) {
  const Case& one = *suspicion.suspect;
  return fmt::format("{} over {}: {}, against a typical {}", label_of(one.key()), one.via,
                     suspicion.symptom->describe(one), suspicion.symptom->describe(*suspicion.typical));
}

/// A host is to blame if over two thirds of its links are bad, and at least two.
std::vector<Outlier> blame(const std::map<Link, std::string>& bad, const std::set<Link>& measured) {
  std::map<std::string, std::size_t> links;
  std::map<std::string, std::vector<const std::string*>> reasons;
  for (const Link& link : measured) {
    for (const std::string& host : {link.first, link.second}) {
      ++links[host];
      if (bad.contains(link)) reasons[host].push_back(&bad.at(link));
    }
  }
  std::vector<Outlier> outliers;
  std::set<std::string> hosts;
  for (const auto& [host, own] : reasons) {
    if (own.size() < 2 || 3 * own.size() <= 2 * links[host]) continue;
    hosts.insert(host);
    outliers.push_back(
        {host, "", fmt::format("{} of its {} links are bad, as in {}", own.size(), links[host], *own[0])});
  }
  for (const auto& [link, reason] : bad) {
    if (!hosts.contains(link.first) && !hosts.contains(link.second))
      outliers.push_back({link.first, link.second, reason});
  }
  return outliers;
}

}  // namespace

std::vector<Outlier> find_outliers(std::vector<Case>& cases, const Remeasure& remeasure) {
  std::map<CaseKey, std::vector<Case*>> groups;
  std::set<Link> measured;
  for (Case& one : cases) {
    if (one.source.empty()) continue;
    groups[on_any_link(one)].push_back(&one);
    measured.insert(link_of(one));
  }
  std::map<Link, std::string> bad;
  std::map<Link, std::vector<Suspicion>> suspicions;
  for (const Symptom& symptom : symptoms) {
    for (const auto& [key, group] : groups) suspect(symptom, group, suspicions);
  }
  for (const auto& [key, group] : groups) {
    // What fails on every link says nothing of any.
    if (std::ranges::count(group, CaseStatus::ok, &Case::status) == 0) continue;
    for (const Case* one : group) {
      if (one->status == CaseStatus::ok) continue;
      const char* fate = one->status == CaseStatus::failed ? "failed" : "cannot run here, as it can elsewhere";
      bad.emplace(link_of(*one), fmt::format("{} {}: {}", one->via, fate, one->reason));
    }
  }
  std::size_t confirmed = 0;
  for (auto& [link, own] : suspicions) {
    if (bad.contains(link)) continue;
    const bool again = confirmed < most_confirmed;
    if (again) confirm(link, own, remeasure);
    if (own.empty()) continue;
    ++confirmed;
    bad.emplace(link, reason_of(own.front()) + (again ? "" : " (not measured again)"));
  }
  return blame(bad, measured);
}

}  // namespace hetbench
