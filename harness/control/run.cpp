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

/// A contender, and its workers while it has any.
struct Entrant {
  const Contender* contender;
  std::unique_ptr<Team> team{};
};

struct Entry {
  Entrant* entrant;
  Slice slice;
  Tally tally;

  [[nodiscard]] bool live() const { return tally.so_far().status == CaseStatus::ok; }
};

/// The cases that share a suite and a size, and so their rounds.
struct Group {
  std::vector<Entry> entries;
  bool slow = false;  ///< Its slices are long, so after its first few it sits out two rounds in three.
};

std::vector<std::size_t> sizes_of(const Plan& plan, const SuiteInfo& suite) {
  return plan.sizes.empty() || suite.fixed_size ? suite.sizes : plan.sizes;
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
    for (const Contender* contender : plan.contenders) entrants_.push_back({contender});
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
      replace_workers();
      for (; measured_.signal == 0 && wants_round(); ++round_) {
        // New processes get new pages, so that no one lucky or unlucky placement decides a case.
        if (steady_clock::now() - replaced_ > std::max<nanoseconds>(8 * replacing_, 1s)) replace_workers();
        run_round();
      }
      if (measured_.signal == 0) retire_workers();
    } catch (const Interrupted& interruption) {
      measured_.signal = interruption.signal;
    }
    Results& results = measured_.results;
    results.incomplete = measured_.signal != 0;
    for (const Group& group : groups_) {
      for (const Entry& entry : group.entries) results.cases.push_back(entry.tally.finish());
      relate(std::span(results.cases).last(group.entries.size()));
    }
    return std::move(measured_);
  }

 private:
  void add_group(const SuiteInfo& suite, std::size_t size, nanoseconds time_per_case) {
    Slice slice{.suite = std::string(suite.name), .size = size, .memory = plan_.memory, .touch = plan_.touch};
    slice.duration = std::clamp<nanoseconds>(time_per_case / 100, 2ms, plan_.time ? 20ms : 5ms);
    Group& group = groups_.emplace_back();
    if (suite.shape == Shape::open_loop) {
      slice.rate = plan_.rate.value_or(std::clamp(5e8 / static_cast<double>(size), 1.0, 25'000.0));
      slice.deadline = plan_.deadline;
      // A p99 needs a thousand messages. A short budget may be exceeded a little to get them, but not a lot.
      const nanoseconds allowance = nanoseconds(4s) / (sizes_of(plan_, suite).size() * entrants_.size());
      const Seconds affordable = std::max<nanoseconds>(time_per_case, allowance) / fewest_rounds;
      const Seconds wanted = std::max<Seconds>(std::min(Seconds(1000 / slice.rate), affordable), slice.duration);
      slice.duration = std::chrono::ceil<nanoseconds>(wanted);
      group.slow = plan_.suites.size() > 1;
    }
    for (const std::size_t variant : suite.variants) {
      slice.variant = variant;
      for (Entrant& entrant : entrants_) {
        const Case identity{.suite = slice.suite,
                            .via = std::string(entrant.contender->name),
                            .size = size,
                            .axis = std::string(suite.axis),
                            .variant = variant,
                            .memory = plan_.memory,
                            .locality = std::string(entrant.contender->locality),
                            .wait = std::string(wait_names[static_cast<std::size_t>(plan_.wait)]),
                            .touch = plan_.touch};
        group.entries.push_back({&entrant, slice, Tally(identity, suite, slice)});
      }
    }
  }

  [[nodiscard]] Seconds elapsed() const { return steady_clock::now() - started_; }
  [[nodiscard]] std::size_t round_limit() const { return plan_.time ? most_rounds : default_rounds; }

  [[nodiscard]] bool wants_round() {
    if (live_entries(nullptr).empty()) return false;
    if (round_ < fewest_rounds) return true;
    return round_ < round_limit() && elapsed() + elapsed() / static_cast<double>(round_) < budget_;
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
      entrant.team = std::make_unique<Team>(*entrant.contender, plan_.ranks, plan_.wait);
      const std::string_view name = entrant.contender->name;
      const std::string& library = entrant.team->library();
      if (!library.empty()) measured_.results.libraries[std::string(name.substr(0, name.find('/')))] = library;
    } catch (const Unsupported& missing) {
      withdraw(entrant, plan_.contenders_required ? CaseStatus::failed : CaseStatus::skipped, missing.what());
    } catch (const std::exception& error) {
      withdraw(entrant, CaseStatus::failed, error.what());
    }
  }

  void retire_workers() {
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
    for (Entrant& entrant : entrants_) start(entrant);
    replaced_ = steady_clock::now();
    replacing_ = replaced_ - began;
  }

  /// Google Benchmark's own interleaving takes no seed, so each slice is registered as one iteration, in our order.
  void run_round() {
    benchmark::ClearRegisteredBenchmarks();
    std::size_t slices = 0;
    for (Group& group : groups_) {
      if (group.slow && round_ >= fewest_rounds && round_ % 3 != 0) continue;
      std::vector<Entry*> order;
      order.reserve(group.entries.size());
      for (Entry& entry : group.entries) order.push_back(&entry);
      std::ranges::shuffle(order, random_);
      for (Entry* entry : order) {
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
      entry.tally.add(entrant.team->measure(entry.slice));
    } catch (const WorkerLost& loss) {
      withdraw(entrant, CaseStatus::failed, loss.what());
    } catch (const Unsupported& reason) {
      entry.tally.end(CaseStatus::skipped, reason.what());
    } catch (const std::exception& error) {
      entry.tally.end(CaseStatus::failed, error.what());
    }
    if (entrant.team && !entrant.team->in_step()) entrant.team.reset();
  }

  void report(double share_of_round) {
    if (measured_.signal != 0) return;
    const double rounds = static_cast<double>(round_) + share_of_round;
    const double by_budget = std::max(elapsed() / budget_, rounds / static_cast<double>(round_limit()));
    const double done = std::min({by_budget, rounds / fewest_rounds, 1.0});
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
  std::size_t round_ = 0;
  Measured measured_;
};

}  // namespace

Measured measure(const Plan& plan, const std::function<void(const Step&)>& progress) {
  return Runner(plan, progress).run();
}

}  // namespace hetbench
