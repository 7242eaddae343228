#include "transport/verbs/link.hpp"

namespace hetcomm::detail::verbs {

Link::Link(Port port, const Settings& settings)
    : queues_(QueuePair(std::move(port), settings, IBV_QPT_RC, receive_slots), slot_size),
      mailbox_(queues_.pair().domain(), sizeof(Mailbox),
               IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ),
      word_(queues_.pair().domain(), sizeof(std::uint64_t), IBV_ACCESS_LOCAL_WRITE),
      registry_(queues_.pair().domain()) {}

Card Link::card() noexcept {
  Card mine = queues_.pair().card();
  mine.mailbox = address_of(mailbox_.data());
  mine.mailbox_key = mailbox_.keys().rkey;
  return mine;
}

void Link::connect(const Card& peer, Timeout peer_timeout) {
  const Card& mine = queues_.pair().card();
  peer_ = peer;
  // Some adapters read a length of 2 GiB as zero.
  longest_ = std::min({mine.longest, peer.longest, std::uint32_t{1} << 30});
  atomics_ = mine.atomics != 0 && peer.atomics != 0;
  if (longest_ < slot_size || mine.reads == 0 || peer.reads == 0) {
    throw Error(Status::unsupported, "one of the two RDMA adapters lacks reads, or messages of 8 KiB; use tcp://");
  }
  // The credits rule it out, so a receiver that is not ready has broken the protocol.
  queues_.pair().connect(peer, peer_timeout, Unready::is_fatal);
}

void Link::release(std::uint32_t slot, Header::Kind kind) noexcept {
  queues_.release(slot);
  // Data slots are posted in batches. The others cannot wait: the count of spare slots relies on it.
  if (is_data(kind) && ++data_released_ < data_credits / 4) return;
  queues_.replenish();
  data_.owed += std::exchange(data_released_, 0);
  if (!is_data(kind) && kind != Header::Kind::credit) ++control_.owed;
}

void Link::say_credit() noexcept {
  if (!queues_.can_copy(Header::wire_size)) return;
  say({Header::Kind::credit}, 0);
  queues_.ring();
}

void Link::write_mailbox(std::size_t offset, std::uint64_t value) noexcept {
  queues_.add(IBV_WR_RDMA_WRITE, true).wr.rdma = {peer_.mailbox + offset, peer_.mailbox_key};
  WireWriter{queues_.copy(sizeof value)}(value);
}

void Link::read_mailbox(std::size_t offset) noexcept {
  ibv_send_wr& work = queues_.add(IBV_WR_RDMA_READ, true);
  work.wr.rdma = {peer_.mailbox + offset, peer_.mailbox_key};
  work.sg_list[work.num_sge++] = {address_of(word_.data()), sizeof(std::uint64_t), word_.keys().lkey};
  last_read_ = queues_.added();
}

std::uint64_t Link::word_read() const noexcept {
  std::uint64_t word = 0;
  WireReader{{word_.data(), sizeof word}}(word);
  return word;
}

// An acknowledgement may leave the peer's adapter before the bytes are in its memory. The answer to a read may not.
bool Link::confirm(Ticket ticket) noexcept {
  if (last_read_ <= queues_.completed()) confirmed_ = last_read_;
  if (ticket <= confirmed_) return true;
  if (last_read_ < ticket && queues_.room() != 0) {
    read_mailbox(offsetof(Mailbox, claimed));
    queues_.ring();
  }
  return false;
}

}  // namespace hetcomm::detail::verbs
