// Replaces operator new, for the library too, so that allocations can be counted and refused. Every form is here, since
// a sanitizer's own would not call these.
#include <atomic>
#include <cstdlib>
#include <new>

#include "support/resources.hpp"
#include "support/scarcity.hpp"

namespace {

using hetcomm::conformance::Refusal;
using std::align_val_t;
using std::nothrow_t;
using std::size_t;

// Relaxed: they order nothing, and are compared only after the threads that matter have met.
std::atomic<std::int64_t> allocated;
std::atomic<std::int64_t> freed;

void* allocate(size_t size, align_val_t alignment = align_val_t{alignof(std::max_align_t)}) noexcept {
  void* memory = nullptr;
  if (Refusal::refuses(Refusal::Of::allocations) ||
      ::posix_memalign(&memory, std::max(static_cast<size_t>(alignment), sizeof(void*)), size) != 0) {
    return nullptr;
  }
  allocated.fetch_add(1, std::memory_order_relaxed);
  return memory;
}

void* or_throw(void* memory) {
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void release(void* memory) noexcept {
  if (memory != nullptr) freed.fetch_add(1, std::memory_order_relaxed);
  std::free(memory);
}

}  // namespace

// NOLINTBEGIN(readability-named-parameter)
void* operator new(size_t size) { return or_throw(allocate(size)); }
void* operator new[](size_t size) { return or_throw(allocate(size)); }
void* operator new(size_t size, align_val_t alignment) { return or_throw(allocate(size, alignment)); }
void* operator new[](size_t size, align_val_t alignment) { return or_throw(allocate(size, alignment)); }
void* operator new(size_t size, const nothrow_t&) noexcept { return allocate(size); }
void* operator new[](size_t size, const nothrow_t&) noexcept { return allocate(size); }
void* operator new(size_t size, align_val_t alignment, const nothrow_t&) noexcept { return allocate(size, alignment); }
void* operator new[](size_t size, align_val_t alignment, const nothrow_t&) noexcept {
  return allocate(size, alignment);
}
void operator delete(void* memory) noexcept { release(memory); }
void operator delete[](void* memory) noexcept { release(memory); }
void operator delete(void* memory, size_t) noexcept { release(memory); }
void operator delete[](void* memory, size_t) noexcept { release(memory); }
void operator delete(void* memory, align_val_t) noexcept { release(memory); }
void operator delete[](void* memory, align_val_t) noexcept { release(memory); }
void operator delete(void* memory, size_t, align_val_t) noexcept { release(memory); }
void operator delete[](void* memory, size_t, align_val_t) noexcept { release(memory); }
// NOLINTEND(readability-named-parameter)

namespace hetcomm::conformance {

HeapCounts operator_new_counts() {
  return {allocated.load(std::memory_order_relaxed), freed.load(std::memory_order_relaxed)};
}

}  // namespace hetcomm::conformance
