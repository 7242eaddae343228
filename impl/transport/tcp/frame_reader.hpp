#pragma once

#include <sys/types.h>

#include "base/byte_queue.hpp"
#include "channel/operation.hpp"
#include "channel/reassembly.hpp"
#include "transport/tcp/frame.hpp"

namespace hetcomm::detail::tcp {

/// Reads frames from a stream into receives. With none started it reads nothing, so TCP holds the sender back (R2).
class FrameReader {
 public:
  enum class Stream { open, ended, garbled, out_of_memory };

  /// It counts `tally.received`.
  FrameReader(int socket, std::uint64_t max_message, Stats& tally);

  /// Makes no system call: only what was read ahead can finish `op` here.
  void start(Operation& op) noexcept;
  bool progress() noexcept { return !idle() && read_some(); }
  /// If the next frame is likely to be short, sleeps in the read of it, and says true.
  bool sleep_in_receive() noexcept;

  bool cancel(Operation& op) noexcept;
  bool finish_all(Status status) noexcept { return queue_.finish_all(status); }

  /// Throws away what has come, once no receive will follow.
  void discard() noexcept;

  [[nodiscard]] bool idle() const noexcept { return queue_.empty(); }
  [[nodiscard]] Stream stream() const noexcept { return stream_; }

 private:
  bool read_some() noexcept;
  std::size_t read_once() noexcept;
  /// Takes the result of a read. Zero if it brought nothing.
  std::size_t count_of(ssize_t result) noexcept;
  /// Takes the first receive off the queue, for the next message.
  Operation& take_receive() noexcept;
  bool parse() noexcept;
  bool parse_whole(const FrameHeader& header) noexcept;
  bool parse_header() noexcept;
  void begin_piece() noexcept;
  bool parse_trailer() noexcept;

  int socket_;
  std::uint64_t max_message_;
  Stats& tally_;
  Stream stream_ = Stream::open;
  OperationQueue queue_;
  ByteQueue ahead_;
  Reassembly message_;
  bool last_was_long_ = false;
  // What is left of the current piece, while a message is active.
  std::size_t piece_left_ = 0;
  std::size_t trailer_size_ = 0;
};

}  // namespace hetcomm::detail::tcp
