// Stands between the module and libibverbs, for every device that this program opens.
#pragma once

#include <infiniband/verbs.h>

#include <atomic>

namespace hetcomm::test {

struct Spy {
  std::atomic<int> doorbells = 0;
  std::atomic<int> requests = 0;
  std::atomic<int> inlined = 0;
  std::atomic<int> signalled = 0;
  std::atomic<int> registrations = 0;

  /// The list of devices is empty.
  bool hides_devices = false;
  bool hides_shared_queues = false;
  /// As before Linux 5.12, where a fork can take registered pages away from the adapter.
  ibv_fork_status fork_status = IBV_FORK_UNNEEDED;
  /// A poll returns only once it has a message, so that its caller never has to wait.
  bool holds_polls = false;
  void (*rewrite)(ibv_send_wr& work) = nullptr;

  void reset() { doorbells = requests = inlined = signalled = registrations = 0; }
};

extern Spy spy;

/// While it lasts, a system call of this thread kills the process, unless the adapter's own driver makes it.
class NoSystemCalls {
 public:
  NoSystemCalls();
  NoSystemCalls(const NoSystemCalls&) = delete;
  NoSystemCalls& operator=(const NoSystemCalls&) = delete;
  ~NoSystemCalls();
};

}  // namespace hetcomm::test
