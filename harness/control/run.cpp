#include "control/run.hpp"

#include <random>

#include <benchmark/benchmark.h>

#include "results/tally.hpp"

namespace hetbench {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// Without --time, a run ends at whichever of these comes first.
constexpr nanoseconds default_time = 35s;
constexpr std::size_t default_rounds = 60;
constexpr std::size_t most_rounds = 5000;
constexpr nanoseconds interim_period = 5s;
constexpr std::size_t most_rounds_in_stint = 8;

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
  std::vector<Reading> stint{};  ///< In a contest: what the present workers gave.
  bool settled = false;          ///< In a contest: it needs no more rounds.

  [[nodiscard]] bool live() const { return !settled && tally.so_far().status == CaseStatus::ok; }
};

/// The cases that share a suite and a size, and so their rounds.
struct Group {
  std::vector<Entry> entries;  ///< In a contest, the baseline's entry of a case and then the candidate's.
  bool slow = false;           ///< Its slices are long, so after its first few it sits out two rounds in three.
};

std::vector<std::size_t> sizes_of(const Plan& plan, const SuiteInfo& suite) {
  return plan.sizes.empty() || suite.fixed_size ? suite.sizes : plan.sizes;
}

Samples samples_of(const std::vector<Outcome>& outcomes) {
  Samples samples;
  for (const Outcome& outcome : outcomes) {
    if (!outcome.samples.buckets.empty()) samples = pooled(samples, outcome.samples);
  }
  return samples;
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
  Runner(const Plan& plan, const std::function<void(const Step&)>& progress)
      : plan_(plan), progress_(progress), budget_(plan.time.value_or(default_time)), random_(plan.seed) {
    for (const Contender* contender : plan.contenders) enter(*contender);
    std::size_t cases = 0;
    for (const SuiteInfo* suite : plan.suites) {
      cases += sizes_of(plan, *suite).size() * suite->variants.size() * entrants_.size();
    }
    for (const SuiteInfo* suite : plan.suites) {
      for (const std::size_t size : sizes_of(plan, *suite)) add_group(*suite, size, budget_ / cases);
    }
  }

  Measured run() {
    try {
      for (; measured_.signal == 0 && wants_round(); ++round_) {
        if (wants_new_workers()) replace_workers();
        run_round();
        if (plan_.interim && steady_clock::now() >= next_interim_) give_interim();
      }
      if (measured_.signal == 0) retire_workers();
    } catch (const Interrupted& interruption) {
      measured_.signal = interruption.signal;
    }
    collect(measured_.results);
    collect(measured_.baseline);
    return std::move(measured_);
  }

 private:
  void enter(const Contender& contender) {
    if (!plan_.contest) return entrants_.push_back({&contender, plan_.ranks, &measured_.results});
    for (std::size_t build = 0; build < 2; ++build) {
      entrants_.push_back({&contender, plan_.ranks, build == 0 ? &measured_.baseline : &measured_.results});
      for (Placement& rank : entrants_.back().ranks) rank.command.back() = plan_.contest->programs.at(build);
    }
  }

  void collect(Results& results) const {
    results.incomplete = measured_.signal != 0;
    for (const Group& group : groups_) {
      const std::size_t first = results.cases.size();
      for (const Entry& entry : group.entries) {
        if (entry.entrant->results == &results) results.cases.push_back(entry.tally.finish());
      }
      relate(std::span(results.cases).subspan(first));
    }
  }

  void give_interim() {
    Results so_far{.libraries = measured_.results.libraries};
    collect(measured_.results);
    so_far.cases = std::exchange(measured_.results.cases, {});
    so_far.incomplete = true;
    plan_.interim(std::move(so_far));
    next_interim_ = steady_clock::now() + interim_period;
  }

  void add_group(const SuiteInfo& suite, std::size_t size, nanoseconds time_per_case) {
    Slice slice{.suite = std::string(suite.name), .size = size, .memory = plan_.memory, .touch = plan_.touch};
    slice.duration = std::clamp<nanoseconds>(time_per_case / 100, 2ms, plan_.time ? 20ms : 5ms);
    if (plan_.contest) slice.duration = plan_.contest->slice_time;
    Group& group = groups_.emplace_back();
    if (suite.shape == Shape::open_loop) {
      slice.rate = plan_.rate.value_or(std::clamp(5e8 / static_cast<double>(size), 1.0, 25'000.0));
      slice.deadline = plan_.deadline;
      // A p99 needs a thousand messages. A short budget may be exceeded a little to get them, but not a lot.
      const nanoseconds allowance = nanoseconds(4s) / (sizes_of(plan_, suite).size() * entrants_.size());
      const Seconds affordable = std::max<nanoseconds>(time_per_case, allowance) / fewest_rounds;
      // A contest pools the samples of many slices for its tails.
      const double messages = plan_.contest ? 50 : 1000;
      const Seconds wanted = std::max<Seconds>(std::min(Seconds(messages / slice.rate), affordable), slice.duration);
      slice.duration = std::chrono::ceil<nanoseconds>(wanted);
      group.slow = plan_.suites.size() > 1 && !plan_.contest;
    }
    for (const std::size_t variant : suite.variants) {
      slice.variant = variant;
      for (Entrant& entrant : entrants_) {
        Case identity{.suite = slice.suite,
                      .via = std::string(entrant.contender->name),
                      .size = size,
                      .axis = std::string(suite.axis),
                      .variant = variant,
                      .memory = plan_.memory,
                      .locality = std::string(entrant.contender->locality_in(slice)),
                      .wait = std::string(wait_names[static_cast<std::size_t>(plan_.wait)]),
                      .touch = plan_.touch};
        if (const auto& first = plan_.ranks.front().remote;
            first && first->address != plan_.ranks.back().remote->address) {
          identity.locality = "host";
        }
        if (plan_.ranks.size() == 2 && plan_.ranks[0].remote && suite.cast != Cast::senders) {
          std::tie(identity.source, identity.target) =
              std::tie(plan_.ranks[0].remote->host, plan_.ranks[1].remote->host);
        }
        group.entries.push_back({&entrant, slice, Tally(identity, suite, slice)});
      }
    }
  }

  [[nodiscard]] Seconds elapsed() const { return steady_clock::now() - started_; }
  [[nodiscard]] std::size_t least_rounds() const { return plan_.contest ? 1 : fewest_rounds; }
  [[nodiscard]] std::size_t round_limit() const { return plan_.time ? most_rounds : default_rounds; }

  [[nodiscard]] bool wants_round() {
    if (live_entries(nullptr).empty()) return false;
    if (round_ < least_rounds()) return true;
    return round_ < round_limit() && elapsed() + elapsed() / static_cast<double>(round_) < budget_;
  }

  /// New processes get new pages, so that no one lucky or unlucky placement decides a case.
  [[nodiscard]] bool wants_new_workers() const {
    if (round_ == 0) return true;
    const nanoseconds age = steady_clock::now() - replaced_;
    // A contest's evidence is counted in stints, so it spends up to a third of its time on starting workers.
    if (plan_.contest) return age > 2 * replacing_ || round_ - replaced_in_round_ >= most_rounds_in_stint;
    return age > std::max<nanoseconds>(8 * replacing_, 1s);
  }

  void end_stint() {
    for (Group& group : groups_) {
      for (std::size_t at = 0; at < group.entries.size(); at += 2) {
        Entry& baseline = group.entries[at];
        Entry& candidate = group.entries[at + 1];
        const Stint stint{std::exchange(baseline.stint, {}), std::exchange(candidate.stint, {})};
        const bool goes_on =
            baseline.live() && candidate.live() && plan_.contest->wants_more(candidate.tally.so_far(), stint);
        baseline.settled = candidate.settled = !goes_on;
      }
    }
  }

  /// In a random order, in which the two builds of a contest stay next to each other.
  template <class Item>
  std::vector<Item*> shuffled(std::vector<Item>& items) {
    const std::size_t builds = plan_.contest ? 2 : 1;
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
      entrant.team = std::make_unique<Team>(*entrant.contender, entrant.ranks, plan_.wait);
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
    if (plan_.contest && round_ != 0) end_stint();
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
      if (group.slow && round_ >= fewest_rounds && round_ % 3 != 0) continue;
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
    return elapsed() - before;
  }

  void take_turn(Entry& entry) {
    Entrant& entrant = *entry.entrant;
    try {
      const std::vector<Outcome> outcomes = entrant.team->measure(entry.slice);
      entry.tally.add(outcomes);
      entrant.has_measured = true;
      if (plan_.contest) entry.stint.push_back({entry.tally.so_far().rounds.back(), samples_of(outcomes)});
    } catch (const WorkerLost& loss) {
      withdraw(entrant, CaseStatus::failed, loss.what());
    } catch (const Unsupported& reason) {
      entry.tally.end(CaseStatus::skipped, reason.what());
    } catch (const std::exception& error) {
      entry.tally.end(CaseStatus::failed, error.what());
      // Where the hosts cannot reach each other, every case would wait out its own timeout.
      if (entrant.ranks[0].remote && !entrant.has_measured) withdraw(entrant, CaseStatus::failed, error.what());
    }
    if (entrant.team && !entrant.team->in_step()) entrant.team.reset();
  }

  void report(double share_of_round) {
    if (measured_.signal != 0) return;
    const double rounds = static_cast<double>(round_) + share_of_round;
    const double by_budget = std::max(elapsed() / budget_, rounds / static_cast<double>(round_limit()));
    const double done = std::min({by_budget, rounds / static_cast<double>(least_rounds()), 1.0});
    progress_({done, elapsed().count() * (1 - done) / done, round_ + 1});
  }

  const Plan& plan_;
  const std::function<void(const Step&)>& progress_;
  nanoseconds budget_;
  std::mt19937_64 random_;
  std::vector<Entrant> entrants_;
  std::vector<Group> groups_;
  steady_clock::time_point started_ = steady_clock::now(), replaced_;
  nanoseconds replacing_{};
  std::size_t round_ = 0, replaced_in_round_ = 0;
  steady_clock::time_point next_interim_;
  Measured measured_;
};

}  // namespace

Measured measure(const Plan& plan, const std::function<void(const Step&)>& progress) {
  return Runner(plan, progress).run();
}

}  // namespace hetbench
