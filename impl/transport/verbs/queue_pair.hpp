// A queue pair, from its creation to its connection, with the completion queue that serves both of its halves.
#pragma once

#include <optional>

#include "os/poll.hpp"
#include "transport/verbs/port.hpp"

namespace hetcomm::detail::verbs {

/// What a peer must know of a queue pair to reach it.
struct PairAddress {
  std::uint32_t number = 0;  ///< Never 0 for a real one.
  std::uint32_t first_packet = 0;
  std::uint32_t key = 0;      ///< UD: the Q_Key.
  std::uint32_t longest = 0;  ///< The most bytes that one work request may carry to it.
  Gid gid{};
  std::uint16_t lid = 0;
  std::uint8_t mtu = IBV_MTU_256;
  std::uint8_t reads = 0;  ///< How many reads and atomics it serves at a time.
  std::uint8_t ethernet = 0;
  std::uint8_t global = 0;  ///< Packets to it need a global route header.
  std::uint8_t atomics = 0;
  std::uint64_t mailbox = 0;  ///< RC between two hetcomm peers: see protocol/rdma.hpp.
  std::uint32_t mailbox_key = 0;
  std::uint16_t partition_key = 0;

  static constexpr std::size_t wire_size = 64;
  void fields(auto& io) {
    io(number, first_packet, key, longest, gid, lid, mtu, reads, ethernet, global, atomics, mailbox, mailbox_key,
       partition_key);
  }
};

using Keys = Owned<ibv_mr, ::ibv_dereg_mr>;

inline std::uint64_t address_of(const void* pointer) noexcept { return reinterpret_cast<std::uintptr_t>(pointer); }

/// What becomes of a reliable send that finds no receive posted.
enum class Unready : std::uint8_t { is_fatal, is_retried };

class QueuePair {
 public:
  static constexpr std::uint32_t most_inline = 220;

  /// `key` is the Q_Key of a UD pair, random by default. Throws Error, as do the other set-up calls.
  QueuePair(Port port, const Settings& settings, ibv_qp_type type, std::uint32_t receives,
            std::optional<std::uint32_t> key = std::nullopt);

  /// Makes the pair ready to exchange with `peer`.
  void connect(const PairAddress& peer, Timeout peer_timeout, Unready unready);
  /// UD: makes the pair ready to receive from anybody, and `aim` says where it sends.
  void open();
  void aim(ibv_ah_attr route, std::uint32_t number, std::uint32_t key);

  /// The flags that give a peer `access`, with atomics where it may both read and write and the adapter has them.
  [[nodiscard]] unsigned flags_for(Access access) const noexcept;
  /// The flag that lets the adapter's writes pass each other on PCIe, or 0 where memory with `access` must not have it.
  [[nodiscard]] unsigned ordering_for(Access access) const noexcept;
  /// Registers host memory. `flags` add to those for `access`.
  [[nodiscard]] Keys enroll(std::span<std::byte> bytes, Access access, unsigned flags = 0) const;

  [[nodiscard]] const Port& port() const noexcept { return port_; }
  [[nodiscard]] const PairAddress& pair_address() const noexcept { return pair_address_; }
  [[nodiscard]] ibv_qp_type type() const noexcept { return type_; }
  [[nodiscard]] ibv_pd* domain() const noexcept { return domain_.get(); }
  [[nodiscard]] ibv_cq* completions() const noexcept { return completions_.get(); }
  /// Null after `destroy`.
  [[nodiscard]] ibv_qp* get() const noexcept { return pair_.get(); }
  /// What the adapter granted.
  [[nodiscard]] const ibv_qp_cap& limits() const noexcept { return limits_; }
  /// A work request that is addressed to the peer, and otherwise blank.
  [[nodiscard]] const ibv_send_wr& blank() const noexcept { return blank_; }

  /// Has the next completion, or an asynchronous event, end a sleep on `set`. Poll once more before sleeping.
  void arm(os::PollSet& set) noexcept;
  void disarm() noexcept;

  /// Takes the asynchronous events. `ok`, or how one of them has ended the pair.
  Status take_events() noexcept;

  /// Stops all transfers. What had completed can still be polled.
  void halt() noexcept;
  /// On return, the adapter touches no memory on behalf of this pair.
  void destroy() noexcept { pair_.reset(); }

 private:
  void create(std::uint32_t receives);
  void modify(ibv_qp_attr attributes, int mask, const std::string& action);
  [[nodiscard]] ibv_ah_attr route_to(const PairAddress& peer) const;

  Port port_;
  ibv_qp_type type_;
  std::uint8_t service_level_;
  std::uint8_t traffic_class_;
  std::optional<std::uint32_t> ack_timeout_;
  bool relaxed_ordering_;
  PairAddress pair_address_;
  ibv_qp_cap limits_{};
  ibv_send_wr blank_{};
  Owned<ibv_pd, ::ibv_dealloc_pd> domain_;
  Owned<ibv_comp_channel, ::ibv_destroy_comp_channel> channel_;
  Owned<ibv_cq, ::ibv_destroy_cq> completions_;
  Owned<ibv_ah, ::ibv_destroy_ah> route_;
  Owned<ibv_qp, ::ibv_destroy_qp> pair_;
  bool armed_ = false;
};

}  // namespace hetcomm::detail::verbs
