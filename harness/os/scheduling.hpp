// Real-time priority and locked memory. Users' workers link this, so it needs only the C++ runtime.
#pragma once

#include <sched.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace hetbench {

struct Priority {
  int policy = SCHED_OTHER;
  int level = 0;

  [[nodiscard]] bool is_real_time() const { return policy == SCHED_FIFO || policy == SCHED_RR; }
  /// "fifo:80", "rr:10" or "normal".
  [[nodiscard]] std::string name() const;
};

/// What the workers are to run with.
struct Scheduling {
  std::optional<Priority> priority;  ///< Otherwise each keeps the one that it inherits.
  bool locks_memory = false;

  [[nodiscard]] bool is_asked_for() const { return priority || locks_memory; }
};

/// Of the calling thread.
Priority own_priority();

/// Of the calling thread, and of those that it starts. Throws, with the cure, if it is refused.
void set_priority(const Priority& priority);

/// All that this process has mapped, and will. Throws, with the cure, if any limit applies.
void lock_memory();

/// Those that the calling thread may run on.
std::vector<int> allowed_cpus();

/// Whether these are all the CPUs on which the machine's ordinary processes run.
bool are_all_ordinary_cpus(const std::vector<int>& cpus);

/// From now on the kernel ends this process if a thread of it runs for so long at a real-time priority without
/// sleeping.
void limit_real_time_spinning(std::chrono::microseconds longest);

}  // namespace hetbench
