#pragma once

#include "channel/channel.hpp"
#include "transport/shm/mapped_access.hpp"
#include "transport/shm/receiver.hpp"
#include "transport/shm/sender.hpp"

namespace hetcomm::detail::shm {

/// A connection through shared memory. What a short message runs is here, for the endpoint to take in.
class ShmChannel final : public Channel {
 public:
  ShmChannel(Link link, Delivery delivery);

  [[gnu::always_inline]] void start_send(Operation& op) noexcept override { sender_.start(op); }

  [[gnu::always_inline]] void start_recv(Operation& op) noexcept override {
    if (link_.has_ended()) [[unlikely]] {
      return op.finish(link_.status());
    }
    receiver_.start(op);
  }

  // The parts of a short send, for a caller that makes no call between them, and so saves no registers.
  [[nodiscard, gnu::always_inline]] bool takes_at_once(const Operation& op, std::size_t size) const noexcept {
    return size <= Slot::limit && sender_.is_unhindered(op);
  }
  /// True if `wake_peer` must follow.
  [[nodiscard, gnu::always_inline]] bool send_at_once(Operation& op, std::size_t size, std::uint32_t note) noexcept {
    sender_.send_short(op, size, note);
    return link_.receiver_needs_waking();
  }
  void wake_peer() const noexcept { link_.control.wake_peer(); }

  // The same for a receive that `Receiver::is_simple`.
  [[nodiscard, gnu::always_inline]] bool has_ended() const noexcept { return link_.has_ended(); }
  template <bool advertised>
  [[gnu::always_inline]] void start_simple_recv(Operation& op) noexcept {
    receiver_.start_simple<advertised>(op);
  }

  [[gnu::always_inline]] void poll_receives() noexcept { receiver_.progress(); }

  [[gnu::always_inline]] bool progress() noexcept override {
    const bool received = receiver_.progress();
    if (sender_.progress() || received) return true;
    return link_.status_of_sends() != Status::ok && wind_down();
  }

  [[gnu::always_inline]] void acknowledge(std::uint64_t delivered) noexcept override {
    link_.ours->messages_delivered.store(delivered, std::memory_order_relaxed);
  }

  [[nodiscard]] Control& control() noexcept { return link_.control; }

  void prepare(Region& region) override { link_.control.share(region); }
  void prepare(Operation& op) override;
  void prepare_for_real_time() override;
  using Channel::use;
  void use(const TurnPolicy& policy) noexcept override { link_.turns = &policy; }
  Result peek() noexcept override { return receiver_.peek(); }
  bool cancel(Operation& op) noexcept override;
  void abandon(Operation& op) noexcept override { sender_.abandon(op, Status::cancelled); }
  bool relocate(Operation& op, std::span<const Block> copy) noexcept override;
  Block claim(Block own) noexcept override;

  void check_liveness() noexcept override;
  bool arm(os::PollSet& set, bool peeking) noexcept override;
  void disarm() noexcept override;

  Status status() noexcept override { return link_.status(); }
  Report report() noexcept override;
  void stop_receiving() noexcept override;
  bool drained() noexcept override { return sender_.idle(); }
  void say_goodbye() noexcept override { publish_end(EndState::closed); }
  void hang_up() noexcept override;
  void end(Status status) noexcept override;

  bool expose(Region& region, Grant& grant) override { return mapped_access_.expose(region, grant); }
  void withdraw(const Grant& grant) noexcept override { mapped_access_.withdraw(grant); }
  std::unique_ptr<PeerMapping> attach(const Grant& grant) override;
  std::unique_ptr<AccessStream> open_access_stream(AccessStream::End end) override;

  bool may_bypass(Operation& op) noexcept override { return sender_.lends(op); }
  bool follow_stages() noexcept override;
  bool expose_to_devices(Region& region, Grant& grant) override {
    return mapped_access_.expose_to_devices(region, grant);
  }
  std::unique_ptr<PeerMapping> attach_for_devices(const Grant& grant) override;

 private:
  void publish_end(EndState end_state) noexcept;
  /// Loads and stores in the peer's memory make no call that could notice its end. Throws Error.
  void watch_peer();
  void revoke_claims() noexcept;
  bool stop_sending() noexcept;
  /// Sends fail at once, and receives when no complete message is left (R8).
  bool wind_down() noexcept;

  Link link_;
  Sender sender_;
  Receiver receiver_{link_};
  MappedAccess mapped_access_{link_};
  bool permits_revoked_ = false;
  bool was_woken_ = false;
  int flags_raised_ = 0;
  os::Time recheck_at_;
  std::uint64_t slots_at_check_ = 0;
  unsigned checks_ = 0;
  std::unique_ptr<HangUpWatch> watch_;
  os::ForkHook fork_hook_;
};

inline std::unique_ptr<Channel> make_channel(Link link, Delivery delivery) {
  return std::make_unique<ShmChannel>(std::move(link), delivery);
}

}  // namespace hetcomm::detail::shm
