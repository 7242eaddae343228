#pragma once

#include <optional>

#include "channel/channel.hpp"
#include "os/reply_source.hpp"
#include "os/socket.hpp"
#include "protocol/lifeline.hpp"

namespace hetcomm::detail {

/// One message in each UDP datagram.
class DatagramChannel final : public Channel {
 public:
  /// To a hetcomm peer, on a connected socket: each datagram starts with the note.
  DatagramChannel(os::Fd socket, Lifeline lifeline);

  /// To third parties: nothing is added (R11). With no destination, sends go to whoever was last heard from.
  DatagramChannel(os::Fd socket, std::optional<os::SocketAddress> destination);

  void start_send(Operation& op) noexcept override;
  void start_recv(Operation& op) noexcept override;
  Result peek() noexcept override;
  bool cancel(Operation& op) noexcept override { return sends_.remove(op) || receives_.remove(op); }
  bool progress() noexcept override;
  void acknowledge(std::uint64_t delivered) noexcept override;
  void check_liveness() noexcept override;
  bool sleep_in_receive() noexcept override;
  bool arm(os::PollSet& set, bool peeking) noexcept override;
  Status status() noexcept override;
  Report report() noexcept override;
  bool drained() noexcept override { return sends_.empty(); }
  void say_goodbye() noexcept override;
  void hang_up() noexcept override;
  void end(Status status) noexcept override;

 private:
  explicit DatagramChannel(os::Fd socket);

  [[nodiscard]] std::size_t header_size() const noexcept { return lifeline_ ? sizeof(std::uint32_t) : 0; }
  [[nodiscard]] Stats& tally() noexcept { return lifeline_ ? lifeline_->tally() : own_tally_; }
  /// Each returns false if the socket is not ready for the first operation of its queue.
  bool send_one() noexcept;
  bool receive_one(int flags) noexcept;
  ssize_t write_datagram(const Operation& op) noexcept;
  ssize_t read_datagram(const Operation& op, std::uint32_t& note, int flags) noexcept;

  os::Fd socket_;
  std::optional<Lifeline> lifeline_;
  std::optional<os::SocketAddress> destination_;
  bool answers_ = false;
  std::optional<os::ReplySource> reply_source_;  // Where a socket on every address answers from.
  Stats own_tally_;
  OperationQueue sends_;
  OperationQueue receives_;
  Status ended_ = Status::ok;
};

}  // namespace hetcomm::detail
