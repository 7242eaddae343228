// Files that live in memory and have no name, so nothing outlives the processes that hold one.
#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "os/fd.hpp"

namespace hetcomm::os {

/// Large memory is a whole number of these. It is a huge page where pages have 4 KiB; where they have 16 or 64 KiB, it
/// is a run of them that Arm can map as one, and rounding up to a huge page would waste up to 512 MiB.
inline constexpr std::size_t large_unit = std::size_t{2} << 20;

constexpr std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

inline std::size_t page_size() noexcept { return static_cast<std::size_t>(::getpagesize()); }

/// Where a mapping must start to get the largest pages that fit in it; zero if anywhere.
constexpr std::size_t alignment_for(std::size_t size, std::size_t page) {
  const std::size_t huge_page = page / sizeof(std::uint64_t) * page;  // All that one page of a page table maps.
  return size >= huge_page ? huge_page : size >= large_unit ? large_unit : 0;
}

inline bool has_all_pages(const struct stat& file) noexcept { return file.st_blocks * 512 >= file.st_size; }

/// Maps the pages of a memory file, from the start of one. Others may be writing to them.
void read_each_page(std::span<const std::byte> bytes) noexcept;

// Each of these throws Error.

/// Its size is sealed, so no holder can make another fault. `more_seals` are added to that.
Fd create_memory_file(std::size_t size, int more_seals);

/// Of a peer's file, which must be sealed against shrinking.
struct stat examine_memory_file(const Fd& file);

/// A memory file is not charged until it is touched, and then the kernel kills instead of refusing.
void refuse_if_beyond_memory(std::size_t size);

/// Gives zeroed, writable bytes of a file their pages: huge ones, if they are aligned to those.
void populate(std::span<std::byte> bytes);

}  // namespace hetcomm::os
