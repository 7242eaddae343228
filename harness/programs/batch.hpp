// Benchmarks that share one run of each of two Google Benchmark programs.
//
// A repetition is asked to take 0.35 to 0.7 ms, or a quarter of its set-up, up to about 70 ms. A run has as many as fit
// in 6 ms, or in the time that the program takes to start, and up to 64 benchmarks share a run if that is 25 ms or
// more. A benchmark that sets its own iterations, minimum time or repetitions keeps them. Once these short slices give
// a verdict, runs of 70 ms must agree with it: see gate/live.cpp.
//
// Short slices can time other work than a long run does, so saved results name them in `spans`, and a stored gate never
// sets one kind against the other.
#pragma once

#include "programs/code_pages.hpp"
#include "programs/discovery.hpp"
#include "programs/program_case.hpp"

namespace hetbench {

/// The baseline and the candidate.
struct GbenchPrograms {
  std::array<GbenchProgram, 2> sides;
  bool overlap;  ///< Both may be alive at once, which lets them alternate after each repetition.
  CodePages code_pages{};
};

class Batch;

/// One benchmark in one program.
class Benchmark : public ProgramCase {
 public:
  Benchmark(std::size_t side, FoundBenchmark found) : ProgramCase(found.first), side_(side), found_(std::move(found)) {}

  /// The first of a batch to be asked runs both programs, and the others take what those runs left for them.
  std::optional<Observation> measure(std::uint64_t seed) override;

 private:
  friend class Batch;
  void take_from(const GbenchProgram::Output& output);

  std::size_t side_;
  FoundBenchmark found_;
  Batch* batch_ = nullptr;
  SliceLength length_ = SliceLength::brief;  ///< In the present round.
  std::optional<Case> pending_;
};

/// Both programs are always asked for the same benchmarks, and for the same time.
class Batch {
 public:
  /// The baseline's and the candidate's.
  using Twins = std::array<Benchmark*, 2>;

  explicit Batch(GbenchPrograms& programs) : programs_(programs) {}

  /// False if there is no room for them.
  bool add(Twins twins);
  void begin_round(std::uint64_t seed, int cpu, const ProgramPair& pair);
  /// Leaves `wanted` with a slice, or ended. It may do the same for the others.
  void run_for(const Benchmark& wanted);

 private:
  using Seconds = GbenchProgram::Seconds;
  using Outputs = std::array<GbenchProgram::Output, 2>;

  Outputs run(const GbenchProgram::Request& request, std::size_t first);
  /// Nothing if it turns out that the programs cannot overlap.
  std::optional<Outputs> run_overlapping(const GbenchProgram::Request& request, std::size_t first);
  void warn(const std::string& warning);

  GbenchPrograms& programs_;
  std::vector<Twins> members_;
  std::size_t pattern_bytes_ = 0;
  bool has_overlapped_ = false;
  bool split_ = false;  ///< A run has failed, so each member now runs alone, which shows whose fault that was.
  /// The least time that a repetition has taken beyond what was asked for: its set-up, or one long iteration.
  std::optional<Seconds> excess_;
  GbenchProgram::Request request_;
};

}  // namespace hetbench
