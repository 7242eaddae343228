#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/byte_queue.hpp"
#include "channel/access_stream.hpp"

namespace hetcomm::detail {

/// A stream over a stream socket. Short records share a system call, and long payloads go straight between their
/// blocks and the kernel.
///
/// Records that are held back must not wait for a call that may never come, so the first `can_post` starts a
/// thread, which sends what has been left for a millisecond.
class SocketStream final : public AccessStream {
 public:
  explicit SocketStream(os::Fd socket);
  ~SocketStream() override;

  [[nodiscard]] std::size_t chunk_for(std::uint64_t size) const noexcept override;
  bool has_room(std::size_t payload) noexcept override;
  void put(std::span<const std::byte> header, const Payload& payload) noexcept override;
  void push() noexcept override;
  void post(std::span<const std::byte> header, const Payload& payload) noexcept override;
  bool can_post() noexcept override;
  bool next(std::span<std::byte> header) noexcept override;
  std::size_t take(const Payload& payload) noexcept override;
  bool arm(os::PollSet& set, Interest interest) noexcept override;

 private:
  /// How many bytes a system call moved. An error or the end of the stream ends the stream.
  std::size_t moved(ssize_t count) noexcept;
  void read_ahead() noexcept;
  /// These two need the lock.
  void add(std::span<const std::byte> header, const Payload& payload) noexcept;
  void send_backlog() noexcept;
  void sweep() noexcept;

  ByteQueue in_;
  bool lacks_room_ = false;
  std::size_t most_held_ = 0;  // The backlog when it was last seen. The sweeper can only have shortened it.

  std::mutex mutex_;  // Guards the next three, which the sweeper shares.
  ByteQueue backlog_;
  bool sweep_due_ = false;
  bool sweeper_parked_ = false;
  std::condition_variable sweeper_woken_;
  std::thread sweeper_;
};

}  // namespace hetcomm::detail
