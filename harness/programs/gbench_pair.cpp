#include <algorithm>
#include <cmath>
#include <deque>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "os/interrupts.hpp"
#include "programs/discovery.hpp"
#include "programs/program_case.hpp"
#include "results/format.hpp"
#include "results/named_case.hpp"

namespace hetbench {
namespace {

using namespace std::chrono_literals;
using Seconds = GbenchProgram::Seconds;

constexpr std::size_t most_lines = 10'000;
constexpr Seconds longest_slice = 100ms;

class Benchmark;

/// Benchmarks that share one run of each program. Both programs run the same ones, for the same time.
struct Batch {
  std::array<std::vector<Benchmark*>, 2> members;
  std::size_t pattern_bytes = 0;
  bool split = false;  ///< A run has failed, so each now runs alone, which shows whose fault that was.
  /// Of each program, the least that was seen for one benchmark.
  std::array<std::optional<Seconds>, 2> overheads;
  Seconds min_time{};
  int cpu = 0;
};

class Benchmark : public ProgramCase {
 public:
  Benchmark(const GbenchProgram& program, std::size_t side, FoundBenchmark found)
      : ProgramCase(found.first), program_(program), side_(side), found_(std::move(found)) {}

  [[nodiscard]] const std::string& pattern() const { return found_.pattern; }

  void join(Batch& batch) {
    batch_ = &batch;
    batch.members.at(side_).push_back(this);
  }

  /// The first of a batch to be asked runs the program, and the others take what that run left for them.
  std::optional<Observation> measure(std::uint64_t /*seed*/) override {
    try {
      if (!pending_ && !batch_->split) run_with(batch_->members.at(side_));
      if (!pending_ && live()) run_with({this});
    } catch (const std::exception& error) {
      end(CaseStatus::failed, error.what());
    }
    if (!pending_) return {};
    const Case slice = *std::exchange(pending_, std::nullopt);
    std::optional<Observation> observation = record(slice);
    // Its author asked for the CPU time of the whole process, with MeasureProcessCPUTime.
    if (observation && found_.name.find("/process_time") != std::string::npos) {
      observation->cpu_ns = slice.metrics.at("cpu_ns");
    }
    return observation;
  }

 private:
  void run_with(std::vector<Benchmark*> members) {
    std::erase_if(members, std::not_fn(&Benchmark::live));
    std::vector<std::string> patterns;
    std::ranges::transform(members, std::back_inserter(patterns), &Benchmark::pattern);
    const GbenchProgram::Output output = program_.run(patterns, batch_->min_time, batch_->cpu);
    if (!output.failure.empty()) {
      batch_->split = true;
      if (members.size() == 1) end(CaseStatus::failed, output.failure);
      return;
    }
    std::optional<Seconds>& least = batch_->overheads.at(side_);
    least = std::min(least.value_or(Seconds::max()), output.overhead / static_cast<double>(members.size()));
    for (Benchmark* member : members) member->take_from(output);
  }

  void take_from(const GbenchProgram::Output& output) {
    const auto cases = output.cases.find(found_.name);
    if (cases != output.cases.end() && found_.occurrence < cases->second.size()) {
      pending_ = cases->second[found_.occurrence];
    } else {
      end(CaseStatus::failed, "the program ran it once, but not when it was asked for it again by name");
    }
  }

  const GbenchProgram& program_;
  std::size_t side_;
  FoundBenchmark found_;
  Batch* batch_ = nullptr;
  std::optional<Case> pending_;
};

class GbenchPair {
 public:
  explicit GbenchPair(const ProgramPair& pair)
      : pair_(pair),
        programs_{GbenchProgram("--baseline", pair.commands[0], pair.limit),
                  GbenchProgram("--candidate", pair.commands[1], pair.limit)} {}

  Measured run(const Progress& progress) {
    find_benchmarks();
    form_batches();
    ProgramCases sides;
    for (std::size_t side = 0; side < 2; ++side) {
      for (Benchmark& one : benchmarks_.at(side)) sides.at(side).push_back(&one);
    }
    return measure_in_turns(sides, pair_, progress, [&](std::uint64_t seed) { begin_round(seed); });
  }

 private:
  GbenchProgram::Listing list(std::size_t side) {
    GbenchProgram::Listing listing = programs_.at(side).list(pair_.filter);
    if (listing.lines.size() <= most_lines || !listing.failure.empty()) return listing;
    throw UsageError(fmt::format("{} lists more than the limit of {} benchmarks; choose some with --filter",
                                 programs_.at(side).description(), most_lines));
  }

