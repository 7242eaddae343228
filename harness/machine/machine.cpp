#include "machine/machine.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include <fmt/format.h>

#include "machine/processors.hpp"
#include "os/process.hpp"
#include "os/quota.hpp"
#include "os/scheduling.hpp"

namespace hetbench {
namespace {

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
  const Processors processors;
  const Clock clock = Clock::get();
  std::vector<std::pair<std::string, std::string>> facts{
      {"host", system.nodename},
      {"cpu", processors.model()},
      {"architecture", processors.architecture()},
      {"page_size", fmt::format("{} KiB", getpagesize() / 1024)},
      {"kernel", fmt::format("{} {}", system.sysname, system.release)},
      {"clock", clock.name()}};
  if (clock.step() != 0) facts.emplace_back("clock_step", fmt::format("{:.4g} ns", clock.to_ns(clock.step())));
  if (!processors.kinds().empty()) facts.emplace_back("cores", processors.kinds());
  if (!processors.board().empty()) facts.emplace_back("board", processors.board());
  if (processors.is_emulated()) facts.emplace_back("emulated", "true");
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
  const std::vector<int> allowed = Processors().fastest_first(allowed_cpus());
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
