// One-sided access in software: the initiator asks on a stream, and a thread at the target answers, in order.
//
// An operation travels in chunks, each answered, and each copied whole into the stream's queue. So the initiator can
// let go of its memory at any time, and the target can withdraw its own between any two chunks.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/operation.hpp"

namespace hetcomm::detail {

inline constexpr std::size_t access_chunk = std::size_t{64} << 10;
inline constexpr std::size_t access_queue_bytes = 4 * access_chunk + 1024;

/// The bytes of a write follow it.
struct AccessQuestion {
  Operation::Kind kind = Operation::Kind::read;
  std::uint32_t size = 0;  ///< Of this chunk.
  std::uint64_t key = 0;
  std::uint64_t at = 0;
  std::uint64_t extent = 0;  ///< From `at` to the end of the whole operation, so that a bad one changes nothing.
  AtomicOp atomic;

  static constexpr std::size_t wire_size = 48;
  void fields(auto& io) { io(kind, size, key, at, extent, atomic.kind, atomic.value, atomic.expected); }
};

/// The bytes of a successful read follow it.
struct AccessAnswer {
  Status status = Status::ok;  ///< Or `invalid_argument`; or `failed`, if a device did not copy.
  std::uint64_t previous = 0;

  static constexpr std::size_t wire_size = 9;
  void fields(auto& io) { io(status, previous); }
};

}  // namespace hetcomm::detail
