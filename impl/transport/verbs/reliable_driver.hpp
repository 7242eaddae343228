// A message of up to 8 KiB is one work request and one doorbell. A longer one between Buffers is written straight into
// a started receive; to a blocking or later receive, that takes a round trip, and so is done only over 32 KiB. A send
// needs a credit for a posted receive, so it never meets receiver-not-ready. In the steady state a transfer makes no
// registration, allocation or system call.
//
// Each endpoint has its own protection domain, and registers a Buffer once: when it is listed or exposed, or at its
// first long request or transfer. Memory outside a Buffer is never registered. Past RLIMIT_MEMLOCK, set-up calls throw
// and blocking transfers are copied. An endpoint's own slots lock about 1 MiB on RC, and 11 MiB on UC by default.
#pragma once

#include "handshake/channel_factory.hpp"
#include "protocol/packet_driver.hpp"
#include "transport/verbs/work_queues.hpp"

namespace hetcomm::detail::verbs {

/// The protocol's driver on an RC queue pair to a hetcomm peer.
class ReliableDriver final : public PacketDriver, Rdma {
 public:
  /// Both throw Error.
  ReliableDriver(Side side, Port port, const Settings& settings);
  void connect(const PairAddress& peer, const Options& options);
  ~ReliableDriver() override { queues_.pair().destroy(); }

  [[nodiscard]] PairAddress pair_address() noexcept;

  void amend(Capabilities& capabilities) const override;
  bool establish() override;
  bool poll() noexcept override;
  void check_liveness() noexcept override { fail(queues_.pair().take_events()); }
  bool arm(os::PollSet& set, bool reads, bool writes) noexcept override;
  void disarm() noexcept override { queues_.pair().disarm(); }
  // The protocol has had the peer's adapter confirm it all.
  bool drained(std::uint64_t /*spare*/) noexcept override { return true; }
  void lose_peer(Status verdict) noexcept override;
  Rdma* rdma() noexcept override { return this; }

 private:
  std::span<std::byte> next_packet(std::size_t size) noexcept override;
  bool send(std::size_t size) noexcept override;
  void release(std::uint32_t slot) noexcept override { queues_.release(slot); }
  void repost() noexcept override { queues_.replenish(); }

  [[nodiscard]] const Rdma::Traits& rdma_traits() const noexcept override { return rdma_; }
  Registration register_memory(std::span<std::byte> bytes, Access access) override;
  Registration register_device(const Region& region, const AdapterView& view, Access access) override;
  std::size_t room(bool then_write) noexcept override;
  Ticket post(const Transfer& transfer) noexcept override;
  void submit() noexcept override;
  [[nodiscard]] Ticket completed() const noexcept override { return queues_.completed(); }
  void stop(bool is_busy) noexcept override;

  Side side_;
  WorkQueues queues_;
  Pages mailbox_;
  Keys mailbox_keys_;
  Rdma::Traits rdma_;
};

}  // namespace hetcomm::detail::verbs
