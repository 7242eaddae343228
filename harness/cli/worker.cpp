// hetbench worker: becomes one rank of a contender, in whichever program holds it.
#include <cstring>

#include "cli/values.hpp"
#include "control/limits.hpp"
#include "control/process.hpp"
#include "control/protocol.hpp"
#include "machine/machine.hpp"
#include "worker/keeper.hpp"
#include "worker/tether.hpp"

namespace hetbench {
namespace {

class WorkerCommand : public Command {
  std::vector<Option> options() override { return {{"identity", "VIA RANK RANKS JOB", "", &words_}}; }

  int run() override {
    const Identity identity(words_);
    lift_descriptor_limit();
    add_fabric_contenders(identity.via);
    const Contender& contender = choose("contender", identity.via, all_contenders());
    if (const std::string reason = why_missing(contender); !reason.empty()) {
      protocol::send(STDOUT_FILENO, protocol::Refusal{reason});
      readable(STDIN_FILENO, protocol::start_deadline);
      return exit_failure;
    }
    const Home& home = contender.home;
    if (!home.tools.empty()) setenv("PATH", (std::string(home.tools) + ":/usr/bin:/bin").c_str(), 1);
    if (home.launch == Launch::mpi) return keep_rank(identity, program_of(contender));
    if (identity.is_remote()) tether_to_input();
    if (home.adapter != nullptr) serve(*home.adapter, identity, home.launch == Launch::threads);
    execute(identity.command(program_of(contender)));
    throw std::system_error(errno, std::generic_category(), program_of(contender));
  }

  std::vector<std::string> words_;
};

}  // namespace

std::unique_ptr<Command> worker_command() { return std::make_unique<WorkerCommand>(); }

}  // namespace hetbench
