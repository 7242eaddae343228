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

  std::optional<Observation> measure(std::uint64_t /*seed*/) override {
    try {
      const Exit exit = run_to_end(launch_);
      if (!exit.failure.empty()) return end(CaseStatus::failed, exit.failure);
      return record({.estimate = {static_cast<double>(exit.time.count())}, .samples = 1});
    } catch (const std::exception& error) {
      return end(CaseStatus::failed, error.what());
    }
  }

 private:
  Launch launch_;
};

}  // namespace

Measured measure_command_pair(const ProgramPair& pair, const Progress& progress) {
  TimedCommand baseline(pair, 0);
  TimedCommand candidate(pair, 1);
  return measure_in_turns({{{&baseline}, {&candidate}}}, pair, progress, [&](std::uint64_t /*seed*/) {
    const int cpu = cpu_for_next_round();
    baseline.start_on(cpu);
    candidate.start_on(cpu);
  });
}

}  // namespace hetbench
