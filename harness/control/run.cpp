#include "control/run.hpp"

#include <random>

#include <benchmark/benchmark.h>

#include "control/black_hole.hpp"
#include "control/interim.hpp"
#include "control/pace.hpp"
#include "control/tally.hpp"
#include "performance/slice.hpp"

namespace hetbench {
namespace {

using std::chrono::steady_clock;
using Seconds = Pace::Seconds;

/// A contender in one build, and its workers while it has any.
struct Entrant {
  const Contender* contender;
  std::vector<Placement> ranks;
  Results* results;
  std::unique_ptr<Team> team{};
  bool has_measured = false;
};

struct Entry {
  Entrant* entrant;
  Slice slice;
  Tally tally;
  std::vector<Observation> epoch{};  ///< In a comparison: what the present workers gave.
  bool settled = false;              ///< In a comparison: it needs no more rounds.

  [[nodiscard]] bool live() const { return !settled && tally.so_far().status == CaseStatus::ok; }
};

/// The cases that share a suite and a size, and so their rounds.
struct Group {
  const SuiteInfo* suite;
  std::vector<Entry> entries{};  ///< In a comparison, the baseline's entry of a case and then the candidate's.
};

Case identity_of(const Plan& plan, const SuiteInfo& suite, const Slice& slice, const Contender& contender) {
  Case identity{.suite = slice.suite,
                .via = std::string(contender.name),
                .size = slice.size,
                .axis = std::string(suite.axis),
                .variant = slice.variant,
                .memory = plan.memory,
                .locality = std::string(contender.locality_in(slice)),
                .wait = std::string(wait_names[static_cast<std::size_t>(plan.wait)]),
                .touch = plan.touch};
  const std::optional<Remote>& first = plan.ranks.front().remote;
  const std::optional<Remote>& last = plan.ranks.back().remote;
  if (!first) return identity;
  if (first->address != last->address) identity.locality = "host";
  if (plan.ranks.size() == 2 && suite.cast != Cast::senders) {
    identity.source = first->host;
    identity.target = last->host;
  }
  return identity;
}

/// Google Benchmark reports each slice as it ends.
class SliceReporter : public benchmark::BenchmarkReporter {
 public:
  explicit SliceReporter(std::function<void()> after_slice) : after_slice_(std::move(after_slice)) {}
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& /*runs*/) override { after_slice_(); }

 private:
  std::function<void()> after_slice_;
};

class Runner {
 public:
  Runner(const Plan& plan, const Progress& progress) : plan_(plan), progress_(progress), random_(plan.seed) {
    for (const Contender* contender : plan.contenders) enter(*contender);
    for (const SuiteInfo* suite : plan.suites) {
      for (const std::size_t size : pace_.sizes_of(*suite)) add_group(*suite, size);
    }
  }

  Measured run() {
    try {
      for (; measured_.signal == 0 && wants_round(); ++round_) {
        if (wants_new_workers()) replace_workers();
        run_round();
        interim_.offer([&] { return so_far(); });
      }
      if (measured_.signal == 0) retire_workers();
    } catch (const Interrupted& interruption) {
      measured_.signal = interruption.signal;
    }
    for (Results* results : {&measured_.results, &measured_.baseline}) {
      results->incomplete = measured_.signal != 0;
      results->cases = cases_of(*results);
    }
    return std::move(measured_);
  }

 private:
  void enter(const Contender& contender) {
    if (!plan_.comparison) return entrants_.push_back({&contender, plan_.ranks, &measured_.results});
    for (std::size_t build = 0; build < 2; ++build) {
      entrants_.push_back({&contender, plan_.ranks, build == 0 ? &measured_.baseline : &measured_.results});
      for (Placement& rank : entrants_.back().ranks) rank.command.back() = plan_.comparison->programs.at(build);
    }
  }

  /// Those of the build that `results` are for.
  [[nodiscard]] std::vector<Case> cases_of(const Results& results) const {
    std::vector<Case> cases;
    for (const Group& group : groups_) {
      const std::size_t first = cases.size();
      for (const Entry& entry : group.entries) {
        if (entry.entrant->results == &results) cases.push_back(entry.tally.finish());
      }
      relate(std::span(cases).subspan(first));
    }
    return cases;
  }

  [[nodiscard]] Results so_far() const {
    return {.libraries = measured_.results.libraries, .cases = cases_of(measured_.results)};
  }

