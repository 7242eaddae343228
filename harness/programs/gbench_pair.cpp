#include <deque>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "os/interrupts.hpp"
#include "programs/batch.hpp"
#include "results/format.hpp"
#include "results/named_case.hpp"

namespace hetbench {
namespace {

constexpr std::size_t most_lines = 10'000;

class GbenchPair {
 public:
  explicit GbenchPair(const ProgramPair& pair)
      : pair_(pair),
        programs_{{GbenchProgram("--baseline", pair.commands[0], pair.limit),
                   GbenchProgram("--candidate", pair.commands[1], pair.limit)},
                  pair.overlap} {}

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
    GbenchProgram::Listing listing = programs_.sides.at(side).list(pair_.filter);
    if (listing.errors.find("Could not compile benchmark re") != std::string::npos) {
      throw UsageError(fmt::format("bad --filter '{}'; give a regular expression, as in 'sort|^BM_map/.*/8$'",
                                   printable(pair_.filter)));
    }
    if (listing.lines.size() <= most_lines || !listing.failure.empty()) return listing;
    throw UsageError(fmt::format("{} lists more than the limit of {} benchmarks; choose some with --filter",
                                 programs_.sides.at(side).description(), most_lines));
  }

  void find_benchmarks() {
    const std::array listings{list(0), list(1)};
    if (!listings[0].failure.empty()) refuse_empty(0, listings[0]);
    std::array<std::vector<FoundBenchmark>, 2> found;
    for (std::size_t side = 0; side < 2; ++side) {
      if (listings.at(side).failure.empty())
        found.at(side) = discover(programs_.sides.at(side), listings.at(side).lines);
    }
    for (std::size_t side = 0; side < 2; ++side) {
      const GbenchProgram::Listing& listing = listings.at(side);
      // A filter may match in one program alone. Without one, a program that has no benchmark is the wrong program.
      const bool explained = !listing.failure.empty() || listing.errors.find("Failed to match") != std::string::npos;
      if (found.at(side).empty() && (found.at(1 - side).empty() || !explained)) refuse_empty(side, listing);
    }
    for (std::size_t side = 0; side < 2; ++side) {
      // A candidate that cannot even list its benchmarks has failed each that the baseline has.
      const std::string& failure = listings.at(side).failure;
      for (FoundBenchmark one : found.at(failure.empty() ? side : 1 - side)) {
        if (!failure.empty()) {
          one.first = gbench_case(one.first.name);
          one.first.status = CaseStatus::failed;
          one.first.reason = valid_utf8(failure);
        }
        benchmarks_.at(side).emplace_back(side, std::move(one));
      }
    }
  }

  [[noreturn]] void refuse_empty(std::size_t side, const GbenchProgram::Listing& listing) const {
    const std::string program = programs_.sides.at(side).description();
    if (!listing.failure.empty()) {
      throw UsageError(fmt::format("{} did not list its benchmarks: {}", program, printable(listing.failure)));
    }
    if (!pair_.filter.empty() && !listing.errors.empty()) {
      throw UsageError(fmt::format("--filter '{}' leaves no benchmark of {}: {}", printable(pair_.filter), program,
                                   printable(listing.errors)));
    }
    throw UsageError(fmt::format(
        "{} listed no benchmark on standard output. hetbench reads the list there, so do not redirect it. It must be a "
        "Google Benchmark program, or a script that passes its arguments on to one; for any other program, use gate "
        "--command",
        program));
  }

  void form_batches() {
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
      const Batch::Twins twins{baseline->second, &candidate};
      if (batches_.empty() || !batches_.back().add(twins)) batches_.emplace_back(programs_).add(twins);
    }
  }

  void begin_round(std::uint64_t seed) {
    const int cpu = cpu_for_next_round();
    for (Batch& batch : batches_) batch.begin_round(seed, cpu, pair_);
  }

  const ProgramPair& pair_;
  GbenchPrograms programs_;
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
