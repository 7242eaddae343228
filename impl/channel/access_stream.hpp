#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <hetcomm/buffer.hpp>

#include "os/poll.hpp"

namespace hetcomm::detail {

/// One end of the way that one-sided access in software travels: requests go from the initiator, and responses from the
/// target. Each is a record: a header of a size that both ends know, and a payload. A message that waits for its
/// receive never holds a record up.
///
/// Nothing here waits. It belongs to a channel, whose `progress` is called between any two rounds of these calls.
class AccessStream {
 public:
  enum class End : std::uint8_t { initiator, target };
  enum class State : std::uint8_t { open, ended, garbled };

  /// Which records must end a sleep.
  enum class Interest : std::uint8_t { none, pushed, any };

  /// The `size` bytes at `offset` in the blocks.
  struct Payload {
    std::span<const Block> blocks{};
    std::uint64_t offset = 0;
    std::size_t size = 0;
  };

  static constexpr std::size_t max_header = 48;
  static constexpr std::size_t max_payload = std::size_t{256} << 10;

  AccessStream() = default;
  AccessStream(const AccessStream&) = delete;
  AccessStream& operator=(const AccessStream&) = delete;
  virtual ~AccessStream() = default;

  /// How long the payloads of an operation of this size should be.
  [[nodiscard]] virtual std::size_t chunk_for(std::uint64_t size) const noexcept = 0;

  /// `put` takes a whole record, and may be called only when `has_room` has said so. The record may be held back, or go
  /// unnoticed, until `push` or a `next` that finds nothing. The library's thread calls `push` within a few
  /// milliseconds of a `put`, if nobody else has.
  virtual bool has_room(std::size_t payload) noexcept = 0;
  virtual void put(std::span<const std::byte> header, const Payload& payload) noexcept = 0;
  virtual void push() noexcept = 0;
  /// False if the peer gets each record with no `push`, so that no thread is needed for that.
  [[nodiscard]] virtual bool holds_back() const noexcept { return true; }

  /// Fills `header` from the next record, if that has come. All of the last one's payload must have been taken.
  virtual bool next(std::span<std::byte> header) noexcept = 0;
  /// Fills the start of `payload`, which is not empty, and returns how much. With no blocks, it drops the bytes.
  virtual std::size_t take(const Payload& payload) noexcept = 0;
  /// Between records: what has come of the next ones, if the stream has them in one piece. `take` drops any start of
  /// it.
  virtual std::span<const std::byte> buffered() noexcept { return {}; }

  /// Adds what to sleep on: the room that `has_room` last lacked, and records. False if either has come.
  /// It is called just before the channel's own `arm`, and so is `disarm`.
  virtual bool arm(os::PollSet& set, Interest interest) noexcept = 0;
  virtual void disarm() noexcept {}

  /// For the initiator: it changes before its application can know of a withdrawal. Where the two ends share no memory,
  /// that is whenever it may have heard from the target, which `note_news` reports.
  virtual std::uint64_t epoch() noexcept { return news_; }
  void note_news() noexcept { ++news_; }
  /// After a flush, the two applications may well agree on a withdrawal by other means.
  virtual void note_flush() noexcept { note_news(); }
  /// For the target, once a buffer is out of reach.
  virtual void note_withdrawal() noexcept {}

  [[nodiscard]] State state() const noexcept { return state_; }
  void stop(State why) noexcept { state_ = why; }

 private:
  State state_ = State::open;
  std::uint64_t news_ = 0;
};

}  // namespace hetcomm::detail