  void add_group(const SuiteInfo& suite, std::size_t size) {
    Group& group = groups_.emplace_back(Group{&suite});
    Slice slice = pace_.slice_of(suite, size);
    for (const std::size_t variant : suite.variants) {
      slice.variant = variant;
      for (Entrant& entrant : entrants_) {
        const Case identity = identity_of(plan_, suite, slice, *entrant.contender);
        group.entries.push_back({&entrant, slice, Tally(identity, suite, slice)});
      }
    }
  }

  [[nodiscard]] Seconds elapsed() const { return steady_clock::now() - started_; }
  [[nodiscard]] bool wants_round() { return !live_entries(nullptr).empty() && pace_.wants_round(round_, elapsed()); }

  [[nodiscard]] bool wants_new_workers() const {
    return round_ == 0 ||
           pace_.wants_new_workers(replacing_, steady_clock::now() - replaced_, round_ - replaced_in_round_);
  }

  void end_epoch() {
    for (Group& group : groups_) {
      for (std::size_t at = 0; at < group.entries.size(); at += 2) {
        Entry& baseline = group.entries[at];
        Entry& candidate = group.entries[at + 1];
        const Epoch epoch{std::exchange(baseline.epoch, {}), std::exchange(candidate.epoch, {})};
        const bool goes_on =
            baseline.live() && candidate.live() && plan_.comparison->wants_more(candidate.tally.so_far(), epoch);
        baseline.settled = candidate.settled = !goes_on;
      }
    }
  }

  /// In a random order, in which the two builds of a comparison stay next to each other.
  template <class Item>
  std::vector<Item*> shuffled(std::vector<Item>& items) {
    const std::size_t builds = pace_.builds();
    std::vector<std::span<Item>> matches;
    for (std::size_t at = 0; at < items.size(); at += builds) matches.push_back(std::span(items).subspan(at, builds));
    std::ranges::shuffle(matches, random_);
    std::vector<Item*> order;
    for (const std::span<Item> match : matches) {
      for (Item& item : match) order.push_back(&item);
      std::ranges::shuffle(std::span(order).last(builds), random_);
    }
    return order;
  }

  /// Those of one entrant, or of all.
  std::vector<Entry*> live_entries(const Entrant* entrant) {
    std::vector<Entry*> entries;
    for (Group& group : groups_) {
      for (Entry& entry : group.entries) {
        if (entry.live() && (entrant == nullptr || entry.entrant == entrant)) entries.push_back(&entry);
      }
    }
    return entries;
  }

  void withdraw(Entrant& entrant, CaseStatus status, const std::string& reason) {
    entrant.team.reset();
    for (Entry* entry : live_entries(&entrant)) entry->tally.end(status, reason);
  }

  void start(Entrant& entrant) {
    if (live_entries(&entrant).empty()) return;
    try {
      entrant.team = std::make_unique<Team>(*entrant.contender, entrant.ranks, plan_.wait, sizes_of(plan_));
      const std::string_view name = entrant.contender->name;
      const std::string& library = entrant.team->library();
      if (!library.empty()) entrant.results->libraries[std::string(name.substr(0, name.find('/')))] = library;
    } catch (const Unsupported& missing) {
      withdraw(entrant, plan_.contenders_required ? CaseStatus::failed : CaseStatus::skipped, missing.what());
    } catch (const std::exception& error) {
      withdraw(entrant, CaseStatus::failed, error.what());
    }
  }

  void retire_workers() {
    if (plan_.comparison && round_ != 0) end_epoch();
    for (Entrant& entrant : entrants_) {
      try {
        if (entrant.team) entrant.team->stop();
        entrant.team.reset();
      } catch (const std::exception& error) {
        withdraw(entrant, CaseStatus::failed, error.what());
      }
    }
  }

  void replace_workers() {
    const auto began = steady_clock::now();
    retire_workers();
    for (Entrant* entrant : shuffled(entrants_)) start(*entrant);
    replaced_ = steady_clock::now();
    replacing_ = replaced_ - began;
    replaced_in_round_ = round_;
  }

  /// Google Benchmark's own interleaving takes no seed, so each slice is registered as one iteration, in our order.
  void run_round() {
    benchmark::ClearRegisteredBenchmarks();
    std::size_t slices = 0;
    for (Group& group : groups_) {
      if (pace_.sits_out(*group.suite, round_)) continue;
      for (Entry* entry : shuffled(group.entries)) {
        entry->slice.seed = random_();
        if (!entry->live()) continue;
        const std::string name = entry->slice.suite + "/" + entry->tally.so_far().via;
        const auto body = [this, entry](benchmark::State& state) {
          while (state.KeepRunning()) state.SetIterationTime(run_slice(*entry).count());
        };
        benchmark::RegisterBenchmark(name.c_str(), body)->Iterations(1)->UseManualTime();
        ++slices;
      }
    }
    std::size_t reported = 0;
    SliceReporter reporter([&] { report(static_cast<double>(++reported) / static_cast<double>(slices)); });
    if (slices != 0) benchmark::RunSpecifiedBenchmarks(&reporter, ".");
    if (measured_.signal != 0) return;
    for (Group& group : groups_) {
      for (Entry& entry : group.entries) {
        if (entry.live() && !pace_.sits_out(*group.suite, round_)) entry.tally.end_round();
      }
    }
  }

