#include "os/scheduling.hpp"

#include <sys/mman.h>
#include <sys/resource.h>

#include <csignal>

#include "contenders/posix.hpp"

namespace hetbench {

std::string Priority::name() const {
  if (!is_real_time()) return "normal";
  return (policy == SCHED_FIFO ? "fifo:" : "rr:") + std::to_string(level);
}

Priority own_priority() {
  sched_param parameters{};
  checked(sched_getparam(0, &parameters), "sched_getparam");
  return {sched_getscheduler(0) & ~SCHED_RESET_ON_FORK, parameters.sched_priority};
}

void set_priority(const Priority& priority) {
  const sched_param parameters{.sched_priority = priority.level};
  if (sched_setscheduler(0, priority.policy, &parameters) == 0) return;
  throw std::runtime_error("the priority " + priority.name() +
                           " was refused; run as root, or allow it with '* - rtprio " + std::to_string(priority.level) +
                           "' in /etc/security/limits.conf. A container needs --cap-add SYS_NICE, and a control "
                           "group that has cpu.rt_runtime_us needs it above 0");
}

void lock_memory() {
  rlimit limit{};
  checked(getrlimit(RLIMIT_MEMLOCK, &limit), "getrlimit");
  bool is_locked = mlockall(MCL_CURRENT | MCL_FUTURE) == 0;
  // Under a limit that is not yet reached, some allocation would fail in mid-run. A privileged process has none.
  if (is_locked && limit.rlim_cur != RLIM_INFINITY) {
    const std::size_t size = limit.rlim_cur + 1;
    void* const past_limit = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    is_locked = past_limit != MAP_FAILED && munmap(past_limit, size) == 0;
  }
  if (is_locked) return;
  munlockall();
  throw std::runtime_error("locked memory is limited to " + std::to_string(limit.rlim_cur >> 10) +
                           " KiB; run as root, or lift the limit with '* - memlock unlimited' in "
                           "/etc/security/limits.conf. A container needs --cap-add IPC_LOCK");
}

std::vector<int> allowed_cpus() {
  cpu_set_t set;
  checked(sched_getaffinity(0, sizeof set, &set), "sched_getaffinity");
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

bool are_all_ordinary_cpus(const std::vector<int>& cpus) {
  // The first process hands its CPUs down to the others, and has none of those that are isolated.
  cpu_set_t ordinary;
  checked(sched_getaffinity(1, sizeof ordinary, &ordinary), "sched_getaffinity");
  for (const int cpu : cpus) CPU_CLR(cpu, &ordinary);
  return CPU_COUNT(&ordinary) == 0;
}

void limit_real_time_spinning(std::chrono::microseconds longest) {
  std::signal(SIGXCPU, [](int /*signal*/) {
    constexpr std::string_view reason =
        "it did not sleep, and at its real-time priority would have kept all else off this machine; leave a CPU free\n";
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, reason.data(), reason.size());
    _exit(1);
  });
  rlimit limit{};
  checked(getrlimit(RLIMIT_RTTIME, &limit), "getrlimit");
  // At the hard limit the kernel sends SIGKILL, which works though the handler's thread cannot get a CPU.
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, longest.count());
  limit.rlim_max = std::min<rlim_t>(limit.rlim_max, 2 * longest.count());
  checked(setrlimit(RLIMIT_RTTIME, &limit), "setrlimit");
}

}  // namespace hetbench
