#include "results/deadlines.hpp"

#include <fmt/format.h>

#include "contenders/catalog.hpp"
#include "results/format.hpp"
#include "results/headline.hpp"

namespace hetbench {

DeadlineVerdict judge_max_late(const Results& results, double most_late) {
  const auto has_deadline = [](const Case& one) { return one.status == CaseStatus::ok && lateness_of(one); };
  const bool floor_alone = std::ranges::none_of(
      results.cases, [&](const Case& one) { return has_deadline(one) && one.via != machine_floor; });
  std::map<std::string, Row> misses;
  std::string too_few;
  for (const Case& one : results.cases) {
    if (!has_deadline(one) || (one.via == machine_floor && !floor_alone)) continue;
    const Lateness lateness = *lateness_of(one);
    const std::string where = one.source.empty() ? "" : fmt::format(", {} to {}", one.source, one.target);
    Row& own = misses[one.via];
    // The margin is for rounding: 1 in 10,000 is within 0.01%.
    if (lateness.late > most_late * lateness.offered * (1 + 1e-9)) {
      own.push_back(fmt::format("{} in {}{}", format_lateness(lateness), label_of(one.key()), where));
    } else if (most_late > 0 && most_late * lateness.offered < 1) {
      too_few = fmt::format("  {} had only {:.0f} messages, too few to show that share; give more --time\n",
                            label_of(one.key()), lateness.offered);
    }
  }
  for (const Case& one : results.cases) {
    if (one.status == CaseStatus::failed && misses.contains(one.via))
      misses[one.via].push_back(label_of(one.key()) + " failed");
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
