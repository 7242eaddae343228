// hetbench probe
#include <fmt/format.h>

#include "cli/command.hpp"
#include "control/team.hpp"
#include "machine/machine.hpp"

namespace hetbench {
namespace {

/// Starts the contender and moves some data, since an installed library may still be unable to run.
std::string try_out(const Contender& contender, const std::vector<Placement>& ranks) {
  try {
    Team team(contender, ranks, Wait::adaptive);
    std::string reason;
    for (const char* suite : {"latency", "read"}) {
      try {
        const Outcome outcome = team.measure({.suite = suite, .duration = std::chrono::milliseconds(1)}).at(0);
        return fmt::format("ready    {}{}over {}", team.library(), team.library().empty() ? "" : ", ",
                           outcome.transport);
      } catch (const Unsupported& unsupported) {
        reason = unsupported.what();
      }
    }
    throw std::runtime_error(reason);
  } catch (const Unsupported& missing) {
    return fmt::format("missing  {}", missing.what());
  } catch (const std::exception& error) {
    return fmt::format("broken   {}", error.what());
  }
}

class ProbeCommand : public Command {
  int run() override {
    fmt::print("Machine\n");
    for (const auto& [name, fact] : describe_machine()) fmt::print("  {:<16}{}\n", name, fact);
    const std::vector<int> cpus = default_cpus(2);
    fmt::print("  {:<16}{} usable; a run takes {}\n", "cpus", allowed_cpus().size(), fmt::join(cpus, " and "));
    if (same_core(cpus[0], cpus[1])) fmt::print("  warning: there is only one core, so use --wait adaptive\n");

    fmt::print("\nContenders\n");
    const std::vector<Placement> ranks{{{own_executable()}, cpus[0]}, {{own_executable()}, cpus[1]}};
    for (const Contender& contender : all_contenders()) {
      fmt::print("  {:<16}{}\n", contender.name, try_out(contender, ranks));
    }
    return exit_success;
  }
};

}  // namespace

std::unique_ptr<Command> probe_command() { return std::make_unique<ProbeCommand>(); }

}  // namespace hetbench
