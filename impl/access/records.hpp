// One-sided access in software: the initiator sends requests through an AccessStream, and the target responds, in
// order.
//
// An operation travels in chunks, and the stream takes each whole. So the initiator can let go of its memory at any
// time, and the target can withdraw its own between any two chunks.
//
// A write that is known to be allowed is posted: it is over for the initiator once the stream has it, and gets no
// response. The next response to anything else shows that it has taken effect, or tells that it was refused after all.
#pragma once

#include <cstddef>
#include <cstdint>

#include "channel/operation.hpp"

namespace hetcomm::detail {

/// The bytes of a write follow it.
struct AccessRequest {
  Operation::Kind kind = Operation::Kind::read;
  std::uint8_t posted = 0;
  std::uint32_t size = 0;  ///< Of this chunk.
  std::uint64_t key = 0;
  std::uint64_t at = 0;
  std::uint64_t extent = 0;  ///< From `at` to the end of the whole operation, so that a bad one changes nothing.
  AtomicOp atomic{};

  static constexpr std::size_t wire_size = 48;
  // Each field is aligned. A load that spans two of the stores that copied the header would wait for them, and so for
  // the last write's cache miss.
  void fields(auto& io) { io(key, at, extent, atomic.value, atomic.expected, size, kind, posted, atomic.kind); }
};

/// The bytes of a successful read follow it.
struct AccessResponse {
  /// Or `invalid_argument`; `failed`, if a device did not copy; or `unsupported`, if its memory must not be staged.
  Status status = Status::ok;
  std::uint8_t refused_posted = 0;  ///< Whether a posted write was refused since the last response.
  /// Of an atomic, the old value. Otherwise the size of the buffer; or zero if it is on a device, whose copies can
  /// fail.
  std::uint64_t value = 0;

  static constexpr std::size_t wire_size = 16;
  void fields(auto& io) { io(value, status, refused_posted); }
};

}  // namespace hetcomm::detail
