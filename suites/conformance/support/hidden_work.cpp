#include "support/hidden_work.hpp"

#include <link.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <span>

#include "support/resources.hpp"

namespace hetcomm::conformance {
namespace {

/// The program comes first. Faults in its own code must not count as the library's.
int lock_program(dl_phdr_info* program, std::size_t /*size*/, void* /*context*/) {
  for (const ElfW(Phdr) & segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
    const auto start = static_cast<std::uintptr_t>(program->dlpi_addr + segment.p_vaddr);
    if (segment.p_type == PT_LOAD && ::mlock(std::bit_cast<const void*>(start), segment.p_memsz) != 0) return -1;
  }
  return 1;
}

std::int64_t page_faults() {
  rusage usage{};
  system_call(::getrusage(RUSAGE_SELF, &usage));
  return usage.ru_minflt + usage.ru_majflt;
}

/// How many pages the kernel has moved or taken away, on the whole machine. Each can cost any process a fault.
std::int64_t pages_disturbed() {
  std::int64_t total = 0;
  std::ifstream counts("/proc/vmstat");
  for (std::pair<std::string, std::int64_t> line; counts >> line.first >> line.second;) {
    for (const char* name : {"pgmigrate_", "pgsteal_file", "thp_collapse_alloc", "numa_pte_updates"})
      total += line.first.starts_with(name) ? line.second : 0;
  }
  return total;
}

void meet(const Side& other) {
  other.signal();
  other.await();
}

}  // namespace

void PrintTo(const HiddenWork& work, std::ostream* out) {
  *out << work.allocations << " allocations, " << work.page_faults << " page faults, " << work.descriptors
       << " descriptors, " << work.threads << " threads";
}

HiddenWork hidden_work_in(const Side& other, Part part, const std::function<void()>& traffic) {
  // Of two threads, one counts for both, while the other is in a meeting.
  const bool counts = part == Part::leads || current().transport->reach != threads;
  const bool is_locked = ::dl_iterate_phdr(lock_program, nullptr) > 0;
  meet(other);
  meet(other);
  const Resources before = counts ? Resources::now() : Resources();
  const std::int64_t disturbed_before = counts ? pages_disturbed() : 0;
  HiddenWork work{-heap_counts().allocated, -page_faults()};
  meet(other);
  traffic();
  meet(other);
  work.allocations += heap_counts().allocated;
  work.page_faults = is_locked && !is_sanitized ? work.page_faults + page_faults() : 0;
  const Resources after = counts ? Resources::now() : Resources();
  constexpr std::int64_t most_excused = 12;
  if (counts) work.page_faults -= std::min({work.page_faults, pages_disturbed() - disturbed_before, most_excused});
  work.descriptors = after.descriptors - before.descriptors;
  work.threads = after.threads - before.threads;
  meet(other);
  return counts ? work : HiddenWork();
}

}  // namespace hetcomm::conformance
