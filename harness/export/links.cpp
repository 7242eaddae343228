#include "export/links.hpp"

#include <numeric>
#include <set>

#include <fmt/format.h>

#include "results/ranking.hpp"

namespace hetbench::history {
namespace {

void add_median_metrics(Case& median, const Cases& links) {
  std::map<std::string, std::vector<double>> figures;
  for (const Case* link : links) {
    for (const auto& [name, figure] : link->metrics) figures[name].push_back(figure);
  }
  for (const auto& [name, values] : figures) {
    const bool counts = name == "late" || name == "lost" || name == "offered";
    median.metrics[name] = counts ? std::reduce(values.begin(), values.end()) : hetbench::median(values);
    if (name == "max_ns") median.metrics[name] = std::ranges::max(values);
  }
}

/// Of at least one link, out of `all_links`.
Case median_link(const Cases& sound, std::size_t all_links) {
  Case median = *sound.front();
  median.ratios.clear();
  median.floor.clear();
  median.timeline.clear();
  median.spikes.clear();
  median.samples = 0;
  Histogram samples;
  std::set<std::string> warnings;
  for (const Case* link : sound) {
    median.rounds.resize(std::min(median.rounds.size(), link->rounds.size()));
    median.samples += link->samples;
    samples.merge(link->histogram);
    warnings.insert(link->warnings.begin(), link->warnings.end());
  }
  if (sound.size() < all_links) {
    warnings.insert(fmt::format("{} of {} links are left out, as not every contender has a figure for them",
                                all_links - sound.size(), all_links));
  }
  median.histogram = samples.contents();
  median.warnings.assign(warnings.begin(), warnings.end());
  for (std::size_t round = 0; round < median.rounds.size(); ++round) {
    std::vector<double> figures;
    figures.reserve(sound.size());
    for (const Case* link : sound) figures.push_back(link->rounds[round]);
    median.rounds[round] = hetbench::median(figures);
  }
  add_median_metrics(median, sound);
  median.estimate = median.rounds.empty() ? Estimate{median.metrics[median.metric]} : median_of(median.rounds);
  median.metrics[median.metric] = median.estimate.value;
  return median;
}

Cases sound_links(const Figure& figure) {
  Cases sound;
  for (const Case* link : figure.links) {
    if (link->status == CaseStatus::ok && (sound.empty() || link->metric == sound[0]->metric)) sound.push_back(link);
  }
  return sound;
}

/// `rivals` are of one run, suite, size and variant. A contender must not gain by failing on a slow link, so all are
/// judged on the same links, as long as they have any in common.
void add_medians(const std::vector<Figure*>& rivals) {
  std::map<std::pair<std::string, std::string>, std::size_t> contenders_on;
  std::size_t contenders = 0;
  for (const Figure* figure : rivals) {
    const Cases sound = sound_links(*figure);
    if (!sound.empty()) ++contenders;
    for (const Case* link : sound) ++contenders_on[{link->source, link->target}];
  }
  const auto uncommon = [&](const Case* link) { return contenders_on[{link->source, link->target}] < contenders; };
  for (Figure* figure : rivals) {
    Cases sound = sound_links(*figure);
    if (sound.empty()) continue;
    if (!std::ranges::all_of(sound, uncommon)) std::erase_if(sound, uncommon);
    figure->median = std::make_shared<const Case>(median_link(sound, figure->links.size()));
  }
}

}  // namespace

void add_median_links(std::vector<History>& histories) {
  std::map<std::tuple<std::size_t, std::string, std::size_t, std::size_t>, std::vector<Figure*>> groups;
  for (History& history : histories) {
    for (Figure& figure : history.figures) {
      const Case& one = *figure.links.front();
      if (figure.links.size() > 1) groups[{figure.run, one.suite, one.size, one.variant}].push_back(&figure);
    }
  }
  for (const auto& [subject, rivals] : groups) add_medians(rivals);
}

}  // namespace hetbench::history
