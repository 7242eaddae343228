// Counts allocations through the sanitizer's hooks, which see malloc too and leave its own checks in place.
#include <atomic>
#include <cstddef>

#include "support/resources.hpp"

// GCC ships the function without its header, sanitizer/allocator_interface.h.
extern "C" int __sanitizer_install_malloc_and_free_hooks(  // NOLINT(readability-identifier-naming)
    void (*on_malloc)(const volatile void*, std::size_t), void (*on_free)(const volatile void*));

namespace hetcomm::conformance {
namespace {

// Relaxed, or every allocation would hide races from ThreadSanitizer.
std::atomic<std::int64_t> allocations;
std::atomic<std::int64_t> releases;

[[maybe_unused]] const int installed = __sanitizer_install_malloc_and_free_hooks(
    [](const volatile void*, std::size_t) { allocations.fetch_add(1, std::memory_order_relaxed); },
    [](const volatile void*) { releases.fetch_add(1, std::memory_order_relaxed); });

}  // namespace

const bool is_sanitized = true;

HeapCounts heap_counts() {
  return {allocations.load(std::memory_order_relaxed), releases.load(std::memory_order_relaxed)};
}

}  // namespace hetcomm::conformance
