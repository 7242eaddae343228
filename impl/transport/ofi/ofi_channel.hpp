#pragma once

#include "access/streams.hpp"
#include "channel/channel.hpp"
#include "transport/ip/lifeline.hpp"
#include "transport/ofi/accessor.hpp"
#include "transport/ofi/receiver.hpp"
#include "transport/ofi/sender.hpp"

namespace hetcomm::detail::ofi {

/// A connection over one port. A provider has no notion of a peer's end, so a lifeline tells of that.
class OfiChannel final : public Channel {
 public:
  /// Throws Error.
  OfiChannel(std::unique_ptr<Port> port, const Terms& mine, const Terms& theirs, Lifeline lifeline, bool has_atomics);
  ~OfiChannel() override;

  /// Polls until a packet has gone each way, which the peer must be polling for too. Throws Error.
  void establish(os::Time deadline);

  void keep(AccessStreams streams) noexcept { streams_ = std::move(streams); }

  void prepare(Operation& op) override;
  bool may_bypass(Operation& op) noexcept override { return op.key != 0 && op.size >= registrations_.threshold(); }
  void start_send(Operation& op) noexcept override;
  void start_recv(Operation& op) noexcept override;
  void start_access(AccessOperation& op) noexcept override;
  bool cancel(Operation& op) noexcept override;
  void abandon(Operation& op) noexcept override { accessor_.abandon(op); }

  bool progress() noexcept override;
  [[nodiscard]] unsigned polls_per_check() const noexcept override { return port_->provider().is_shm() ? 32 : 4; }
  void check_liveness() noexcept override;
  bool arm(os::PollSet& set) noexcept override;

  Status status() noexcept override { return verdict_; }
  bool flushed() noexcept override { return accessor_.idle(); }
  Report report() noexcept override;
  void stop_receiving() noexcept override;
  bool drained() noexcept override;
  void say_goodbye() noexcept override;
  void hang_up() noexcept override { lifeline_.hang_up(); }
  void end(Status status) noexcept override;

  [[nodiscard]] bool serves_when_polled() const noexcept override { return !ended_; }
  bool expose(Region& region, Grant& grant) override;
  void withdraw(const Grant& grant) noexcept override;
  std::unique_ptr<PeerMapping> attach(const Grant& grant) override;
  std::unique_ptr<PeerMapping> attach_for_devices(const Grant& grant) override;
  os::Fd take_answering_stream() override { return std::move(streams_.answering); }
  os::Fd take_asking_stream() override { return std::move(streams_.asking); }

 private:
  bool take_arrivals() noexcept;
  void act_on(const Packet& packet) noexcept;
  bool advance_outgoing() noexcept;
  void send_signals() noexcept;
  void ping() noexcept;
  [[nodiscard]] bool is_pinging() const noexcept { return owes_ping_ || pongs_heard_ != pings_sent_; }
  void check_if_due(os::Time now) noexcept;
  bool take_last_arrivals() noexcept;
  bool finish_sends() noexcept;
  bool fail() noexcept;
  void decide(Status verdict) noexcept;
  bool wind_down() noexcept;

  std::unique_ptr<Port> port_;
  Lifeline lifeline_;
  Link link_;
  Registrations registrations_;
  Sender sender_;
  Receiver receiver_;
  Accessor accessor_;
  Exposures exposures_;
  AccessStreams streams_;

  Status verdict_ = Status::ok;
  bool ended_ = false;
  bool was_active_ = true;  // Since the last `arm`.
  bool was_nudged_ = false;
  bool owes_signals_ = false;
  bool owes_ping_ = false;
  bool confirming_ = false;  // A close has asked whether the backlog has arrived.
  std::uint64_t pings_sent_ = 0;
  std::uint64_t pongs_heard_ = 0;
  std::uint64_t pongs_owed_ = 0;
  os::Time active_at_;
  os::Time awake_until_;
  os::Time next_nudge_;
  os::Time next_tending_;
  os::Time give_up_ = os::never;  // On a provider that has failed, or on the last packets of a peer that has gone.
};

}  // namespace hetcomm::detail::ofi
