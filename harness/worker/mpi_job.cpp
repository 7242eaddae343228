#include "worker/mpi_job.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <fstream>
#include <set>
#include <sstream>

#include <fmt/format.h>

#include "worker/peers.hpp"
#include "worker/supervisor.hpp"

namespace hetbench {
namespace {

/// A supervisor that mpirun or srun started would otherwise take its own job for a part of that one.
void forget_outer_job() {
  const bool under_mpirun = std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr;
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (text.starts_with("SLURM") || text.starts_with("PMI") || (under_mpirun && text.starts_with("OMPI_"))) {
      names.emplace_back(text.substr(0, text.find('=')));
    }
  }
  for (const std::string& name : names) unsetenv(name.c_str());
}

void prepare(const Identity& identity, const std::string& scratch) {
  // Hosts that are containers may share the folder.
  if (struct stat made{};
      mkdir(scratch.c_str(), 0700) != 0 && (lstat(scratch.c_str(), &made) != 0 || made.st_uid != geteuid())) {
    throw std::runtime_error("cannot make " + scratch);
  }
  forget_outer_job();
  for (const char* name : {"TMPDIR", "OMPI_MCA_orte_tmpdir_base", "OMPI_MCA_btl_vader_backing_directory",
                           "OMPI_MCA_btl_sm_backing_directory", "OMPI_MCA_osc_sm_backing_directory",
                           "OMPI_MCA_osc_rdma_backing_directory"}) {
    setenv(name, scratch.c_str(), 1);
  }
  for (const char* name : {supervised_variable, "OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
                           "OMPI_MCA_rmaps_base_oversubscribe"}) {
    setenv(name, "1", 1);
  }
  // Open MPI 5 has other names for these, which begin with PRTE.
  setenv("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe", 1);
  for (const char* name : {"OMPI_MCA_hwloc_base_binding_policy", "PRTE_MCA_hwloc_default_binding_policy"}) {
    setenv(name, "none", 1);  // Ranks pin themselves, as all workers do.
  }
  for (const char* name : {"OMPI_MCA_oob_tcp_if_include", "PRTE_MCA_prte_if_include"}) {
    setenv(name, identity.is_remote() ? identity.interface.c_str() : "lo", 1);
  }
}

struct Rank {
  std::string address, interface, program;
};

std::vector<std::string> mpiexec_for(Identity identity, const std::vector<Rank>& ranks) {
  const bool several_hosts =
      std::ranges::any_of(ranks, [&](const Rank& rank) { return rank.address != ranks[0].address; });
  std::vector<std::string> command{"mpiexec"};
  for (identity.rank = 0; identity.rank < ranks.size(); ++identity.rank) {
    const Rank& rank = ranks[identity.rank];
    if (identity.rank != 0) command.emplace_back(":");
    command.insert(command.end(), {"-n", "1"});
    if (several_hosts) command.insert(command.end(), {"--host", rank.address, "--wdir", "/"});
    std::tie(identity.address, identity.interface) = std::tie(rank.address, rank.interface);
    for (const std::string& word : identity.command(rank.program)) command.push_back(word);
  }
  return command;
}

/// Makes the stand-in for a remote shell, and returns the pipe on which it reports.
Descriptor intercept_launches(const std::string& scratch) {
  const std::string pipe = scratch + "/launches";
  checked(mkfifo(pipe.c_str(), 0600), pipe.c_str());
  std::ofstream(scratch + "/shell") << "printf '%s\\n' \"$*\" >\"${0%/*}/launches\"\n";
  for (const auto& [name, value] : {std::pair<const char*, std::string>{"plm", "rsh"},
                                    {"plm_rsh_agent", "sh " + scratch + "/shell"},
                                    {"plm_rsh_no_tree_spawn", "1"},
                                    {"plm_rsh_pass_environ_mca_params", "0"},  // Each host has its own interface.
                                    {"routed", "direct"},
                                    {"regx", "naive"},  // The default mangles hosts that are numbers.
                                    {"orte_leave_session_attached", "1"}}) {
    setenv(fmt::format("OMPI_MCA_{}", name).c_str(), value.c_str(), 1);
  }
  return {open(pipe.c_str(), O_RDWR | O_CLOEXEC), pipe.c_str()};
}

/// A line for each other host: its address, and the command for its shell.
std::string await_launches(const Descriptor& pipe, const Process& mpiexec, std::size_t hosts) {
  std::string lines;
  for (std::array<char, 4096> piece{}; std::cmp_less(std::ranges::count(lines, '\n'), hosts);) {
    if (readable(pipe.get(), std::chrono::milliseconds(50))) {
      lines.append(piece.data(), checked(read(pipe.get(), piece.data(), piece.size()), "read"));
    } else if (readable(mpiexec.handle(), {})) {
      throw std::runtime_error("mpiexec " + mpiexec.how_it_ended());
    }
  }
  return lines;
}

std::unique_ptr<Process> start_on_one_host(const Identity& identity, const std::vector<Rank>& ranks) {
  setenv("OMPI_MCA_plm", "isolated", 1);  // So that it does not insist on finding ssh.
  return identity.rank == 0 ? std::make_unique<Process>(mpiexec_for(identity, ranks)) : nullptr;
}

}  // namespace

std::unique_ptr<Process> start_mpi_job(const Identity& identity, const std::string& program,
                                       const std::string& scratch) {
  prepare(identity, scratch);
  if (!identity.is_remote()) return start_on_one_host(identity, std::vector(identity.ranks, Rank{.program = program}));

  Controller controller(own_output());
  std::vector<Rank> ranks;
  std::set<std::string> hosts;
  for (const std::string& text :
       controller.exchange(fmt::format("{} {} {}", identity.address, identity.interface, program))) {
    Rank& rank = ranks.emplace_back();
    std::istringstream words(text);
    std::getline(words >> rank.address >> rank.interface >> std::ws, rank.program);
    hosts.insert(rank.address);
  }
  if (hosts.size() == 1) return start_on_one_host(identity, ranks);

  if (identity.rank == 0) {
    const Descriptor pipe = intercept_launches(scratch);
    auto mpiexec = std::make_unique<Process>(mpiexec_for(identity, ranks));
    controller.exchange(await_launches(pipe, *mpiexec, hosts.size() - 1));
    return mpiexec;
  }
  std::istringstream launches(controller.exchange({}).front());
  if (std::cmp_not_equal(std::ranges::find(ranks, identity.address, &Rank::address) - ranks.begin(), identity.rank))
    return {};
  for (const char* setting : {"OMPI_MCA_routed=direct", "OMPI_MCA_regx=naive"}) putenv(const_cast<char*>(setting));
  for (std::string address, command; std::getline(launches >> address, command);) {
    if (address == identity.address)
      return std::make_unique<Process>(std::vector<std::string>{"sh", "-c", "exec env " + command});
  }
  return {};
}

}  // namespace hetbench
