#pragma once

#include <optional>

#include <hetcomm/options.hpp>

#include "channel/channel.hpp"
#include "os/datagram_route.hpp"
#include "protocol/lifeline.hpp"
#include "transport/udp/incoming_batch.hpp"
#include "transport/udp/meeting.hpp"
#include "transport/udp/outgoing_batch.hpp"

namespace hetcomm::detail {

/// One message in each UDP datagram.
class DatagramChannel final : public Channel {
 public:
  /// To a hetcomm peer: each datagram starts with the note.
  DatagramChannel(os::Fd socket, const Options& options, Lifeline lifeline, std::unique_ptr<Meeting> meeting);

  /// To third parties: nothing is added (R11). With no destination, sends go to whoever was last heard from.
  DatagramChannel(os::Fd socket, const Options& options, const std::optional<os::SocketAddress>& destination);

  // datagram_sends.cpp
  void start_send(Operation& op) noexcept override;
  using Channel::use;
  void use(PushTimer& timer) noexcept override { burst_.use(timer); }
  Pushed push() noexcept override { return push(Burst::Pusher::timer) ? Pushed::all : Pushed::none; }
  bool flushed() noexcept override { return push(Burst::Pusher::application) || !coalesces_; }
  bool drained() noexcept override { return push(Burst::Pusher::application) && sends_.empty(); }

  // datagram_receives.cpp
  void start_recv(Operation& op) noexcept override;
  void prepare_for_real_time() override {
    incoming_.fault_in();
    outgoing_.fault_in();
  }
  Result peek() noexcept override;
  bool sleep_in_receive() noexcept override;

  // datagram_channel.cpp
  bool establish() override { return !meeting_ || meeting_->establish(socket_.get()); }
  bool cancel(Operation& op) noexcept override;
  bool progress() noexcept override;
  void acknowledge(std::uint64_t delivered) noexcept override;
  void check_liveness() noexcept override;
  bool arm(os::PollSet& set, bool peeking) noexcept override;
  Status status() noexcept override { return ended_ == Status::ok && lifeline_ ? lifeline_->verdict() : ended_; }
  Report report() noexcept override;
  void say_goodbye() noexcept override;
  void hang_up() noexcept override;
  void end(Status status) noexcept override;

 private:
  // Up to this size, copying a datagram through one piece costs less than having the kernel walk a list.
  static constexpr std::size_t flat_limit = 8192;
  using FlatDatagram = std::array<std::byte, sizeof(std::uint32_t) + flat_limit>;

  DatagramChannel(os::Fd socket, const Options& options);

  [[nodiscard]] std::size_t header_size() const noexcept { return lifeline_ ? sizeof(std::uint32_t) : 0; }
  [[nodiscard]] Stats& tally() noexcept { return lifeline_ ? lifeline_->tally() : own_tally_; }

  /// True if any send has ended.
  bool advance_sends() noexcept;
  /// These two return false if the socket has no room.
  bool send_one() noexcept;
  bool push(Burst::Pusher pusher) noexcept;
  /// A request stays pending. A blocking send is never held without `Options::coalesce`: the kernel would not send it
  /// once the process has ended.
  void hold(Operation& op) noexcept;
  ssize_t write_datagram(const Operation& op) noexcept;
  /// `error` is the system call's, or zero.
  void finish_send(Operation& op, int error, Route route) noexcept;

  /// Reads for the first receive. False if nothing has come.
  bool receive(int flags) noexcept;
  bool receive_flat(int flags) noexcept;
  bool receive_in_place(int flags) noexcept;
  bool read_batch(int flags) noexcept;
  void deliver_from_batch() noexcept;
  /// `start` is the start of a datagram of that size, as much of it as the first receive takes.
  void deliver(std::span<const std::byte> start, std::size_t size) noexcept;
  void complete_receive(const std::byte* header, std::size_t size) noexcept;
  /// `start` has as many bytes as a Hello, or all of them.
  [[nodiscard]] bool is_message(const std::byte* start, std::size_t size) const noexcept;
  /// The size and note of the next message, once what is no message is out of its way. Empty if none is waiting.
  std::optional<Result> next_message() noexcept;

  os::Fd socket_;
  std::optional<Lifeline> lifeline_;
  std::unique_ptr<Meeting> meeting_;
  bool coalesces_;
  bool answers_ = false;
  bool needs_control_ = false;  // It is on every address, and answers from the one that was asked.
  Status ended_ = Status::ok;
  Stats own_tally_;
  os::Time next_upkeep_ = os::never;

  OperationQueue sends_;
  OperationQueue held_;  // Their datagrams are in `outgoing_`.
  Burst burst_;
  OutgoingBatch outgoing_;
  bool lacks_room_ = false;  // For that.
  std::uint64_t dropped_late_ = 0;
  os::DatagramRoute route_;
  os::DatagramRoute held_route_;

  OperationQueue receives_;
  IncomingBatch incoming_;
  os::DatagramRoute heard_;  // By the last read.
};

}  // namespace hetcomm::detail
