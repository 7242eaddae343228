// The memory of one end of a case, of whatever kind.
#pragma once

#include <memory>
#include <string_view>

#include <hetcomm/hetcomm.hpp>

#include "performance/devices/raw_copies.hpp"
#include "performance/stack.hpp"

namespace hetbench {

/// Whether the CPU lacks a pointer to the memory of that rank. Rank 0 is the first end, and every other the second.
bool is_on_device(const Slice& slice, std::size_t rank);

/// Zeroed, from hetcomm's allocator.
hetcomm::Buffer allocate_for(const Slice& slice, std::size_t rank, std::size_t size);

/// The runtime of a rank's memory, such as "cuda".
std::string_view runtime_of(const Slice& slice, std::size_t rank);

/// For `memory`, which is that rank's and on a device.
std::unique_ptr<RawCopies> open_raw_copies(const Slice& slice, std::size_t rank, const hetcomm::Buffer& memory);

/// `hetcomm::copy`, outside the timing. Throws if it fails.
void copy_or_throw(hetcomm::Block to, hetcomm::Block from);

/// Moves a payload from the host to its device, and clears all but its mark here, so that it can come only from there.
void move_to_device(hetcomm::Block to, Bytes from);

/// Collective. Throws on every rank, with the reason, if one of them cannot have its memory. Returns a warning if this
/// rank's device is only the CPU; and otherwise nothing.
std::string try_memory(const Site& site);

}  // namespace hetbench
