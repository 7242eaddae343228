#include "worker/reporter.hpp"

#include <cmath>
#include <sstream>

namespace hetbench {
namespace {

using Figures = std::map<std::string, double>;

double now_ns(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
}

/// Ranks may differ in their architecture, so what they exchange is text: a line of names and numbers for each map.
std::string line_of(const Figures& figures) {
  std::string line;
  for (const auto& [name, figure] : figures) line += name + ' ' + std::to_string(std::llround(figure)) + ' ';
  return line + '\n';
}

Figures next_figures(std::istream& lines) {
  std::string line;
  std::getline(lines, line);
  std::istringstream words(line);
  Figures figures;
  for (std::string name; words >> name;) words >> figures[name];
  return figures;
}

bool have_one_clock(const Site& site) {
  const std::string own = Clock::get().identity();
  return site.swap(own) == own;
}

}  // namespace

Reporter::Reporter(const Site& site, Outcome connection, KernelLog& log)
    : site_(site), connection_(std::move(connection)), log_(log), shares_clock_(have_one_clock(site)) {
  usage_since_last();
}

std::vector<SlowTrip> Reporter::worth_keeping(const Record& record) {
  for (const SlowTrip& spike : record.worst()) worst_.insert(spike.length());
  while (worst_.size() > most_spikes) worst_.erase(worst_.begin());
  std::vector<SlowTrip> kept;
  std::ranges::copy_if(record.worst(), std::back_inserter(kept),
                       [&](const SlowTrip& spike) { return spike.length() >= *worst_.begin(); });
  return kept;
}

// Rank 0 reads its clock between two exchanges, and the other rank before the first and after the second. So that
// instant lies between the other's two readings, and its windows are wider by the gap between those.
std::vector<Reporter::Window> Reporter::share(const std::vector<SlowTrip>& spikes) {
  const Ticks earliest = clock_.now();
  if (!shares_clock_) site_.peers.barrier();
  const Ticks instant = clock_.now();
  const auto coded = [&](Ticks time) {
    return std::to_string(shares_clock_ ? time : std::llround(clock_.to_ns(time - instant))) + ' ';
  };
  std::string text;
  for (const SlowTrip& spike : spikes) text += coded(spike.due) + coded(spike.answered);
  std::istringstream times(site_.peers.exchange(text).front());
  const Ticks latest = clock_.now();

  std::vector<Window> windows;
  for (Window window{}; times >> window.from >> window.to; windows.push_back(window)) {
    if (shares_clock_) continue;
    window = {(site_.rank == 0 ? instant : earliest) + clock_.to_ticks(static_cast<double>(window.from)),
              (site_.rank == 0 ? instant : latest) + clock_.to_ticks(static_cast<double>(window.to))};
  }
  return windows;
}

// As in Meter, a process answers for its library's threads, and waiting for those is no contention.
Figures Reporter::usage_since_last() {
  const auto [at, counts] = log_.collect();
  const double own_ns = counts[ThreadCounters::running_ns];
  const double cpu_ns = site_.shares_process ? own_ns : now_ns(CLOCK_PROCESS_CPUTIME_ID);
  const double queued_ns = std::isnan(counts[ThreadCounters::queued_ns]) ? 0 : counts[ThreadCounters::queued_ns];
  Figures rises{{"wall", clock_.to_ns(clock_.now())}, {"cpu", cpu_ns}, {"queued", queued_ns - (cpu_ns - own_ns)}};
  for (auto& [name, figure] : rises) figure -= std::exchange(usage_[name], figure);
  return rises;
}

// The clock's calibration is good for seconds and not for hours, so each report converts its times anew.
Outcome Reporter::outcome_of(const Record& record, const std::vector<SlowTrip>& spikes) const {
  const Ticks now = clock_.now();
  const double steady_ns = now_ns(CLOCK_MONOTONIC);
  const double unix_ns = now_ns(CLOCK_REALTIME);
  Outcome outcome = connection_;
  outcome.samples = record.trips.contents();
  outcome.began_ns = steady_ns - clock_.to_ns(now - record.began);
  outcome.ended_ns = steady_ns - clock_.to_ns(now - record.ended);
  const auto settled = static_cast<double>(record.settled);
  outcome.totals.insert({{"offered", settled},
                         {"issued", settled},
                         {"sent", settled},
                         {"received", static_cast<double>(count(outcome.samples))},
                         {"late", settled - static_cast<double>(record.in_time)},
                         {"timed_ns", clock_.to_ns(record.ended - record.began)}});
  if (site_.slice.spike_threshold.count() != 0) outcome.totals["spikes"] = static_cast<double>(record.spikes);
  for (const SlowTrip& spike : spikes) {
    const double age_ns = clock_.to_ns(now - spike.due);
    outcome.spikes.push_back({steady_ns - age_ns, unix_ns - age_ns, clock_.to_ns(spike.length()), spike.messages});
  }
  return outcome;
}

Reporter::Report Reporter::report(const Record* record, bool is_last) {
  const std::vector<SlowTrip> spikes = record != nullptr ? worth_keeping(*record) : std::vector<SlowTrip>();
  std::istringstream opening(
      site_.peers.exchange(line_of({{"last", is_last ? 1 : 0}, {"spikes", spikes.size()}})).front());
  Figures news = next_figures(opening);
  if (site_.slice.spike_threshold.count() != 0) log_.read_cpu();

  const Figures own_usage = usage_since_last();
  std::string own = line_of(own_usage);
  if (news["spikes"] != 0) {
    for (const Window& window : share(spikes)) own += line_of(log_.between(window.from, window.to));
  }
  const std::vector<std::string> all = site_.peers.exchange(own);

  Report report{.is_last = news["last"] != 0};
  if (record != nullptr) {
    report.outcomes = {outcome_of(*record, spikes)};
    report.outcomes.resize(all.size());
  }
  for (std::size_t rank = 0; rank < report.outcomes.size(); ++rank) {
    std::istringstream lines(all[rank]);
    Figures usage = next_figures(lines);
    Outcome& outcome = report.outcomes[rank];
    outcome.wall_ns = usage["wall"];
    outcome.cpu_ns = usage["cpu"];
    outcome.queued_ns = std::max(0.0, usage["queued"]);
    for (Spike& spike : report.outcomes[0].spikes) spike.sides.push_back(next_figures(lines));
  }
  if (report.is_last) return report;

  reported_.wall_ns += own_usage.at("wall");
  reported_.cpu_ns += own_usage.at("cpu");
  reported_.queued_ns += std::max(0.0, own_usage.at("queued"));
  if (record != nullptr) {
    for (const char* name : {"offered", "issued", "sent", "received", "late", "timed_ns"})
      reported_.totals[name] += report.outcomes[0].totals[name];
  }
  return report;
}

void Reporter::leave_remainder(Outcome& whole, Report last) {
  for (double Outcome::* const time : {&Outcome::wall_ns, &Outcome::cpu_ns, &Outcome::queued_ns})
    whole.*time = std::max(0.0, whole.*time - reported_.*time);
  for (const auto& [name, total] : reported_.totals) whole.totals[name] -= total;
  if (last.outcomes.empty()) return;
  Outcome& own = last.outcomes.front();
  whole.samples = std::move(own.samples);
  whole.spikes = std::move(own.spikes);
  whole.began_ns = own.began_ns;
  whole.ended_ns = own.ended_ns;
  whole.totals.insert(own.totals.extract("spikes"));
}

}  // namespace hetbench
