#include "hosts/cluster.hpp"

#include <atomic>
#include <csignal>
#include <random>

#include <fmt/format.h>

#include "base/in_parallel.hpp"
#include "hosts/addresses.hpp"
#include "hosts/launcher.hpp"
#include "hosts/names.hpp"
#include "hosts/survey.hpp"
#include "os/process.hpp"
#include "results/format.hpp"

namespace hetbench {
namespace {

/// By default an sshd, such as a jump host's, turns away logins past the tenth at once.
constexpr std::size_t logins_at_once = 8;

const char* allocation() { return std::getenv("SLURM_JOB_NODELIST"); }

std::string new_secret() {
  std::random_device source;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", source(), source(), source(), source());
}

}  // namespace

std::vector<std::string> name_hosts(const HostOptions& options, bool may_use_allocation) {
  if (!options.hosts.empty() && !options.hostfile.empty()) throw UsageError("give --hosts or --hostfile, not both");
  if (!options.hosts.empty()) return expand_hosts(fmt::format("{}", fmt::join(options.hosts, ",")));
  if (!options.hostfile.empty()) return parse_hostfile(read_input(options.hostfile, 16), options.hostfile);
  const bool expects_hosts = !options.launcher.empty() || !options.remote_paths.empty() || !options.bundles.empty() ||
                             !options.interfaces.empty();
  if (allocation() != nullptr && (may_use_allocation || expects_hosts)) {
    if (std::vector<std::string> names = expand_hosts(allocation()); names.size() > 1 || expects_hosts) return names;
  }
  if (expects_hosts) throw UsageError("--launcher, --remote-path, --bundle and --interface need --hosts or --hostfile");
  return {};
}

std::string launcher_of(const HostOptions& options) {
  return !options.launcher.empty() ? options.launcher : allocation() != nullptr ? "srun" : "ssh";
}

std::vector<Host> open_hosts(const std::vector<std::string>& names, const HostOptions& options) {
  std::vector<std::string> programs = options.remote_paths;
  if (programs.size() > 1 && programs.size() != names.size()) {
    throw UsageError("give --remote-path once for all hosts, or once for each");
  }
  if (programs.empty()) programs.emplace_back();
  for (std::string& program : programs) {
    if (program.starts_with('-')) throw UsageError("--remote-path may not begin with -");
    if (program.empty()) program = own_executable();
  }
  if (options.interfaces.size() > 1 && options.interfaces.size() != names.size()) {
    throw UsageError("--interface takes one for all hosts, or one for each");
  }
  const std::string launcher = launcher_of(options);
  std::vector<std::string> bundles;
  for (const std::string& path : options.bundles) {
    if (!path.empty()) bundles.push_back(read_bundle(path));
  }
  const std::string secret = new_secret();
  std::vector<Host> hosts;
  for (const std::string& name : names) {
    hosts.push_back({reach(launcher, name), programs[hosts.size() % programs.size()]});
    hosts.back().remote.secret = secret;
  }

  std::signal(SIGPIPE, SIG_IGN);
  std::vector<std::string> failures(hosts.size());
  std::atomic<std::size_t> failed = 0;
  std::atomic<std::size_t> untried = 0;
  in_parallel(hosts.size(), logins_at_once, [&](std::size_t at) {
    if (failed >= logins_at_once) {
      ++untried;
      return;
    }
    Host& host = hosts[at];
    try {
      if (!bundles.empty()) host.program = install(host.remote, bundles);
      host.survey = survey(host.remote, host.program);
      host.remote.machine = host.survey.machine;
    } catch (const std::exception& error) {
      ++failed;
      failures[at] = printable(fmt::format("cannot use host {}: {}", host.remote.host, error.what()));
    }
  });
  std::erase(failures, "");
  if (untried != 0) failures.push_back(fmt::format("{} more hosts were not tried", untried.load()));
  if (!failures.empty()) throw std::runtime_error(fmt::format("{}", fmt::join(failures, "\n")));
  choose_addresses(hosts, options.interfaces);
  return hosts;
}

}  // namespace hetbench
