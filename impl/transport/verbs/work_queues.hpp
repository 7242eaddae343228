// The data path of a queue pair: posting, selective signalling, and the slots that messages are copied through.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "protocol/memory.hpp"
#include "transport/verbs/queue_pair.hpp"

namespace hetcomm::detail::verbs {

/// A message that lies in a receive slot, until that is released.
struct Arrival {
  std::uint32_t slot = 0;
  std::uint32_t size = 0;
  std::uint32_t immediate = 0;
};

/// A Ticket counts send work requests. They complete in order, so one completion speaks for all before it.
class WorkQueues {
 public:
  /// Posts every receive of `pair`, each with room for `slot_size` bytes. Throws Error.
  WorkQueues(QueuePair pair, std::uint32_t slot_size);
  WorkQueues(const WorkQueues&) = delete;
  WorkQueues& operator=(const WorkQueues&) = delete;
  ~WorkQueues() { pair_.destroy(); }

  [[nodiscard]] QueuePair& pair() noexcept { return pair_; }

  /// `ok`, or what the first failed work request says of the connection.
  [[nodiscard]] Status fault() const noexcept { return fault_; }
  void fail(Status status) noexcept {
    if (fault_ == Status::ok) fault_ = status;
  }

  /// How many requests can be added now, and how many are sure to be possible in time.
  [[nodiscard]] std::uint64_t room() const noexcept {
    return fault_ == Status::ok ? depth_ - (added_ - completed_) : 0;
  }
  [[nodiscard]] std::uint64_t most_room() const noexcept { return depth_ - signal_interval_; }
  [[nodiscard]] bool can_stage() const noexcept { return room() != 0 && staged_[stagings_ % send_slots] <= completed_; }
  [[nodiscard]] bool fits_inline(std::size_t size) const noexcept { return size <= inline_; }
  [[nodiscard]] bool can_copy(std::size_t size) const noexcept { return fits_inline(size) ? room() != 0 : can_stage(); }

  /// Begins a request, for the caller to fill in before the next. Nothing is sure to be posted until `ring`.
  ibv_send_wr& add(ibv_wr_opcode opcode, bool signalled = false) noexcept {
    if (chained_ == chain_.size()) ring();
    Request& request = chain_[chained_++];
    request.work = pair_.blank();
    request.work.wr_id = ++added_;
    request.work.sg_list = &request.piece;
    request.work.opcode = opcode;
    if (chained_ > 1) chain_[chained_ - 2].work.next = &request.work;
    if (signalled || added_ - signalled_ >= signal_interval_) signal(request.work);
    return request.work;
  }

  /// Gives the latest request `size` bytes to send, for the caller to fill: inline, or else in a send slot.
  std::span<std::byte> copy(std::size_t size) noexcept {
    if (size > inline_) return stage(size);
    Request& request = chain_[chained_ - 1];
    if (size != 0) {
      request.work.send_flags |= IBV_SEND_INLINE;
      request.work.num_sge = 1;
      request.piece = {address_of(request.inlined.data()), static_cast<std::uint32_t>(size), 0};
    }
    return {request.inlined.data(), size};
  }

  /// Posts what was added, with one doorbell.
  void ring() noexcept {
    ibv_send_wr* refused = nullptr;
    if (std::exchange(chained_, 0) != 0 && ::ibv_post_send(pair_.get(), &chain_[0].work, &refused) != 0) [[unlikely]] {
      fail(Status::failed);
    }
  }

  [[nodiscard]] Ticket added() const noexcept { return added_; }
  [[nodiscard]] Ticket completed() const noexcept { return completed_; }

  /// Takes some completions, and calls `on_arrival` for each message among them. False if there were none.
  template <class OnArrival>
  bool poll(OnArrival on_arrival) noexcept {
    std::array<ibv_wc, 16> completions;
    const int count = ::ibv_poll_cq(pair_.completions(), completions.size(), completions.data());
    if (count < 0) fail(Status::failed);
    for (const ibv_wc& completion : std::span(completions.data(), std::max(count, 0))) {
      if (completion.status != IBV_WC_SUCCESS) [[unlikely]] {
        fail(is_peers_doing(completion.status) ? Status::disconnected : Status::failed);
      } else if ((completion.wr_id & receive_mark) == 0) {
        completed_ = completion.wr_id;
      } else {
        on_arrival(arrival_of(completion));
      }
    }
    return count > 0;
  }

  [[nodiscard]] std::span<const std::byte> bytes(const Arrival& arrival) const noexcept {
    return {slot(send_slots + arrival.slot) + headroom_, arrival.size};
  }

  /// Released slots are posted again together, by `replenish`.
  void release(std::uint32_t receive_slot) noexcept;
  [[nodiscard]] std::size_t released() const noexcept { return released_count_; }
  void replenish() noexcept;

 private:
  /// A process that dies may lose its registrations before its queue pair and its sockets, so its adapter first
  /// refuses.
  static bool is_peers_doing(ibv_wc_status status) noexcept {
    return status == IBV_WC_RETRY_EXC_ERR || status == IBV_WC_REM_ACCESS_ERR || status == IBV_WC_REM_OP_ERR;
  }

  static constexpr std::uint32_t send_slots = 32;
  static constexpr std::uint64_t receive_mark = std::uint64_t{1} << 63;

  struct Request {
    ibv_send_wr work;
    ibv_sge piece;
    std::array<std::byte, QueuePair::most_inline> inlined;
  };
  struct Receive {
    ibv_recv_wr work;
    ibv_sge piece;
  };

  std::span<std::byte> stage(std::size_t size) noexcept;
  [[nodiscard]] std::byte* slot(std::size_t index) const noexcept { return slots_.bytes().data() + index * stride_; }
  [[nodiscard]] Arrival arrival_of(const ibv_wc& completion) const noexcept {
    // A peer's RDMA write with immediate data uses up a receive, but its bytes have gone elsewhere.
    const bool empty = completion.opcode != IBV_WC_RECV || completion.byte_len < headroom_;
    return {static_cast<std::uint32_t>(completion.wr_id), empty ? 0 : completion.byte_len - headroom_,
            (completion.wc_flags & IBV_WC_WITH_IMM) != 0 ? be32toh(completion.imm_data) : 0};
  }
  void signal(ibv_send_wr& work) noexcept {
    work.send_flags |= IBV_SEND_SIGNALED;
    signalled_ = added_;
  }

  QueuePair pair_;
  std::uint32_t headroom_;  // UD puts a route header in front of each message.
  std::size_t stride_;
  Pages slots_;
  Keys keys_;
  std::uint64_t depth_;
  std::uint64_t signal_interval_;
  std::size_t inline_;
  Status fault_ = Status::ok;

  Ticket added_ = 0;
  Ticket signalled_ = 0;
  Ticket completed_ = 0;
  std::size_t chained_ = 0;
  std::uint64_t stagings_ = 0;
  std::array<Ticket, send_slots> staged_{};  // The request that last used each send slot.
  std::array<Request, 16> chain_{};

  std::vector<Receive> receives_;
  ibv_recv_wr* released_ = nullptr;
  std::size_t released_count_ = 0;
};

}  // namespace hetcomm::detail::verbs
