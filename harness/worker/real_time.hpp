// Whether a worker may run at a real-time priority where it has been placed.
#pragma once

#include "worker/protocol.hpp"

namespace hetbench {

/// The CPUs of the ranks that are on this one's machine, its own included.
std::vector<int> cpus_beside(const protocol::Start& start, std::size_t rank);

/// Nothing preempts such a worker, and the kernel's throttling may be off. So ranks that have every CPU of a machine
/// must sleep, and the kernel ends one that does not.
class RealTimeGuard {
 public:
  /// Throws, with the cure, if the ranks would keep each other or the machine's user from running.
  RealTimeGuard(const protocol::Start& start, std::size_t rank);

  /// Throws Unsupported for a slice that would poll on every CPU. `has_free_cpu`: this process may use one that no rank
  /// has.
  void admit(const Slice& slice, bool has_free_cpu) const;

 private:
  bool has_every_cpu_ = false, polls_ = false;
};

}  // namespace hetbench
