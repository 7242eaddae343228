// hetbench worker: becomes one rank of a contender, in whichever program holds it.
#include <cstring>

#include "base/values.hpp"
#include "commands/machine_commands.hpp"
#include "machine/machine.hpp"
#include "os/hangup.hpp"
#include "os/limits.hpp"
#include "os/process.hpp"
#include "worker/relay.hpp"
#include "worker/supervisor.hpp"

namespace hetbench {

int worker_command(const std::vector<std::string>& identity_words) {
  const Identity identity(identity_words);
  lift_descriptor_limit();
  add_fabric_contenders(identity.via);
  const Contender& contender = choose("contender", identity.via, all_contenders());
  if (const std::string reason = why_missing(contender); !reason.empty()) return refuse(reason);
  const Home& home = contender.home;
  if (!home.tools.empty()) setenv("PATH", (std::string(home.tools) + ":/usr/bin:/bin").c_str(), 1);
  if (home.launch == Launch::mpi) return supervise_rank(identity, program_of(contender));
  std::vector<std::string> command = identity.command(program_of(contender));
  if (home.launch == Launch::standalone) {
    command.insert(command.begin() + 1, "worker");
    return relay_to(command);
  }
  if (identity.is_remote()) exit_on_hangup();
  if (home.adapter != nullptr) serve(*home.adapter, identity, home.launch == Launch::threads);
  execute(command);
  throw std::system_error(errno, std::generic_category(), program_of(contender));
}

}  // namespace hetbench
