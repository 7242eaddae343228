// The checks that every transfer passes, blocking or persistent, before a channel sees it.
#pragma once

#include "base/internals.hpp"
#include "channel/operation.hpp"

namespace hetcomm::detail {

/// Why a transfer is `invalid_argument`, or null.
using Objection = const char*;

inline constexpr Objection message_too_long = "the message is longer than Capabilities::max_message; send it in parts";
inline constexpr Objection head_on_device = "recv_whole needs host memory; receive into a device's with recv";
inline constexpr Objection no_notes = "this transport carries no notes; send the number as part of the message";

/// Checks the blocks of `op`, and sets its size to their sum. A blocking call tries without `devices` first, so that
/// host memory pays for no test of its own.
template <bool devices = false>
Objection measure_blocks(Operation& op) noexcept {
  if (op.blocks.size() > max_blocks) return "a message has at most hetcomm::max_blocks blocks";
  const bool written = op.kind == Operation::Kind::recv || op.kind == Operation::Kind::read;
  std::uint64_t total = 0;
  for (const Block& block : op.blocks) {
    if (block.size() == 0) continue;
    if (Internals::address(block) == nullptr) return "a block has a size but no address";
    if (!Internals::is_plain(block, written)) [[unlikely]] {
      if (!Internals::on_device(block) || (written && Internals::read_only(block))) {
        return written
                   ? "a block made from constant memory cannot be written to"
                   : "an array of const char has a zero before its end; write std::string_view(array) for its text, "
                     "or Block::of(array) for all of its bytes";
      }
      if (!devices) return "a block is on a device";
      op.on_device = true;
    }
    if (__builtin_add_overflow(total, block.size(), &total)) return "the sizes of the blocks overflow";
  }
  op.size = total;
  if (op.blocks.size() == 1 && !(devices && op.on_device)) op.only = Internals::address(op.blocks.front());
  return nullptr;
}

}  // namespace hetcomm::detail
