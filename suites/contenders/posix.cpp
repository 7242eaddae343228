#include "contenders/posix.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <new>

namespace hetbench {
namespace {

constexpr std::size_t large_unit = std::size_t{2} << 20;  // As hetcomm's, whatever the size of a huge page.
constexpr int advise_collapse = 25;                       // MADV_COLLAPSE, which glibc 2.36 does not name.

constexpr std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

std::size_t page() { return getpagesize(); }

void* mapped(void* address) {
  if (address == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  return address;
}

Allocation map(std::size_t wanted, int flags, int file) {
  const std::size_t size = mapped_size(wanted);
  // A huge page must be aligned, so the mapping is placed inside a larger reservation.
  const std::size_t huge_page = page() / sizeof(std::uint64_t) * page();
  const std::size_t alignment = size >= huge_page ? huge_page : large_unit;
  const std::size_t reserved = size + alignment;
  void* const reservation = mapped(mmap(nullptr, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  auto* const start = reinterpret_cast<std::byte*>(round_up(reinterpret_cast<std::uintptr_t>(reservation), alignment));
  Allocation memory(start, [=](std::byte* /*start*/) { munmap(reservation, reserved); });
  mapped(mmap(start, size, PROT_READ | PROT_WRITE, flags | MAP_FIXED, file, 0));
  if (size >= huge_page) {
    // Advice only: without huge pages the memory still works. Collapsing needs one small page to start from.
    for (std::size_t at = 0; at < size; at += huge_page) madvise(start + at, page(), MADV_POPULATE_WRITE);
    madvise(start, size, advise_collapse);
  }
  madvise(start, size, MADV_POPULATE_WRITE);
  return memory;
}

}  // namespace

std::size_t mapped_size(std::size_t size) { return round_up(size, size < large_unit / 8 ? page() : large_unit); }

Allocation heap_memory(std::size_t size) {
  const std::align_val_t alignment{page()};
  return {static_cast<std::byte*>(std::memset(::operator new(size, alignment), 0, size)),
          [=](std::byte* memory) { ::operator delete(memory, alignment); }};
}

Allocation private_memory(std::size_t size) { return map(size, MAP_PRIVATE | MAP_ANONYMOUS, -1); }

Allocation map_file(const Descriptor& file, std::size_t size) { return map(size, MAP_SHARED, file.get()); }

}  // namespace hetbench
