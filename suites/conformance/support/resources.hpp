// What this process holds, for the checks that look for leaks and hidden work.
#pragma once

#include <chrono>
#include <cstdint>
#include <set>
#include <string>

namespace hetcomm::conformance {

/// Heap allocations by all threads since the program started.
struct HeapCounts {
  std::int64_t allocated = 0;
  std::int64_t freed = 0;
};
HeapCounts heap_counts();

/// The same for operator new alone. Under a sanitizer, `heap_counts` sees malloc too.
HeapCounts operator_new_counts();

/// A sanitizer keeps freed memory, and cannot run with little address space.
extern const bool is_sanitized;

struct Resources {
  std::int64_t descriptors = 0;
  std::int64_t shared_mappings = 0;
  std::int64_t heap_blocks = 0;
  std::int64_t resident_kib = 0;
  std::int64_t threads = 0;

  static Resources now();
};

/// The files with a name that this process has open or mapped, and the paths of its Unix sockets.
std::set<std::string> named_files();

/// The processor time that all threads of this process have used.
std::chrono::nanoseconds cpu_time();

/// Throws NotAvailable unless the machine has this much memory to spare.
void require_memory(std::uint64_t bytes);

}  // namespace hetcomm::conformance
