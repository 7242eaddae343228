#include "pool.hpp"

#include <pthread.h>

#include <mutex>
#include <new>
#include <utility>

namespace hetcomm::c {
namespace {

/// Guards every pool. It is held across a fork, so that the child gets whole lists.
std::mutex& pools_mutex() {
  static std::mutex mutex;
  [[maybe_unused]] static const int hooked =
      ::pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  return mutex;
}

}  // namespace

void Pool::grow() {
  free_ = new (::operator new(slot_size_, std::align_val_t{alignment})) Header{.next_free = free_};
  ++slots_;
}

void* Pool::acquire() {
  const std::scoped_lock lock(pools_mutex());
  if (free_ == nullptr) grow();
  Header* const header = free_;
  free_ = std::exchange(header->next_free, nullptr);
  void* const handle = reinterpret_cast<std::byte*>(header) + header->uses++ % alignment;
  header->seal = seal_of(handle);
  return handle;
}

void Pool::release(const void* handle) noexcept {
  const std::scoped_lock lock(pools_mutex());
  Header* const header = header_of(handle);
  header->seal = 0;
  header->next_free = std::exchange(free_, header);
}

Pool::Reservation::Reservation(Pool& pool, std::size_t count) : pool_(pool), count_(count) {
  const std::scoped_lock lock(pools_mutex());
  while (pool.slots_ < pool.reserved_ + count) pool.grow();
  pool.reserved_ += count;
}

Pool::Reservation::~Reservation() {
  const std::scoped_lock lock(pools_mutex());
  pool_.reserved_ -= count_;
}

}  // namespace hetcomm::c
