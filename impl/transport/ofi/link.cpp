#include "transport/ofi/link.hpp"

#include <rdma/fi_tagged.h>

#include <bit>

#include "os/system.hpp"

namespace hetcomm::detail::ofi {
namespace {

constexpr std::size_t largest_packet = std::size_t{16} << 10;  // The most that rxm sends without a rendezvous.
constexpr std::size_t smallest_packet = 256;
constexpr std::size_t widest_window = 64;
// Buffers beyond the window, so that packets which take no credit always find one.
constexpr std::size_t spare_slots = 8;
constexpr std::size_t most_freed = 8;
constexpr std::size_t cache_line = 64;

/// `mode` is that of one direction. Verbs puts a route header before what it receives, and sends all that it is given.
std::size_t prefix_size_of(const fi_info& info, std::uint64_t mode) {
  return (mode & FI_MSG_PREFIX) != 0 ? info.ep_attr->msg_prefix_size : 0;
}

std::size_t prefix_size_of(const fi_info& info) {
  return prefix_size_of(info, info.mode | info.tx_attr->mode | info.rx_attr->mode);
}

/// Datagram endpoints match no tags, so the tag travels in front of the header.
std::size_t header_offset_of(const Provider& provider) {
  return prefix_size_of(provider.info()) + (provider.reliable() ? 0 : sizeof(Terms::tag));
}

}  // namespace

Terms Link::terms_for(const Port& port) {
  const Provider& provider = port.provider();
  const fi_info& info = provider.info();
  // Past its inject size, shm leaves a packet in the sender's memory, where it would be lost with the sender.
  const std::size_t limit = provider.is_shm() ? info.tx_attr->inject_size : info.ep_attr->max_msg_size;
  const std::size_t packet_size = std::min(largest_packet, limit - std::min(limit, header_offset_of(provider)));
  if (packet_size < smallest_packet || info.rx_attr->size < 4 * spare_slots) {
    throw Error(Status::unsupported, "the messages or queues of " + provider.name() + " are too small; use another");
  }
  const std::uint64_t format = info.ep_attr->mem_tag_format;
  Terms terms{.tag = os::random_id() >> (format != 0 ? std::countl_zero(format) : 0),
              .packet_size = static_cast<std::uint16_t>(packet_size),
              .window = static_cast<std::uint8_t>(std::min(widest_window, info.rx_attr->size / 2 - spare_slots)),
              .name = port.name()};
  provider.name().copy(terms.provider.data(), terms.provider.size());
  return terms;
}

Link::Link(Port& port, Lifeline& lifeline, const Terms& mine, const Terms& theirs)
    : port_(port),
      lifeline_(lifeline),
      reliable_(port.provider().reliable()),
      is_tcp_(port.provider().is_tcp()),
      streams_(reliable_ && !port.provider().is_shm()),
      own_tag_(mine.tag),
      peer_tag_(theirs.tag),
      prefix_size_(prefix_size_of(port.provider().info())),
      unsent_prefix_(prefix_size_ - prefix_size_of(port.provider().info(), port.provider().info().tx_attr->mode)),
      payload_offset_(header_offset_of(port.provider()) + PacketHeader::wire_size),
      max_payload_(std::clamp<std::size_t>(theirs.packet_size, smallest_packet, mine.packet_size) -
                   PacketHeader::wire_size),
      inject_size_(port.provider().info().tx_attr->inject_size),
      // The extra line keeps the starts of the buffers from all falling into one set of the cache.
      stride_((payload_offset_ + max_payload_ + 2 * cache_line - 1) / cache_line * cache_line),
      own_window_(mine.window),
      peer_window_(std::clamp<std::size_t>(theirs.window, 1, widest_window)),
      credits_(peer_window_),
      receives_(own_window_ + spare_slots),
      staging_(port, (send_slots + receives_.size()) * stride_) {
  for (std::size_t slot = 0; slot < receives_.size(); ++slot) freed_.push(static_cast<std::uint8_t>(slot));
}

bool Link::post(PacketKind kind, std::uint32_t note, std::size_t size) noexcept {
  std::byte* const packet = outgoing(posted_) + unsent_prefix_;
  const std::size_t length = payload_offset_ - unsent_prefix_ + size;
  WireWriter write({outgoing(posted_) + prefix_size_, payload_offset_ - prefix_size_});
  if (!reliable_) write(peer_tag_);
  write(encode(PacketHeader{kind, static_cast<std::uint8_t>(owed_), static_cast<std::uint16_t>(sequence_), note}));

  fid_ep* const endpoint = port_.endpoint();
  // An injected packet has no completion, so nobody would poll for one that the provider had to queue.
  if (length <= inject_size_ && !has_backlog() && !confirming_) {
    const auto inject = [&] {
      return reliable_ ? ::fi_tinject(endpoint, packet, length, port_.peer(), peer_tag_)
                       : ::fi_inject(endpoint, packet, length, port_.peer());
    };
    if (!port_.inject(inject)) return false;
  } else {
    Work& work = sends_[posted_ % send_slots];
    void* const descriptor = staging_.descriptor();
    const auto send = [&] {
      return reliable_ ? ::fi_tsend(endpoint, packet, length, descriptor, port_.peer(), peer_tag_, &work)
                       : ::fi_send(endpoint, packet, length, descriptor, port_.peer(), &work);
    };
    if (!port_.transmit(work, send)) return false;
    ++posted_;
  }

  owed_ = bytes_owed_ = 0;
  owes_credits_ = false;
  if (takes_credit(kind)) {
    if (reliable_) --credits_;
    bytes_before_[static_cast<std::uint8_t>(++sequence_)] = bytes_sent_ += length;
  }
  return true;
}

bool Link::confirm() noexcept {
  if (!confirming_) {
    confirming_ = true;
    confirming_ = signal(PacketKind::credit);
  }
  return confirming_ && has_left(posted_);
}

bool Link::admit(std::uint8_t slot) noexcept {
  bool valid = receives_[slot].length >= payload_offset_ && receives_[slot].length <= payload_offset_ + max_payload_;
  if (valid && !reliable_) {
    std::uint64_t tag = 0;
    WireReader({incoming(slot) + prefix_size_, sizeof tag})(tag);
    valid = tag == own_tag_;
  }
  const PacketHeader header = valid ? packet_in(slot).header : PacketHeader();
  const bool held = takes_credit(header.kind);
  if (!valid || (reliable_ && (credits_ + header.credits > peer_window_ || (held && held_.size() >= own_window_)))) {
    mark_garbled();
    freed_.push(slot);
    return false;
  }
  credits_ += header.credits;
  credited_ += header.credits;
  (held ? held_ : freed_).push(slot);
  return true;
}

void Link::pop(bool ends_message) noexcept {
  const std::uint8_t slot = held_.pop();
  freed_.push(slot);
  // The credit may run ahead of its buffer by `most_freed`, for which the spare ones stand in.
  if (reliable_) {
    ++owed_;
    bytes_owed_ += receives_[slot].length;
    owes_credits_ |= owed_ >= own_window_ / 2 || (streams_ && ends_message && bytes_owed_ > safe_backlog);
  }
  if (freed_.size() >= most_freed || owes_credits_) repost();
}

void Link::repost() noexcept {
  fid_ep* const endpoint = port_.endpoint();
  const std::size_t length = payload_offset_ + max_payload_;
  while (!freed_.empty()) {
    std::byte* const packet = incoming(freed_.front());
    Work& work = receives_[freed_.front()];
    void* const descriptor = staging_.descriptor();
    const auto receive = [&] {
      return reliable_ ? ::fi_trecv(endpoint, packet, length, descriptor, FI_ADDR_UNSPEC, own_tag_, 0, &work)
                       : ::fi_recv(endpoint, packet, length, descriptor, FI_ADDR_UNSPEC, &work);
    };
    if (!port_.receive(work, receive)) return;
    awaited_.push(freed_.pop());
  }
  if (owes_credits_) signal(PacketKind::credit);
}

}  // namespace hetcomm::detail::ofi
