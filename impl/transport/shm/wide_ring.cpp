#include "transport/shm/wide_ring.hpp"

#include <atomic>

#include "transport/shm/layout.hpp"

namespace hetcomm::detail::shm {
namespace {

/// Counts itself among this process's wide rings.
class Counted {
 public:
  Counted() noexcept : is_allowed_(count.fetch_add(1, std::memory_order_relaxed) < most_wide_rings) {}
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { count.fetch_sub(1, std::memory_order_relaxed); }

  [[nodiscard]] bool is_allowed() const noexcept { return is_allowed_; }

  std::shared_ptr<os::SharedMemory> memory;

 private:
  static inline std::atomic<int> count{0};  // Relaxed: it publishes nothing.
  bool is_allowed_;
};

}  // namespace

std::shared_ptr<os::SharedMemory> allocate_wide_ring() noexcept try {
  const auto ring = std::make_shared<Counted>();
  if (!ring->is_allowed()) return nullptr;
  ring->memory = os::SharedMemory::create(wide_ring_bytes);
  return {ring, ring->memory.get()};
} catch (const std::exception&) {
  return nullptr;
}

}  // namespace hetcomm::detail::shm
