#include "results/advice.hpp"

#include <ranges>
#include <set>

#include "contenders/catalog.hpp"
#include "results/deadlines.hpp"
#include "results/headline.hpp"

namespace hetbench {
namespace {

/// Each list begins with the locality that is asked about, and goes on with those whose contenders can serve it.
const std::vector<std::vector<std::string>> reaches{
    {"thread", "process", "host"}, {"process", "host"}, {"device", "host"}, {"host"}};

bool can_be_advised(const Case& one) {
  return is_ranked(one) && !is_emulated(one) && one.estimate.interval && one.rounds.size() >= fewest_rounds;
}

bool comparable(const Case& one, const Case& other) {
  const auto ours = lateness_of(one);
  const auto theirs = lateness_of(other);
  return ours || theirs ? ours && theirs && ours->same_demand(*theirs) : one.metric == other.metric;
}

/// Every run's figures of one suite, size and variant. A contender is known by its newest case.
class Subject {
 public:
  explicit Subject(std::vector<const RunCase*> cases) {
    std::ranges::stable_sort(cases, {}, &RunCase::run);
    std::map<std::string, Record> records;
    for (const RunCase* one : cases) {
      const Case& measured = *one->measured;
      if (measured.via == machine_floor && measured.status == CaseStatus::ok) floors_[one->run] = &measured;
      if (measured.status == CaseStatus::failed) records.erase(one->contender);
      if (can_be_advised(measured)) records[one->contender].push_back(one);
    }
    for (auto& [contender, record] : records) {
      const Case* newest = record.back()->measured;
      const auto takes_it = [&](const Cases& field) { return comparable(*field.front(), *newest); };
      auto field = std::ranges::find_if(fields_, takes_it);
      if (field == fields_.end()) field = fields_.emplace(field);
      field->push_back(newest);
      records_[newest] = std::move(record);
    }
  }

  /// The contenders, in sets that can be compared. There are several only if runs differed in their rate or deadline.
  [[nodiscard]] const std::vector<Cases>& fields() const { return fields_; }

  [[nodiscard]] Advice advice_among(const Cases& candidates, const std::string& locality) const {
    const auto now = std::bind_front(&Subject::beats_now, this);
    const auto earlier = std::bind_front(&Subject::beat_earlier, this);
    const Cases leaders = tiers_of(tiers_of(candidates, now).front(), earlier).front();
    Advice advice{locality};
    for (const Case* leader : leaders) advice.leaders.push_back(newest(*leader));

    const Case& best = *leaders.front();
    Cases beaten = candidates;
    std::erase_if(beaten, [&](const Case* one) {
      return std::ranges::count(leaders, one) != 0 || (!now(best, *one) && (now(*one, best) || !earlier(best, *one)));
    });
    if (beaten.empty()) return advice;
    if (lateness_of(best)) {
      advice.next = newest(*tiers_of(beaten).front().front());
      return advice;
    }
    const Case& next = *std::ranges::min(beaten, {}, [&](const Case* one) {
      const auto margin = margin_of(best, *one);
      return margin ? margin->factor.value : std::numeric_limits<double>::infinity();
    });
    advice.next = newest(next);
    advice.margin = margin_of(best, next);
    return advice;
  }

 private:
  using Record = std::vector<const RunCase*>;  ///< The oldest first.

  [[nodiscard]] const RunCase& newest(const Case& one) const { return *records_.at(&one).back(); }

  [[nodiscard]] const Case* floor_of(const Case& one) const {
    const auto found = floors_.find(newest(one).run);
    return found == floors_.end() ? nullptr : found->second;
  }

  /// Their cases in the newest run that measured both.
  [[nodiscard]] std::optional<std::pair<const RunCase*, const RunCase*>> together(const Case& one,
                                                                                  const Case& other) const {
    const Record& others = records_.at(&other);
    for (const RunCase* ours : std::views::reverse(records_.at(&one))) {
      const auto theirs = std::ranges::find(others, ours->run, &RunCase::run);
      if (theirs == others.end()) continue;
      if (comparable(*ours->measured, one) && comparable(*(*theirs)->measured, one)) return std::pair(ours, *theirs);
    }
    return {};
  }

  /// By their newest figures.
  [[nodiscard]] bool beats_now(const Case& one, const Case& other) const {
    if (newest(one).run == newest(other).run) return beats(one, other);
    return beats_across_runs(one, floor_of(one), other, floor_of(other));
  }

