// A provider cannot take back a send or a receive, and may end the connection over a message that is too long. So the
// protocol's frames travel as packets between buffers of the driver's own.
//
// A provider needs tagged RDM endpoints that keep sends in order, or DGRAM endpoints, and an address of at most 95
// bytes. It may ask for FI_CONTEXT, FI_CONTEXT2, FI_RX_CQ_DATA, FI_MSG_PREFIX on DGRAM, and for memory that is
// FI_MR_LOCAL, VIRT_ADDR, ALLOCATED, PROV_KEY or ENDPOINT. Packets carry a random tag from the handshake, so a stranger
// cannot forge one blindly.
//
// Only requests on allocated Buffers go direct, from 128 KiB or 32 KiB on shm, because a provider cannot give memory
// back at a timeout. For the same reason, exposures of wrapped memory are served in packets. Providers serve accesses
// only while polled, so from the first exposure the library's thread polls them, and one-sided access counts as
// emulated.
#pragma once

#include "handshake/channel_factory.hpp"
#include "protocol/memory.hpp"
#include "protocol/packet_driver.hpp"
#include "transport/ofi/port.hpp"

namespace hetcomm::detail::ofi {

/// What each side offers in the handshake.
struct Parameters {
  /// Throws Error.
  static Parameters of(const Port& port);

  std::uint64_t tag = 0;          ///< Random. Only packets that carry it are received, which keeps strangers out.
  std::uint16_t packet_size = 0;  ///< The largest.
  std::uint8_t window = 0;        ///< How many credits the peer starts with.
  std::array<char, 21> provider{};
  PortName name{};

  static constexpr std::size_t wire_size = Offer::size;
  void fields(auto& io) { io(tag, packet_size, window, provider, name); }
};

class OfiDriver final : public PacketDriver, Rdma {
 public:
  /// Throws Error.
  OfiDriver(Side side, std::unique_ptr<Port> port, const Parameters& mine, const Parameters& theirs, bool has_atomics);
  ~OfiDriver() override { port_->shut(); }

  bool establish() override;
  bool poll() noexcept override;
  bool arm(os::PollSet& set, bool reads, bool writes) noexcept override;
  bool drained(std::uint64_t spare) noexcept override;
  std::uint64_t backlog() noexcept override { return sends_.empty() ? 0 : written_ - sends_.front().written_before; }
  void lose_peer(Status verdict) noexcept override;
  void close() noexcept override;
  Rdma* rdma() noexcept override { return provider_.has_rma() ? this : nullptr; }

 private:
  enum Signal : std::uint8_t {
    ping = 1,  ///< Asks for a pong, which shows that all before it has arrived.
    pong = 2,
    nudge = 4  ///< One-sided accesses are coming, which a target cannot tell otherwise.
  };
  struct Sent {
    Work work;
    std::uint64_t written_before = 0;
  };
  struct Posted {
    Work work;
    Transfer transfer;
  };
  static constexpr std::size_t send_slots = 32;

  std::span<std::byte> next_packet(std::size_t size) noexcept override;
  bool send(std::size_t size) noexcept override;
  void release(std::uint32_t slot) noexcept override { freed_.push(slot); }
  void repost() noexcept override;

  [[nodiscard]] const Rdma::Traits& rdma_traits() const noexcept override { return rdma_; }
  Registration register_memory(std::span<std::byte> bytes, Access access) override;
  Registration register_device(const Region& region, const AdapterView& view, Access access) override;
  std::size_t room(bool /*then_write*/) noexcept override {
    return started_ == transfers_.size() ? transfers_.room() : 0;
  }
  Ticket post(const Transfer& transfer) noexcept override;
  void submit() noexcept override;
  [[nodiscard]] Ticket completed() const noexcept override { return completed_; }
  void stop(bool is_busy) noexcept override;

  [[nodiscard]] std::byte* buffer(std::size_t index) const noexcept { return pages_.bytes().data() + index * stride_; }
  [[nodiscard]] std::byte* outgoing(std::size_t size) const noexcept {
    if (outbox_ == nullptr || size == header_size) return buffer(next_send_ % send_slots);
    return outbox_->at(outbox_->sent.load(std::memory_order_relaxed)).bytes.data();
  }
  [[nodiscard]] Registration registration_of(Keys keys, std::byte* start) const;
  bool take_completions() noexcept;
  bool take_last_arrivals() noexcept;
  bool take_from_outbox(Outbox& outbox) noexcept;
  void hear(std::uint32_t slot) noexcept;
  void send_signals() noexcept;
  /// True once a ping has gone and its pong has come.
  bool round_trip() noexcept;
  /// Whether more than the peer's socket buffer holds may still be on its way.
  [[nodiscard]] bool has_backlog() const noexcept;
  ssize_t start(Posted& posted) noexcept;

  Side side_;
  std::unique_ptr<Port> port_;
  const Provider& provider_;
  bool is_reliable_;
  bool queues_packets_;  // In the provider, whereas shm puts each into the peer's memory.
  std::size_t least_reposted_;
  std::uint64_t own_tag_;
  std::uint64_t peer_tag_;
  std::size_t prefix_size_;    // What the provider reserves. A datagram has its tag next, and then comes the packet.
  std::size_t unsent_prefix_;  // All of it, if the provider reserves it only in receives.
  std::size_t packet_offset_;
  std::size_t max_length_;
  std::size_t stride_;

  std::vector<Work> receives_;
  Ring<std::uint32_t> awaited_;  // In the order of posting, which is that of matching; completions may come in any.
  Ring<std::uint32_t> freed_;
  Pages pages_;
  Keys keys_;
  void* descriptor_;
  Ring<Sent> sends_{send_slots};  // Those that the provider did not take at once.
  std::size_t next_send_ = 0;
  Outbox* outbox_;           // On shm, for the packets that are not signals.
  std::uint64_t heard_ = 0;  // How many of those have come from the peer.
  std::uint8_t packets_ = 0;
  std::uint64_t written_ = 0;
  std::array<std::uint64_t, 256> written_before_{};  // Each recent packet.

  std::uint8_t owed_signals_ = 0;
  std::optional<bool> has_pong_;  // Empty unless a ping has been asked for.
  bool awaits_completions_ = false;
  bool is_muted_ = false;
  bool is_locked_out_ = false;  // For good, by a peer that ended inside the shm provider.
  bool was_active_ = true;      // Since the last `arm`.
  bool was_nudged_ = false;
  os::Time active_at_;
  os::Time awake_until_;
  os::Time next_nudge_;
  os::Time last_arrival_ = os::never;  // After the peer's end, unless more may come however long it is quiet.

  Ring<Posted> transfers_;
  std::size_t started_ = 0;  // Of those, how many the provider has taken.
  Ticket completed_ = 0;
  Mailbox mailbox_{};
  Rdma::Traits rdma_;
};

}  // namespace hetcomm::detail::ofi
