#include "performance/meter.hpp"

#include <algorithm>
#include <ctime>
#include <fstream>

namespace hetbench {
namespace {

double read_ns(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
}

}  // namespace

Meter::Usage Meter::read() const {
  double running_ns = 0;
  double queued_ns = 0;
  std::ifstream("/proc/thread-self/schedstat") >> running_ns >> queued_ns;
  // A rank that is a process also answers for the threads that its library starts.
  // They share its CPU, so waiting for them is no sign that something else contends for it.
  const double own_ns = read_ns(CLOCK_THREAD_CPUTIME_ID);
  const double cpu_ns = shares_process_ ? own_ns : read_ns(CLOCK_PROCESS_CPUTIME_ID);
  return {read_ns(CLOCK_MONOTONIC), cpu_ns, queued_ns - (cpu_ns - own_ns)};
}

void Meter::stop(Outcome& outcome) const {
  const Usage end = read();
  outcome.wall_ns += end.wall_ns - start_.wall_ns;
  outcome.cpu_ns += end.cpu_ns - start_.cpu_ns;
  outcome.queued_ns += std::max(0.0, end.queued_ns - start_.queued_ns);
}

}  // namespace hetbench