  /// What the newest figures leave open, an earlier run of both may settle.
  [[nodiscard]] bool beat_earlier(const Case& one, const Case& other) const {
    const auto both = together(one, other);
    return both && beats(*both->first->measured, *both->second->measured);
  }

  /// `one` is ahead. Absent if the other moved nothing at all.
  [[nodiscard]] std::optional<Margin> margin_of(const Case& one, const Case& other) const {
    const bool times = one.lower_is_better();
    const double below = (times ? one : other).estimate.value;
    if (below <= 0) return {};
    const double of_figures = (times ? other : one).estimate.value / below;
    if (newest(one).run != newest(other).run && beats_now(one, other)) return Margin{{of_figures}, {}, of_figures};
    const auto [ours, theirs] = *together(one, other);
    const auto factor =
        paired_ratio((times ? theirs : ours)->measured->rounds, (times ? ours : theirs)->measured->rounds);
    if (!factor) return {};
    return Margin{*factor, ours->run, of_figures};
  }

  std::map<const Case*, Record> records_;
  std::map<std::size_t, const Case*> floors_;  ///< By run.
  std::vector<Cases> fields_;
};

std::vector<Subject> subjects_of(const std::vector<RunCase>& cases) {
  std::map<std::tuple<std::string, std::size_t, std::size_t>, std::size_t> places;
  std::vector<std::vector<const RunCase*>> groups;
  for (const RunCase& one : cases) {
    const Case& measured = *one.measured;
    const auto [place, added] = places.try_emplace({measured.suite, measured.size, measured.variant}, groups.size());
    if (added) groups.emplace_back();
    groups[place->second].push_back(&one);
  }
  return {groups.begin(), groups.end()};
}

Cases candidates_in(Cases field, const std::vector<std::string>& reach) {
  std::erase_if(field, [&](const Case* one) { return std::ranges::count(reach, one->locality) == 0; });
  const auto unreliable = [](const Case* one) { return is_unreliable(*one); };
  if (!std::ranges::all_of(field, unreliable)) std::erase_if(field, unreliable);
  const bool only_networks = std::ranges::all_of(field, [](const Case* one) { return one->locality == "host"; });
  return only_networks && reach.front() != "host" ? Cases{} : field;
}

Champions champions_at(const std::string& locality, const std::vector<Advice>& advice) {
  Champions champions{locality};
  std::set<std::string> unopposed;
  std::map<std::string, std::size_t> leads;
  std::map<std::string, std::size_t> wins;
  for (const Advice& one : advice) {
    if (one.locality != locality || one.all_late()) continue;
    if (!one.contested()) {
      unopposed.insert(one.leaders.front().contender);
      continue;
    }
    ++champions.comparisons;
    for (const RunCase& leader : one.leaders) champions.leads = std::max(champions.leads, ++leads[leader.contender]);
    if (one.leaders.size() == 1) ++wins[one.leaders.front().contender];
  }
  for (const auto& [contender, count] : leads) {
    if (count == champions.leads) champions.contenders.push_back(contender);
  }
  if (leads.empty()) {
    champions.contenders.assign(unopposed.begin(), unopposed.end());
  } else {
    champions.wins = wins[champions.contenders.front()];
  }
  return champions;
}

}  // namespace

bool Advice::all_late() const {
  const auto lateness = lateness_of(best());
  return lateness && lateness->late > 0;
}

std::vector<Advice> advise(const std::vector<RunCase>& cases) {
  std::set<std::string> localities;
  for (const RunCase& one : cases) {
    if (can_be_advised(*one.measured)) localities.insert(one.measured->locality);
  }
  const std::vector<RunCase> deciding = with_deciding_flows(cases);
  std::vector<Advice> advice;
  for (const Subject& subject : subjects_of(deciding)) {
    for (const Cases& field : subject.fields()) {
      for (const std::vector<std::string>& reach : reaches) {
        const Cases candidates = localities.contains(reach.front()) ? candidates_in(field, reach) : Cases{};
        if (!candidates.empty()) advice.push_back(subject.advice_among(candidates, reach.front()));
      }
    }
  }
  return advice;
}

std::vector<Champions> champions_of(const std::vector<Advice>& advice) {
  std::vector<Champions> all;
  for (const std::vector<std::string>& reach : reaches) {
    if (std::ranges::count(advice, reach.front(), &Advice::locality) != 0) {
      all.push_back(champions_at(reach.front(), advice));
    }
  }
  return all;
}

}  // namespace hetbench
