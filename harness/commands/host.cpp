// hetbench host: tells a controller what this host is.
#include <sys/stat.h>

#include <fstream>
#include <span>

#include "base/errors.hpp"
#include "commands/machine_commands.hpp"
#include "hosts/addresses.hpp"
#include "machine/machine.hpp"
#include "os/process.hpp"

namespace hetbench {

extern const char* const built_from_commit;

int host_command() {
  protocol::Survey survey{.program = own_executable(), .addresses = own_addresses()};
  for (const auto& [name, fact] : describe_machine()) survey.facts[name] = fact;
  survey.facts["commit"] = built_from_commit;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> survey.machine;
  struct stat network{};
  checked(stat("/proc/self/ns/net", &network), "/proc/self/ns/net");
  survey.network = survey.machine + " " + std::to_string(network.st_ino);
  survey.cpus = default_cpus(allowed_cpus().size());
  // The first CPU that shares a core ends the list of cores.
  const auto shares_core = [&](int cpu) {
    return std::ranges::any_of(std::span(survey.cpus).first(survey.cores),
                               [&](int one) { return same_core(one, cpu); });
  };
  while (survey.cores < survey.cpus.size() && !shares_core(survey.cpus[survey.cores])) ++survey.cores;
  return protocol::send(STDOUT_FILENO, survey) ? exit_success : exit_failure;
}

}  // namespace hetbench
