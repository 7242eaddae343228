#include "results/deadlines.hpp"

#include <fmt/format.h>

#include "contenders/catalog.hpp"
#include "results/format.hpp"
#include "results/headline.hpp"

namespace hetbench {
namespace {

/// The flows of one run.
class Mix {
 public:
  void add(const RunCase& one, const Lateness& lateness) {
    if (!is_ranked(*one.measured)) return;
    auto& [summed_share, urgency] = weights_[one.measured->variant];
    summed_share += lateness.share();
    urgency = -lateness.deadline_ns;
    double& worst = worst_shares_[{one.measured->locality, one.contender}];
    worst = std::max(worst, lateness.share());
  }

  [[nodiscard]] bool decides(const RunCase& one, const Lateness& lateness) const {
    const auto own = worst_shares_.find({one.measured->locality, one.contender});
    if (own == worst_shares_.end()) return true;
    const auto heaviest = std::ranges::max_element(weights_, {}, [](const auto& flow) { return flow.second; });
    const auto is_better = [&](const auto& other) {
      return other.first.first == one.measured->locality && other.second < own->second;
    };
    return one.measured->variant == heaviest->first &&
           (lateness.share() == own->second || std::ranges::none_of(worst_shares_, is_better));
  }

 private:
  std::map<std::size_t, std::pair<double, double>> weights_;            ///< By flow.
  std::map<std::pair<std::string, std::string>, double> worst_shares_;  ///< By locality and contender.
};

std::optional<Lateness> lateness_of_flow(const RunCase& one) {
  return one.measured->suite == "flows" ? lateness_of(*one.measured) : std::nullopt;
}

}  // namespace

std::vector<RunCase> with_deciding_flows(const std::vector<RunCase>& cases) {
  std::map<std::size_t, Mix> mixes;
  for (const RunCase& one : cases) {
    if (const auto lateness = lateness_of_flow(one)) mixes[one.run].add(one, *lateness);
  }
  std::vector<RunCase> kept;
  std::ranges::copy_if(cases, std::back_inserter(kept), [&](const RunCase& one) {
    const auto lateness = lateness_of_flow(one);
    return !lateness || mixes[one.run].decides(one, *lateness);
  });
  return kept;
}

DeadlineVerdict judge_max_late(const Results& results, double most_late, bool all_required) {
  const bool floor_alone = std::ranges::all_of(results.cases, [](const Case& one) { return one.via == machine_floor; });
  std::map<std::string, Row> misses;
  std::string too_few;
  for (const Case& one : results.cases) {
    if ((one.suite != "flows" && one.suite != "jitter") || (one.via == machine_floor && !floor_alone)) continue;
    if (one.status == CaseStatus::failed || (one.status == CaseStatus::skipped && all_required))
      misses[one.via].push_back(label_of(one) + (one.has_figures() ? " failed" : " did not run"));
    if (one.status != CaseStatus::ok) continue;
    const Lateness lateness = *lateness_of(one);
    const std::string where = one.source.empty() ? "" : fmt::format(", {} to {}", one.source, one.target);
    Row& own = misses[one.via];
    if (!lateness.is_within(most_late)) {
      own.push_back(fmt::format("{} in {}{}", format_lateness(lateness), label_of(one), where));
    } else if (!lateness.can_show(most_late)) {
      too_few = fmt::format("  {} had only {:.0f} messages, too few to show that share; give more --time\n",
                            label_of(one), lateness.offered);
    }
  }
  DeadlineVerdict verdict{.all_held = !misses.empty(),
                          .text = fmt::format("Deadlines, with at most {:g}% late:\n", most_late * 100)};
  for (const auto& [via, own] : misses) {
    verdict.all_held = verdict.all_held && own.empty();
    verdict.text +=
        own.empty() ? fmt::format("  held    {}\n", via) : fmt::format("  MISSED  {}: {}\n", via, fmt::join(own, "; "));
  }
  verdict.text += misses.empty() ? "  no case with a deadline was measured\n" : too_few;
  return verdict;
}

}  // namespace hetbench
