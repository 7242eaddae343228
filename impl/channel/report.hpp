#pragma once

#include <cstdint>
#include <optional>

#include <hetcomm/result.hpp>

namespace hetcomm::detail {

/// The longest message where delivery is unreliable: what one IPv4 datagram holds, after the note.
inline constexpr std::uint64_t max_unreliable_message = 65503;
/// The longest where it is reliable. No more than this can be addressed.
inline constexpr std::uint64_t max_reliable_message = std::uint64_t{1} << 47;

/// What a channel knows of the fate of its messages and writes.
struct Report : Stats {
  /// The peer's `received`, once it has said that it will receive no more.
  std::optional<std::uint64_t> peer_received;
  /// Why the connection ended, with the cure, where its status does not say it all.
  const char* reason = nullptr;
  /// Those of `dropped` whose sends had ended as `buffered` before.
  std::uint64_t dropped_late = 0;
};

inline constexpr const char* no_memory_to_keep_message =
    "a receive timed out in the middle of a message, and there was no memory to keep that part for the next one; give "
    "the process more memory, or wait on a request, whose timeouts leave the message in place";

}  // namespace hetcomm::detail
