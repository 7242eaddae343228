// The storage behind handles. It is never given back to the heap, so looking at a handle that was destroyed is safe,
// and loans and samples need no allocation.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hetcomm::c {

/// Slots of one size, for one type of handle. Any threads may use it.
class Pool {
 public:
  /// A handle is the address of its slot, with a count of the slot's uses in the bits that alignment leaves free.
  static constexpr std::size_t alignment = 64;

  /// The start of a slot. The object follows.
  struct alignas(std::max_align_t) Header {
    std::uintptr_t seal = 0;  ///< What `seal_of` gives for the handle that is in force.
    Header* next_free = nullptr;
    std::uint8_t uses = 0;
  };

  explicit constexpr Pool(std::size_t object_size) noexcept : slot_size_(sizeof(Header) + object_size) {}

  /// A new handle, whose object has yet to be constructed. Throws `std::bad_alloc`.
  void* acquire();
  /// Its object must have been destroyed.
  void release(const void* handle) noexcept;

  /// Null unless `handle` came from `acquire` and has not been released.
  [[nodiscard]] void* find(const void* handle) const noexcept {
    Header* const header = header_of(handle);
    // Small numbers are never addresses, and are what a misplaced argument most often is.
    return reinterpret_cast<std::uintptr_t>(handle) >= 0x10000 && header->seal == seal_of(handle) ? header + 1
                                                                                                  : nullptr;
  }

  /// While it lasts, the pool has that many slots more than the other reservations ask for.
  class Reservation {
   public:
    Reservation(Pool& pool, std::size_t count);
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation();

   private:
    Pool& pool_;
    std::size_t count_;
  };

 private:
  static Header* header_of(const void* handle) noexcept {
    return reinterpret_cast<Header*>(reinterpret_cast<std::uintptr_t>(handle) & ~(alignment - 1));
  }
  /// It differs between pools, and is not an address, so a leak checker still finds a handle that was lost.
  [[nodiscard]] std::uintptr_t seal_of(const void* handle) const noexcept {
    return ~(reinterpret_cast<std::uintptr_t>(handle) ^ reinterpret_cast<std::uintptr_t>(this));
  }
  void grow();

  std::size_t slot_size_;
  std::size_t slots_ = 0;
  std::size_t reserved_ = 0;
  Header* free_ = nullptr;
};

}  // namespace hetcomm::c
