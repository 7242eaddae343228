#include "transport/verbs/work_queues.hpp"

namespace hetcomm::detail::verbs {

WorkQueues::WorkQueues(QueuePair pair, std::uint32_t slot_size)
    : pair_(std::move(pair)),
      headroom_(pair_.type() == IBV_QPT_UD ? sizeof(ibv_grh) : 0),
      stride_((std::size_t{headroom_} + slot_size + 63) / 64 * 64),
      slots_(stride_ * (send_slots + pair_.limits().max_recv_wr)),
      keys_(pair_.enroll(slots_.bytes(), Access::none, IBV_ACCESS_LOCAL_WRITE | pair_.ordering_for(Access::none))),
      depth_(pair_.limits().max_send_wr),
      signal_interval_(depth_ / 8),
      inline_(pair_.limits().max_inline_data),
      receives_(pair_.limits().max_recv_wr) {
  for (std::uint32_t index = 0; index < receives_.size(); ++index) {
    Receive& receive = receives_[index];
    receive.piece = {address_of(slot(send_slots + index)), headroom_ + slot_size, keys_->lkey};
    receive.work = {.wr_id = receive_mark | index, .sg_list = &receive.piece, .num_sge = 1};
    release(index);
  }
  replenish();
  if (fault_ != Status::ok) throw Error(fault_, pair_.port().name() + " refused the receives of a new queue pair");
}

std::span<std::byte> WorkQueues::stage(std::size_t size) noexcept {
  ibv_send_wr& work = chain_[chained_ - 1].work;
  const std::size_t index = stagings_++ % send_slots;
  staged_[index] = added_;
  // A slot is free again only once a later request is known to be complete.
  if (stagings_ % (send_slots / 2) == 0) signal(work);
  work.sg_list[work.num_sge++] = {address_of(slot(index)), static_cast<std::uint32_t>(size), keys_->lkey};
  return {slot(index), size};
}

void WorkQueues::release(std::uint32_t receive_slot) noexcept {
  ibv_recv_wr& work = receives_[receive_slot].work;
  work.next = std::exchange(released_, &work);
  ++released_count_;
}

void WorkQueues::replenish() noexcept {
  ibv_recv_wr* const first = std::exchange(released_, nullptr);
  ibv_recv_wr* refused = nullptr;
  released_count_ = 0;
  if (first != nullptr && fault_ == Status::ok && ::ibv_post_recv(pair_.get(), first, &refused) != 0) {
    fail(Status::failed);
  }
}

}  // namespace hetcomm::detail::verbs
