#include "rounds/scheduler.hpp"

#include <algorithm>
#include <random>

#include <benchmark/benchmark.h>

#include "os/interrupts.hpp"
#include "rounds/interim.hpp"

namespace hetbench {
namespace {

using std::chrono::steady_clock;
using Seconds = Pace::Seconds;

/// Google Benchmark reports each slice as it ends.
class SliceReporter : public benchmark::BenchmarkReporter {
 public:
  explicit SliceReporter(std::function<void()> after_slice) : after_slice_(std::move(after_slice)) {}
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& /*runs*/) override { after_slice_(); }

 private:
  std::function<void()> after_slice_;
};

class Scheduler {
 public:
  explicit Scheduler(const Schedule& schedule) : schedule_(schedule), random_(schedule.seed) {}

  int run() {
    try {
      for (; signal_ == 0 && any_live() && schedule_.pace.wants_round(round_, elapsed()); ++round_) {
        if (round_ == 0 || epoch_is_over()) next_epoch();
        run_round();
        interim_.offer(schedule_.so_far);
      }
      if (signal_ == 0) end_epoch();
    } catch (const Interrupted& interruption) {
      signal_ = interruption.signal;
    }
    return signal_;
  }

 private:
  [[nodiscard]] Seconds elapsed() const { return steady_clock::now() - started_; }

  [[nodiscard]] bool any_live() const {
    const auto is_live = [](const std::vector<Subject*>& sides) { return std::ranges::any_of(sides, &Subject::live); };
    return std::ranges::any_of(schedule_.groups,
                               [&](const Group& group) { return std::ranges::any_of(group.cases, is_live); });
  }

  [[nodiscard]] bool sits_out(const Group& group) const {
    return group.sparse && round_ >= schedule_.pace.least_rounds && round_ % 3 != 0;
  }

  [[nodiscard]] bool epoch_is_over() const {
    return schedule_.pace.ends_epoch(epoch_cost_, elapsed() - epoch_began_, round_ - epoch_first_round_);
  }

  void next_epoch() {
    const Seconds before = elapsed();
    end_epoch();
    schedule_.begin_epoch(random_());
    epoch_began_ = elapsed();
    epoch_cost_ = epoch_began_ - before;
    epoch_first_round_ = round_;
  }

  void end_epoch() {
    if (round_ == 0) return;
    if (schedule_.wants_more) {
      for (const Group& group : schedule_.groups) {
        for (const std::vector<Subject*>& sides : group.cases) judge(*sides.at(0), *sides.at(1));
      }
    }
    schedule_.end_epoch();
  }

  void judge(Subject& baseline, Subject& candidate) {
    const Epoch epoch{std::exchange(observed_[&baseline], {}), std::exchange(observed_[&candidate], {})};
    if (baseline.live() && candidate.live() && schedule_.wants_more(candidate.so_far(), epoch)) return;
    baseline.settle();
    candidate.settle();
  }

  /// In a random order, in which the two sides of a case stay next to each other.
  std::vector<Subject*> shuffled(const Group& group) {
    std::vector<std::vector<Subject*>> cases = group.cases;
    std::ranges::shuffle(cases, random_);
    std::vector<Subject*> order;
    for (std::vector<Subject*>& sides : cases) {
      std::ranges::shuffle(sides, random_);
      order.insert(order.end(), sides.begin(), sides.end());
    }
    return order;
  }

  /// Google Benchmark's own interleaving takes no seed, so each slice is registered as one iteration, in our order.
  void run_round() {
    benchmark::ClearRegisteredBenchmarks();
    std::size_t slices = 0;
    for (const Group& group : schedule_.groups) {
      if (sits_out(group)) continue;
      for (Subject* subject : shuffled(group)) {
        const auto body = [this, subject, seed = random_()](benchmark::State& state) {
          while (state.KeepRunning()) state.SetIterationTime(run_slice(*subject, seed).count());
        };
        if (!subject->live()) continue;
        benchmark::RegisterBenchmark("slice", body)->Iterations(1)->UseManualTime();
        ++slices;
      }
    }
    std::size_t reported = 0;
    SliceReporter reporter([&] { report(static_cast<double>(++reported) / static_cast<double>(slices)); });
    if (slices != 0) benchmark::RunSpecifiedBenchmarks(&reporter, ".");
    if (signal_ == 0) end_round();
  }

  void end_round() {
    for (const Group& group : schedule_.groups) {
      if (sits_out(group)) continue;
      for (const std::vector<Subject*>& sides : group.cases) {
        for (Subject* subject : sides) {
          if (subject->live()) subject->end_round();
        }
      }
    }
  }

  /// Returns the time that it took. Nothing may be thrown through Google Benchmark.
  Seconds run_slice(Subject& subject, std::uint64_t seed) {
    const Seconds before = elapsed();
    try {
      std::optional<Observation> observation = signal_ == 0 && subject.live() ? subject.measure(seed) : std::nullopt;
      if (observation && schedule_.wants_more) observed_[&subject].push_back(std::move(*observation));
    } catch (const Interrupted& interruption) {
      signal_ = interruption.signal;
    }
    const Seconds took = elapsed() - before;
    if (subject.live()) in_slices_ += took;  // One that failed will not take that time again.
    return took;
  }

  void report(double share_of_round) {
    if (signal_ != 0) return;
    const Seconds spent = elapsed();
    const Seconds left = schedule_.pace.time_left(static_cast<double>(round_) + share_of_round, spent, in_slices_);
    schedule_.progress({spent / (spent + left), left.count(), round_ + 1});
    interim_.offer_if_overdue(schedule_.so_far);
  }

  const Schedule& schedule_;
  Interim interim_{schedule_.interim, 0};
  std::mt19937_64 random_;
  std::map<const Subject*, std::vector<Observation>> observed_;  ///< In a comparison, during the present epoch.
  steady_clock::time_point started_ = steady_clock::now();
  Seconds in_slices_{}, epoch_began_{}, epoch_cost_{};
  std::size_t round_ = 0, epoch_first_round_ = 0;
  int signal_ = 0;
};

}  // namespace

int run_rounds(const Schedule& schedule) { return Scheduler(schedule).run(); }

}  // namespace hetbench