  void find_benchmarks() {
    const std::array listings{list(0), list(1)};
    std::array<std::vector<FoundBenchmark>, 2> found;
    for (std::size_t side = 0; side < 2; ++side) {
      if (listings.at(side).failure.empty()) found.at(side) = discover(programs_.at(side), listings.at(side).lines);
    }
    for (std::size_t side = 0; side < 2; ++side) {
      const GbenchProgram::Listing& listing = listings.at(side);
      // A filter may match in one program alone. Without one, a program that has no benchmark is the wrong program.
      const bool explained = !listing.failure.empty() || listing.errors.find("Failed to match") != std::string::npos;
      if (found.at(side).empty() && (found.at(1 - side).empty() || !explained)) refuse_empty(side, listing);
    }
    for (std::size_t side = 0; side < 2; ++side) {
      // A program that cannot even list its benchmarks has failed each that the other has.
      const std::string& failure = listings.at(side).failure;
      for (FoundBenchmark one : found.at(failure.empty() ? side : 1 - side)) {
        if (!failure.empty()) {
          one.first = gbench_case(one.first.name);
          one.first.status = CaseStatus::failed;
          one.first.reason = valid_utf8(failure);
        }
        benchmarks_.at(side).emplace_back(programs_.at(side), side, std::move(one));
      }
    }
  }

  [[noreturn]] void refuse_empty(std::size_t side, const GbenchProgram::Listing& listing) const {
    const std::string program = programs_.at(side).description();
    if (!listing.failure.empty()) {
      throw UsageError(fmt::format("{} did not list its benchmarks: {}", program, printable(listing.failure)));
    }
    if (!pair_.filter.empty() && !listing.errors.empty()) {
      throw UsageError(fmt::format("--filter '{}' leaves no benchmark of {}: {}", printable(pair_.filter), program,
                                   printable(listing.errors)));
    }
    throw UsageError(fmt::format(
        "{} ran no benchmark. It must be a Google Benchmark program, or a script that passes its arguments on to one; "
        "for any other program, use gate --command",
        program));
  }

  void form_batches() {
    const std::size_t most = std::max(programs_[0].batch_size(), programs_[1].batch_size());
    std::map<std::string, Benchmark*> baselines;
    for (Benchmark& one : benchmarks_[0]) baselines[one.so_far().name] = &one;
    for (Benchmark& candidate : benchmarks_[1]) {
      const auto baseline = baselines.find(candidate.so_far().name);
      if (baseline == baselines.end()) continue;
      if (!candidate.live() || !baseline->second->live()) {
        candidate.settle();
        baseline->second->settle();
        continue;
      }
      const std::size_t size = candidate.pattern().size();
      if (batches_.empty() ||
          !fits_in_batch(batches_.back().members[1].size(), batches_.back().pattern_bytes, size, most)) {
        batches_.emplace_back();
      }
      batches_.back().pattern_bytes += size;
      baseline->second->join(batches_.back());
      candidate.join(batches_.back());
    }
  }

  void begin_round(std::uint64_t seed) {
    // The library chooses a number of iterations in steps. At one fixed time, a benchmark that lies on a step would
    // always get more of them in one program than in the other.
    const double variation = std::exp2(static_cast<double>(seed % 1000) / 1000 - 0.5);
    const int cpu = cpu_for_next_round();
    for (Batch& batch : batches_) {
      // Where a run is costly anyway, a longer slice makes it more exact for little.
      const Seconds overhead = std::max(batch.overheads[0], batch.overheads[1]).value_or(0s);
      batch.min_time = variation * std::clamp(overhead / 4, GbenchProgram::shortest_slice, longest_slice);
      batch.cpu = cpu;
    }
  }

  const ProgramPair& pair_;
  std::array<GbenchProgram, 2> programs_;
  std::array<std::deque<Benchmark>, 2> benchmarks_;
  std::deque<Batch> batches_;
};

}  // namespace

Measured measure_gbench_pair(const ProgramPair& pair, const Progress& progress) {
  try {
    return GbenchPair(pair).run(progress);
  } catch (const Interrupted& interruption) {
    return {.results = {.incomplete = true}, .signal = interruption.signal};
  }
}

}  // namespace hetbench
