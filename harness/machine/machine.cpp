#include "machine/machine.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <sstream>

#include <fmt/format.h>

#include "os/process.hpp"
#include "os/quota.hpp"
#include "os/scheduling.hpp"

namespace hetbench {
namespace {

std::string cpu_model(const char* otherwise) {
  std::ifstream info("/proc/cpuinfo");
  std::string maker;
  std::set<std::string> cores;  // Arm has numbers in place of a name, and may mix kinds of core.
  for (std::string line; std::getline(info, line);) {
    std::string value = line.substr(std::min(line.size(), line.find(':') + 2));
    if (line.starts_with("model name")) return value;
    if (line.starts_with("CPU implementer")) maker = value;
    if (line.starts_with("CPU part")) cores.insert(fmt::format("{}:{}", maker, value));
  }
  return cores.empty() ? otherwise : fmt::format("{} {}", otherwise, fmt::join(cores, "+"));
}

std::string siblings_of(int cpu) {
  std::string siblings = std::to_string(cpu);
  std::ifstream(fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu)) >> siblings;
  return siblings;
}

}  // namespace

bool is_on_path(const std::string& program) {
  const char* const path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/bin:/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (access((std::filesystem::path(folder) / program).c_str(), X_OK) == 0) return true;
  }
  return false;
}

std::vector<std::pair<std::string, std::string>> describe_machine() {
  utsname system{};
  uname(&system);
  std::vector<std::pair<std::string, std::string>> facts{
      {"host", system.nodename},
      {"cpu", cpu_model(system.machine)},
      {"kernel", fmt::format("{} {}", system.sysname, system.release)},
      {"clock", Clock::get().name()}};
  if (const auto quota = find_cpu_quota()) facts.emplace_back("cpu_quota", fmt::format("{:.3g} CPUs", quota->cpus));
  if (const Priority priority = own_priority(); priority.is_real_time()) {
    facts.emplace_back("priority", priority.name());
  } else if (const int niceness = getpriority(PRIO_PROCESS, 0); niceness != 0) {
    facts.emplace_back("priority", fmt::format("nice:{}", niceness));
  }
  return facts;
}

bool same_core(int one, int other) { return siblings_of(one) == siblings_of(other); }

std::size_t physical_memory() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

std::vector<int> default_cpus(std::size_t count) {
  const std::vector<int> allowed = allowed_cpus();
  std::vector<int> cpus;
  for (const int cpu : allowed) {
    const auto is_sibling = [&](int taken) { return same_core(taken, cpu); };
    if (cpus.size() < count && std::ranges::none_of(cpus, is_sibling)) cpus.push_back(cpu);
  }
  for (const int cpu : allowed) {
    if (cpus.size() < count && std::ranges::count(cpus, cpu) == 0) cpus.push_back(cpu);
  }
  while (cpus.size() < count) cpus.push_back(allowed[cpus.size() % allowed.size()]);
  return cpus;
}

std::string program_of(const Contender& contender) { return own_executable().replace_filename(contender.home.program); }

std::string why_missing(const Contender& contender) {
  const Home& home = contender.home;
  if (home.adapter == nullptr && access(program_of(contender).c_str(), X_OK) != 0) {
    return fmt::format("{} is not beside hetbench; install {} and build again", home.program, home.packages);
  }
  if (home.launch == Launch::mpi && home.tools.empty() && !is_on_path("mpiexec")) {
    return fmt::format("mpiexec is not on the PATH; install {}", home.packages);
  }
  return {};
}

}  // namespace hetbench
