// Files that live in memory and have no name, so nothing outlives the processes that hold one.
#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <span>

#include "os/fd.hpp"

namespace hetcomm::os {

inline constexpr std::size_t huge_page = std::size_t{2} << 20;

constexpr std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

inline std::size_t page_size() noexcept { return static_cast<std::size_t>(::getpagesize()); }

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
