#pragma once

#include "protocol/control_frames.hpp"
#include "protocol/rdma_initiator.hpp"
#include "protocol/receiver.hpp"
#include "protocol/record_stream.hpp"
#include "protocol/sender.hpp"

namespace hetcomm::detail::protocol {

/// The Channel over a driver.
class ProtocolChannel final : public Channel {
 public:
  // Transfers and progress: protocol_channel.cpp.

  ProtocolChannel(std::unique_ptr<Driver> driver, os::Stream lifeline, const Options& options);
  ~ProtocolChannel() override;
  void amend(Capabilities& capabilities) const override { driver_->amend(capabilities); }
  bool establish() override { return driver_->establish(); }
  void start_send(Operation& op) noexcept override;
  void start_recv(Operation& op) noexcept override;
  Result peek() noexcept override;
  bool cancel(Operation& op) noexcept override;
  bool relocate(Operation& op, std::span<const Block> copy) noexcept override;
  void use(PushTimer& timer) noexcept override {
    if (driver_->traits().batches) sender_.burst().use(timer);
  }
  Pushed push() noexcept override;
  void use(const TurnPolicy& policy) noexcept override;
  void prepare_for_real_time() override;
  bool progress() noexcept override;
  void check_liveness() noexcept override;
  void acknowledge(std::uint64_t delivered) noexcept override { lifeline_.acknowledge(delivered); }
  bool arm(os::PollSet& set, bool peeking) noexcept override;
  void disarm() noexcept override { driver_->disarm(); }
  bool sleep_in_receive() noexcept override;
  std::unique_ptr<AccessStream> open_access_stream(AccessStream::End end) override;

  // What only a driver with RDMA does: rdma_operations.cpp.

  void prepare(Region& region) override;
  void prepare(Operation& op) override;
  bool may_bypass(Operation& op) noexcept override;
  bool reaches(AccessOperation& op) noexcept override;
  void start_access(AccessOperation& op) noexcept override;
  void abandon(Operation& op) noexcept override;
  bool expose(Region& region, Grant& grant) override;
  void withdraw(const Grant& grant) noexcept override;
  std::unique_ptr<PeerMapping> attach(const Grant& grant) override;
  std::unique_ptr<PeerMapping> attach_for_devices(const Grant& grant) override;

  // How the connection ends: winding_down.cpp.

  Status status() noexcept override { return verdict_; }
  Report report() noexcept override;
  bool flushed() noexcept override {
    return verdict_ != Status::ok || (sender_.flush() && (!initiator_ || initiator_->flushed()));
  }
  void stop_receiving() noexcept override;
  bool drained() noexcept override;
  void say_goodbye() noexcept override { lifeline_.say_goodbye(); }
  void hang_up() noexcept override;
  void end(Status status) noexcept override;

 private:
  [[nodiscard]] bool is_offloaded() const noexcept { return registry_ && registry_->traits().is_offloaded; }
  [[nodiscard]] std::uint64_t peer_received() const noexcept { return lifeline_.report().peer_received.value_or(0); }
  [[nodiscard]] bool is_troubled() const noexcept {
    return lifeline_.verdict_on_sends() != Status::ok || driver_->fault() != Status::ok || reader_.is_garbled() ||
           has_ended_;
  }

  bool finish_round(bool read) noexcept;
  /// A driver that copies also writes while it reads, to return its buffers.
  void guard_reads() noexcept;
  bool send() noexcept;
  /// A process that ends with unread bytes resets the connection, which would lose what is corked.
  void protect_corked() noexcept;
  bool receive() noexcept;
  void note_arrival() noexcept;
  /// A message may tell the application of a withdrawal.
  void note_news() noexcept {
    if (RecordStream* const stream = streams_[static_cast<std::size_t>(AccessStream::End::initiator)])
      stream->note_news();
  }
  /// Whether messages that have no receive must be set aside: to reach a control frame, or because the peer's sends may
  /// be waiting for this side to read, just as this side's are.
  [[nodiscard]] bool awaits_control() const noexcept;
  /// If sends have stalled since the last check, has a peer that serves one-sided accesses read on and set the messages
  /// aside. It does so for no more than a socket would have buffered here.
  void watch_backlog() noexcept;
  void send_control() noexcept;

  bool cancel_receive(Operation& op) noexcept;
  /// Returns once the peer's adapter has the word. False if the connection ended first.
  bool tell_mailbox(std::size_t offset, std::uint64_t value) noexcept;
  /// The one wait outside the engine, for what adapters do by themselves: a posted transfer cannot be taken back.
  /// False if the connection ended first, which frees all memory as well.
  template <class Done>
  bool await(Done done) noexcept;

  void watch_doubt() noexcept;
  bool has_waited(Timeout limit) noexcept;
  bool fail() noexcept;
  /// The lifeline says how the connection ended. Sends and accesses fail at once, and receives later (R8).
  bool wind_down() noexcept;
  /// For when a receive or a peek has just found nothing.
  bool end_if_exhausted() noexcept;

  std::unique_ptr<Driver> driver_;
  Rdma* rdma_;
  bool has_ended_ = false;
  bool is_real_time_ = false;
  bool was_busy_ = false;  // With accesses, when the peer ended.
  Status verdict_ = Status::ok;
  Lifeline lifeline_;
  std::unique_ptr<Registry> registry_;
  FrameReader reader_;
  FrameWriter writer_;
  Sender sender_;
  Receiver receiver_;
  ControlFrames control_;
  std::array<RecordStream*, 2> streams_{};
  std::unique_ptr<RdmaInitiator> initiator_;
  std::unique_ptr<RdmaTarget> target_;
  std::uint64_t confirmed_ = 0;  // The messages for which `drained` has asked.
  std::uint64_t received_at_check_ = UINT64_MAX;
  std::optional<std::uint64_t> backlog_at_check_;
  os::Time next_check_;
  os::Time next_pause_;
  os::Time give_up_ = os::never;  // On the accesses that are under way.
};

}  // namespace hetcomm::detail::protocol