  /// Returns the time that it took. Nothing may be thrown through Google Benchmark.
  Seconds run_slice(Entry& entry) {
    const Seconds before = elapsed();
    try {
      if (measured_.signal == 0 && !entry.entrant->team) start(*entry.entrant);
      if (measured_.signal == 0 && entry.live()) take_turn(entry);
    } catch (const Interrupted& interruption) {
      measured_.signal = interruption.signal;
    }
    const Seconds took = elapsed() - before;
    if (entry.live()) in_slices_ += took;  // One that failed will not take that time again.
    return took;
  }

  void take_turn(Entry& entry) {
    Entrant& entrant = *entry.entrant;
    try {
      // Behind a black hole, a slice that is late is almost surely stuck, and many will be.
      const nanoseconds grace = black_hole_ ? std::chrono::seconds(3) : protocol::usual_grace;
      Samples samples = entry.tally.add(entrant.team->measure(entry.slice, grace));
      entrant.has_measured = true;
      if (plan_.comparison) entry.epoch.push_back({entry.tally.so_far().rounds.back(), std::move(samples)});
    } catch (const DeadlineMissed& miss) {
      entrant.team.reset();
      fail(entry, miss.what(), true);
    } catch (const WorkerLost& loss) {
      withdraw(entrant, CaseStatus::failed, loss.what());
    } catch (const Unsupported& reason) {
      entry.tally.end(CaseStatus::skipped, reason.what());
    } catch (const std::exception& error) {
      fail(entry, error.what(), false);
    }
    if (entrant.team && !entrant.team->in_step()) entrant.team.reset();
  }

  /// Fails the case, and those of its contender that would each wait out a timeout for the same cause.
  void fail(Entry& entry, std::string reason, bool timed_out) {
    Entrant& entrant = *entry.entrant;
    if (!std::exchange(searched_path_, true)) black_hole_ = find_black_hole(plan_.ranks.front(), plan_.ranks.back());
    if (black_hole_) {
      // A stack that watches its connection takes the silence for its peer's end.
      const bool has_stalled = timed_out || reason == PeerLost().what();
      reason = (has_stalled ? "the transfer stalled" : reason) + ": " + black_hole_->description;
    } else if (timed_out) {
      reason += entrant.ranks[0].remote ? ": it hung or was stopped, or the link is down or too slow for this size"
                                        : ": it hung or was stopped";
    }
    entry.tally.end(CaseStatus::failed, reason);
    if (!black_hole_ && !entrant.has_measured && (timed_out || entrant.ranks[0].remote)) {
      return withdraw(entrant, CaseStatus::failed, reason);
    }
    if (!timed_out && !black_hole_) return;
    for (Entry* other : live_entries(&entrant)) {
      const bool alike =
          other->slice.suite == entry.slice.suite || (black_hole_ && entry.slice.size > black_hole_->mtu);
      if (alike && other->slice.size >= entry.slice.size) other->tally.end(CaseStatus::failed, reason);
    }
  }

  void report(double share_of_round) {
    if (measured_.signal != 0) return;
    const Seconds spent = elapsed();
    const Seconds left = pace_.time_left(static_cast<double>(round_) + share_of_round, spent, in_slices_);
    progress_({spent / (spent + left), left.count(), round_ + 1});
    interim_.offer_if_overdue([&] { return so_far(); });
  }

  const Plan& plan_;
  const Progress& progress_;
  Pace pace_{plan_};
  Interim interim_{plan_, 0};
  std::mt19937_64 random_;
  std::vector<Entrant> entrants_;
  std::vector<Group> groups_;
  steady_clock::time_point started_ = steady_clock::now(), replaced_;
  nanoseconds replacing_{};
  Seconds in_slices_{};
  bool searched_path_ = false;
  std::optional<BlackHole> black_hole_;
  std::size_t round_ = 0, replaced_in_round_ = 0;
  Measured measured_;
};

}  // namespace

Measured measure(const Plan& plan, const Progress& progress) { return Runner(plan, progress).run(); }

}  // namespace hetbench
