#pragma once

#include <memory>
#include <unordered_map>

#include "core/region.hpp"
#include "os/fd.hpp"
#include "os/poll.hpp"
#include "os/shared_memory.hpp"

namespace hetcomm::detail::shm {

/// The socket beside the shared memory. It wakes a sleeper, brings the peer's buffers, and shows the peer's death.
class Control {
 public:
  /// `process` is a pidfd of the peer, if there is one: a forked child may keep the socket open after the peer dies.
  Control(os::Fd socket, os::Fd process) noexcept : socket_(std::move(socket)), process_(std::move(process)) {}

  /// `ok`, `disconnected`, or `failed` if the peer sent nonsense or memory that cannot be mapped.
  [[nodiscard]] Status status() const noexcept { return status_; }

  /// Any thread may call this.
  void wake_peer() const noexcept;

  /// Lets the peer map `region`, unless it already can. False if it cannot be done now.
  bool share(Region& region) noexcept;

  /// The peer's memory of that id, or null. It stays mapped until the next `read` or `tend`, or while a copy is held.
  [[nodiscard]] const std::shared_ptr<os::SharedMemory>* find(std::uint64_t id) const noexcept;

  /// Takes in what the peer has sent.
  void read() noexcept;
  /// Also looks whether the peer lives, and tells it to unmap the buffers that have been freed.
  void tend() noexcept;
  void arm(os::PollSet& set) const;

  /// Makes a stream, and sends the peer one end of it; and picks up that end. Both throw Error.
  os::Fd open_stream();
  os::Fd take_stream();

 private:
  struct Message;

  bool send(const Message& message, int file = -1) const noexcept;
  void take_in(const Message& message, os::Fd file);
  void forget_freed() noexcept;

  os::Fd socket_;
  os::Fd process_;
  os::Fd stream_;
  Status status_ = Status::ok;
  os::Time next_sweep_;
  std::unordered_map<std::uint64_t, std::weak_ptr<Region>> ours_;
  std::unordered_map<std::uint64_t, std::shared_ptr<os::SharedMemory>> theirs_;
};

}  // namespace hetcomm::detail::shm
