// Counts allocations by replacing operator new, for the library too. The other forms of it call these.
#include <atomic>
#include <cstdlib>
#include <new>

#include "support/resources.hpp"

namespace {

// Relaxed: they order nothing, and are compared only after the threads that matter have met.
std::atomic<std::int64_t> allocated;
std::atomic<std::int64_t> freed;

void* counted(void* memory) {
  if (memory == nullptr) throw std::bad_alloc();
  allocated.fetch_add(1, std::memory_order_relaxed);
  return memory;
}

void release(void* memory) {
  if (memory != nullptr) freed.fetch_add(1, std::memory_order_relaxed);
  std::free(memory);
}

}  // namespace

void* operator new(std::size_t size) { return counted(std::malloc(size)); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return counted(std::aligned_alloc(static_cast<std::size_t>(alignment), size));
}
void operator delete(void* memory) noexcept { release(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { release(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { release(memory); }
void operator delete(void* memory, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept { release(memory); }

namespace hetcomm::conformance {

const bool resident_size_is_meaningful = true;

HeapCounts heap_counts() { return {allocated.load(std::memory_order_relaxed), freed.load(std::memory_order_relaxed)}; }

}  // namespace hetcomm::conformance
