#include "os/interrupts.hpp"
#include "programs/launch.hpp"
#include "programs/program_case.hpp"
#include "results/named_case.hpp"

namespace hetbench {
namespace {

class TimedCommand : public ProgramCase {
 public:
  /// Both sides have the candidate's name, which makes them one case.
  TimedCommand(const ProgramPair& pair, std::size_t side)
      : ProgramCase(command_case(pair.commands[1])), launch_{{"/bin/sh", "-c", pair.commands.at(side)}, pair.limit} {}

  void start_on(int cpu) { launch_.first_cpu = cpu; }

  /// The first run may fill a cache or read the program from disk, and one such run would sway the total time.
  void warm_up() { run(); }

  std::optional<Observation> measure(std::uint64_t /*seed*/) override {
    const std::optional<std::chrono::nanoseconds> time = run();
    if (!time) return {};
    return record({.spans = so_far().spans, .estimate = {static_cast<double>(time->count())}, .samples = 1});
  }

 private:
  /// Nothing if it fails, which ends the case.
  std::optional<std::chrono::nanoseconds> run() {
    try {
      const Exit exit = run_to_end(launch_);
      if (!exit.failure.empty()) return end(CaseStatus::failed, exit.failure);
      return exit.time;
    } catch (const std::exception& error) {
      return end(CaseStatus::failed, error.what());
    }
  }

  Launch launch_;
};

}  // namespace

Measured measure_command_pair(const ProgramPair& pair, const Progress& progress) {
  TimedCommand baseline(pair, 0);
  TimedCommand candidate(pair, 1);
  try {
    baseline.warm_up();
    candidate.warm_up();
  } catch (const Interrupted& interruption) {
    const auto results_of = [](const TimedCommand& side) {
      return Results{.incomplete = true, .cases = {side.finish(SliceLength::only)}};
    };
    return {results_of(candidate), results_of(baseline), interruption.signal};
  }
  return measure_in_turns({{{&baseline}, {&candidate}}}, pair, progress, [&](std::uint64_t /*seed*/) {
    const int cpu = cpu_for_next_round();
    baseline.start_on(cpu);
    candidate.start_on(cpu);
  });
}

}  // namespace hetbench
