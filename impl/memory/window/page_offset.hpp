#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <string>

namespace hetcomm::detail {

/// A PCI BAR or a UIO map that is smaller than a page may start inside one, and the kernel then maps the whole page.
/// This says how far in, for the one at `offset` of the file. It is zero for any other file. Throws Error.
std::size_t offset_in_page(const std::string& path, const struct stat& status, std::uint64_t offset);

}  // namespace hetcomm::detail
