#include "os/counters.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <cmath>
#include <csignal>
#include <fstream>
#include <sstream>

namespace hetbench {
namespace {

sigset_t continue_signal() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGCONT);
  return set;
}

/// The file has the time spent running, and then the time spent waiting for a CPU.
double queued_ns_in(const Descriptor& schedstat) {
  std::array<char, 96> text{};
  if (pread(schedstat.get(), text.data(), text.size() - 1, 0) <= 0) return NAN;
  char* rest = nullptr;
  std::strtoull(text.data(), &rest, 10);
  return static_cast<double>(std::strtoull(rest, nullptr, 10));
}

/// The heading names a column for each CPU that is online. A line such as "ERR" has only one count, for all.
double interrupts_of(int cpu, const std::filesystem::path& file) {
  std::ifstream lines(file);
  std::string line;
  std::getline(lines, line);
  std::istringstream heading(line);
  std::optional<std::size_t> own;
  std::size_t columns = 0;
  for (std::string name; heading >> name; ++columns) {
    if (name == "CPU" + std::to_string(cpu)) own = columns;
  }
  if (!own) return NAN;
  double total = 0;
  while (std::getline(lines, line)) {
    const char* at = line.c_str() + (line.find(':') + 1);
    double count = 0;
    std::size_t column = 0;
    for (char* end = nullptr; column < columns; ++column, at = end) {
      const unsigned long long number = std::strtoull(at, &end, 10);
      if (end == at) break;
      if (column == *own) count = static_cast<double>(number);
    }
    if (column == columns) total += count;
  }
  return total;
}

/// Stolen time is the eighth figure of the CPU's line, in clock ticks.
double stolen_ns_of(int cpu, const std::filesystem::path& file) {
  std::ifstream lines(file);
  const std::string start = "cpu" + std::to_string(cpu) + " ";
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(start)) continue;
    std::istringstream figures(line.substr(start.size()));
    double ticks = 0;
    for (int figure = 0; figure < 8; ++figure) figures >> ticks;
    return figures ? ticks * 1e9 / static_cast<double>(sysconf(_SC_CLK_TCK)) : NAN;
  }
  return NAN;
}

}  // namespace

void ThreadCounters::block_continue_signal() {
  const sigset_t set = continue_signal();
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
}

ThreadCounters::ThreadCounters() {
  if (const int file = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC); file >= 0)
    schedstat_ = {file, "open"};
  counts_[sleeps] = -1;  // So that the first reading is a whole one.
}

const ThreadCounters::Counts& ThreadCounters::read() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  const double switches = counts_[preemptions] + counts_[sleeps];
  counts_[preemptions] = static_cast<double>(usage.ru_nivcsw);
  counts_[sleeps] = static_cast<double>(usage.ru_nvcsw);
  counts_[faults] = static_cast<double>(usage.ru_minflt + usage.ru_majflt);
  counts_[major_faults] = static_cast<double>(usage.ru_majflt);
  // A thread that never left its CPU has neither waited for it nor been stopped.
  if (counts_[preemptions] + counts_[sleeps] != switches) {
    counts_[queued_ns] = queued_ns_in(schedstat_);
    const sigset_t set = continue_signal();
    const timespec at_once{};
    if (sigtimedwait(&set, nullptr, &at_once) == SIGCONT) ++counts_[stops];
  }
  timespec running{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &running);
  counts_[running_ns] = static_cast<double>(running.tv_sec) * 1e9 + static_cast<double>(running.tv_nsec);
  return counts_;
}

CpuCounters::Counts CpuCounters::read() const {
  return {interrupts_of(cpu_, proc_ / "interrupts"), stolen_ns_of(cpu_, proc_ / "stat"),
          quota_ ? quota_->throttled_ns() : 0};
}

}  // namespace hetbench
