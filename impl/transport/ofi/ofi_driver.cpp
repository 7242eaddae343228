#include "transport/ofi/ofi_driver.hpp"

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <sched.h>

#include "base/wire.hpp"
#include "channel/grant.hpp"
#include "os/system.hpp"

namespace hetcomm::detail::ofi {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t largest_packet = std::size_t{16} << 10;  // The most that rxm sends without a rendezvous.
constexpr std::size_t smallest_packet = 256;
constexpr std::size_t widest_window = 64;
static_assert(widest_window <= Outbox::slots);
constexpr std::size_t most_transfers = 512;
constexpr std::size_t cache_line = 64;
constexpr std::size_t packets_worth_a_round_trip = 8;
// So much fits the peer's socket buffer unread, and so is neither held back in the provider nor lost by closing.
constexpr std::uint64_t safe_backlog = std::uint64_t{64} << 10;
// A target stays awake for two of these after a nudge, so a run of accesses meets no wake-up.
constexpr auto nudge_interval = 100us;
// Packets travel apart from the lifeline, so after its verdict they are awaited until there has been this much quiet.
constexpr auto quiet_after_end = 20ms;
// One poll may take only one step, such as reading a header, and report nothing.
constexpr int polls_to_drain = 16;
constexpr std::uint64_t local_access = FI_SEND | FI_RECV | FI_READ | FI_WRITE;

/// `mode` is that of one direction. Verbs puts a route header before what it receives, and sends all that it is given.
std::size_t prefix_size_of(const fi_info& info, std::uint64_t mode) {
  return (mode & FI_MSG_PREFIX) != 0 ? info.ep_attr->msg_prefix_size : 0;
}

std::size_t prefix_size_of(const fi_info& info) {
  return prefix_size_of(info, info.mode | info.tx_attr->mode | info.rx_attr->mode);
}

/// Datagram endpoints match no tags, so the tag travels in front of the packet.
std::size_t packet_offset_of(const Provider& provider) {
  return prefix_size_of(provider.info()) + (provider.reliable() ? 0 : sizeof(Parameters::tag));
}

bool queues_packets(const Provider& provider) { return provider.reliable() && !provider.is_shm(); }

std::uint64_t flags_for(Access access) {
  return local_access | (allows(access, Access::read) ? FI_REMOTE_READ : 0) |
         (allows(access, Access::write) ? FI_REMOTE_WRITE : 0);
}

}  // namespace

Parameters Parameters::of(const Port& port) {
  const Provider& provider = port.provider();
  const fi_info& info = provider.info();
  // Past its inject size, shm leaves a packet in the sender's memory, where it would be lost with the sender.
  const std::size_t limit =
      provider.is_shm() ? std::min(info.tx_attr->inject_size, Outbox::largest_packet) : info.ep_attr->max_msg_size;
  const std::size_t packet_size = std::min(largest_packet, limit - std::min(limit, packet_offset_of(provider)));
  if (packet_size < smallest_packet || info.rx_attr->size < 2 * PacketDriver::spare_slots) {
    throw Error(Status::unsupported, "the messages or queues of " + provider.name() + " are too small; use another");
  }
  const std::uint64_t format = info.ep_attr->mem_tag_format;
  Parameters parameters{
      .tag = os::random_id() >> (format != 0 ? std::countl_zero(format) : 0),
      .packet_size = static_cast<std::uint16_t>(packet_size),
      .window = static_cast<std::uint8_t>(std::min(widest_window, info.rx_attr->size - PacketDriver::spare_slots)),
      .name = port.name()};
  provider.name().copy(parameters.provider.data(), parameters.provider.size());
  return parameters;
}

OfiDriver::OfiDriver(Side side, std::unique_ptr<Port> port, const Parameters& mine, const Parameters& theirs,
                     bool has_atomics)
    : PacketDriver({.max_payload = std::clamp<std::size_t>(theirs.packet_size, smallest_packet, mine.packet_size) -
                                   packet_overhead,
                    .copies = true,
                    // The provider's system calls leave little of our code in the caches.
                    .most_flat = port->provider().is_tcp() ? 4096U : 128U,
                    .is_lossy = !port->provider().reliable(),
                    .resets = port->provider().is_tcp(),
                    .polls_per_check = port->provider().is_shm() ? 32U : 4U},
                   {mine.window, std::clamp<std::size_t>(theirs.window, 1, widest_window),
                    queues_packets(port->provider()) ? safe_backlog : UINT64_MAX}),
      side_(side),
      port_(std::move(port)),
      provider_(port_->provider()),
      is_reliable_(provider_.reliable()),
      queues_packets_(queues_packets(provider_)),
      // On shm, posting takes a lock that the peer may be waiting for.
      least_reposted_(provider_.is_shm() ? repost_batch : 1),
      own_tag_(mine.tag),
      peer_tag_(theirs.tag),
      prefix_size_(prefix_size_of(provider_.info())),
      unsent_prefix_(prefix_size_ - prefix_size_of(provider_.info(), provider_.info().tx_attr->mode)),
      packet_offset_(packet_offset_of(provider_)),
      max_length_(packet_offset_ + packet_overhead + traits().max_payload),
      // The extra line keeps the starts of the buffers from all falling into one set of the cache.
      stride_((max_length_ + 2 * cache_line - 1) / cache_line * cache_line),
      receives_(mine.window + spare_slots),
      awaited_(receives_.size()),
      freed_(receives_.size()),
      pages_((send_slots + receives_.size()) * stride_),
      keys_(provider_.needs(FI_MR_LOCAL) ? port_->enroll(pages_.bytes(), local_access) : nullptr),
      descriptor_(keys_ ? ::fi_mr_desc(keys_.get()) : nullptr),
      outbox_(port_->shm_lock() != nullptr ? &port_->shm_lock()->own_outbox() : nullptr),
      transfers_(most_transfers),
      rdma_{.has_atomics = has_atomics,
            .has_swap = true,
            .reads_outlive_stop = provider_.is_shm(),
            // Providers that state no limit still pass a transfer to one system call, which stops short of 2 GiB.
            .max_transfer = std::min<std::uint64_t>(std::uint64_t{1} << 30, provider_.info().ep_attr->max_msg_size),
            .max_posted = most_transfers,
            .least_direct = packets_worth_a_round_trip * traits().max_payload,
            .bounce_size = std::size_t{1} << 20,
            .mailbox = &mailbox_} {
  for (std::uint32_t slot = 0; slot < receives_.size(); ++slot) freed_.push(slot);
  repost();
}

// The listener speaks second, or a provider with connections would make two and have to drop one.
bool OfiDriver::establish() {
  if (!is_reliable_) return true;
  for (int count = 0; count < polls_to_drain; ++count) poll();
  if (side_ == Side::listener) return false;
  if (fault() == Status::ok) return round_trip();
  throw Error(Status::disconnected, "the listener answered, but " + provider_.name() +
                                        " did not reach it; that needs ports or a fabric of its own");
}

bool OfiDriver::round_trip() noexcept {
  if (!has_pong_) owed_signals_ |= ping;
  has_pong_ = has_pong_.value_or(false);
  send_signals();
  return *has_pong_;
}

void OfiDriver::send_signals() noexcept {
  if (owed_signals_ != 0 && signal(owed_signals_)) owed_signals_ = 0;
}

std::span<std::byte> OfiDriver::next_packet(std::size_t size) noexcept {
  return is_muted_ || sends_.room() == 0 ? std::span<std::byte>() : std::span(outgoing(size) + packet_offset_, size);
}

bool OfiDriver::has_backlog() const noexcept {
  const auto oldest = static_cast<std::uint8_t>(packets_ - uncredited());
  return queues_packets_ && written_ - written_before_[oldest] > safe_backlog;
}

bool OfiDriver::send(std::size_t size) noexcept {
  std::byte* const packet = outgoing(size) + unsent_prefix_;
  const std::size_t length = packet_offset_ - unsent_prefix_ + size;
  if (!is_reliable_) WireWriter({outgoing(size) + prefix_size_, sizeof peer_tag_})(peer_tag_);
  fid_ep* const endpoint = port_->endpoint();
  // An injected packet has no completion, so nobody would poll for one that the provider had to queue.
  if (length <= provider_.info().tx_attr->inject_size && !has_backlog() && !awaits_completions_) {
    const auto inject = [&] {
      return is_reliable_ ? ::fi_tinject(endpoint, packet, length, port_->peer(), peer_tag_)
                          : ::fi_inject(endpoint, packet, length, port_->peer());
    };
    if (!port_->inject(inject)) return false;
  } else {
    Sent& sent = sends_[sends_.size()];
    const auto send = [&] {
      return is_reliable_ ? ::fi_tsend(endpoint, packet, length, descriptor_, port_->peer(), peer_tag_, &sent.work)
                          : ::fi_send(endpoint, packet, length, descriptor_, port_->peer(), &sent.work);
    };
    if (!port_->transmit(sent.work, send)) return false;
    sends_.grow().written_before = written_;
    ++next_send_;
  }
  if (size != header_size) {
    written_before_[++packets_] = written_ += size - header_size;
    if (outbox_ != nullptr) outbox_->add(length);
  }
  // Now that the packet is on its way, there is time for the rest.
  was_active_ = true;
  if (freed_.size() >= least_reposted_) repost();
  return true;
}

void OfiDriver::repost() noexcept {
  fid_ep* const endpoint = port_->endpoint();
  while (!freed_.empty() && endpoint != nullptr && !is_locked_out_) {
    std::byte* const packet = buffer(send_slots + freed_.front());
    Work& work = receives_[freed_.front()];
    const auto receive = [&] {
      return is_reliable_ ? ::fi_trecv(endpoint, packet, max_length_, descriptor_, FI_ADDR_UNSPEC, own_tag_, 0, &work)
                          : ::fi_recv(endpoint, packet, max_length_, descriptor_, FI_ADDR_UNSPEC, &work);
    };
    if (!port_->receive(work, receive)) return;
    awaited_.push(freed_.pop());
  }
}

bool OfiDriver::poll() noexcept {
  if (is_muted_) [[unlikely]] {
    return take_last_arrivals();
  }
  const bool any = take_completions();
  if (!any && freed_.size() >= least_reposted_) repost();
  if (owed_signals_ != 0) send_signals();
  return_credits();
  if (started_ != transfers_.size()) submit();
  if (port_->broken()) fail(Status::disconnected);
  return any;
}

bool OfiDriver::take_completions() noexcept {
  if (!port_->poll()) return false;
  was_active_ = true;
  while (!awaited_.empty() && !receives_[awaited_.front()].pending) hear(awaited_.pop());
  while (!sends_.empty() && !sends_.front().work.pending) sends_.pop();
  if (sends_.empty()) next_send_ = 0;  // That buffer is still in the cache.
  for (; started_ != 0 && !transfers_.front().work.pending; --started_, ++completed_) transfers_.pop();
  return true;
}

void OfiDriver::hear(std::uint32_t slot) noexcept {
  const std::span<const std::byte> bytes(buffer(send_slots + slot), receives_[slot].length);
  if (bytes.size() != packet_offset_ + header_size) ++heard_;
  std::uint64_t tag = own_tag_;
  const bool fits = bytes.size() >= packet_offset_ && bytes.size() <= max_length_;
  if (fits && !is_reliable_) WireReader(bytes.subspan(prefix_size_))(tag);
  const std::uint8_t signals = arrive(slot, fits && tag == own_tag_ ? bytes.subspan(packet_offset_) : bytes.first(0));
  if ((signals & (ping | pong)) != 0) port_->was_reached();
  if ((signals & ping) != 0) owed_signals_ |= pong;
  if ((signals & pong) != 0) has_pong_ = true;
  was_nudged_ |= (signals & nudge) != 0;
}

bool OfiDriver::take_last_arrivals() noexcept {
  bool any = false;
  for (int quiet = 0; quiet < polls_to_drain && !is_locked_out_; ++quiet) {
    repost();
    if (!take_completions()) continue;
    any = true;
    quiet = 0;
  }
  if (last_arrival_ == os::never) return any;
  if (any || holds_packets()) last_arrival_ = os::Clock::now();
  if (os::Clock::now() < last_arrival_ + quiet_after_end) return any;
  const ShmLock* const lock = port_->shm_lock();
  if (lock != nullptr && lock->is_held() && !std::exchange(is_locked_out_, true)) {
    any = take_from_outbox(lock->peers_outbox());
  }
  end_arrivals();
  return any;
}

// The provider is not polled again, so the buffers that were posted to it are free.
bool OfiDriver::take_from_outbox(Outbox& outbox) noexcept {
  const std::uint64_t sent = std::min(outbox.sent.load(std::memory_order_acquire), heard_ + Outbox::slots);
  while (!awaited_.empty()) freed_.push(awaited_.pop());
  const std::uint64_t before = heard_;
  while (heard_ < sent && !freed_.empty()) {
    const Outbox::Packet& packet = outbox.at(heard_);
    const std::size_t size = packet.size.load(std::memory_order_relaxed);
    if (size <= header_size || size > max_length_) break;
    const std::uint32_t slot = freed_.pop();
    std::copy_n(packet.bytes.begin(), size, buffer(send_slots + slot));
    receives_[slot].length = size;
    hear(slot);
  }
  return heard_ != before;
}

bool OfiDriver::arm(os::PollSet& set, bool reads, bool writes) noexcept {
  if (reads && holds_packets()) return false;
  const os::Time now = os::Clock::now();
  if (is_muted_) {
    // The provider's descriptor may stay ready for good, now that its peer has gone.
    if (reads) set.wake_by(now + 1ms);
    return true;
  }
  if (std::exchange(was_active_, false)) active_at_ = now;
  if (std::exchange(was_nudged_, false)) awake_until_ = now + 2 * nudge_interval;
  if (now < awake_until_) {
    ::sched_yield();
    return false;
  }
  if (writes && has_credit() && sends_.room() != 0 && !port_->is_stalled()) return false;
  repost();
  // With every buffer holding a datagram, the next one would keep the descriptor ready.
  return (awaited_.empty() && freed_.empty() && sends_.empty() && !writes) || port_->arm(set, now, now - active_at_);
}

bool OfiDriver::drained(std::uint64_t /*spare*/) noexcept {
  if (!sends_.empty()) return false;
  // Only TCP goes on sending for an endpoint that has been closed.
  if (provider_.is_tcp() ? !has_backlog() : !queues_packets_ || uncredited() == 0) return true;
  if (!provider_.is_verbs_rxm()) {
    if (!std::exchange(awaits_completions_, true)) has_pong_.reset();
    return round_trip();
  }
  // There a completion is the acknowledgement, by the peer's adapter, of all that went before.
  if (std::exchange(awaits_completions_, true)) return true;
  awaits_completions_ = signal(0);
  return false;
}

void OfiDriver::lose_peer(Status verdict) noexcept {
  is_muted_ = true;
  // The kernel of a peer that has closed may need long for what it was given.
  if (verdict != Status::closed || !provider_.is_tcp()) last_arrival_ = os::Clock::now();
  take_last_arrivals();
}

// Closing a socket that has unread bytes throws away what it has not delivered.
void OfiDriver::close() noexcept {
  is_muted_ = true;
  if (provider_.is_tcp()) take_last_arrivals();
}

void OfiDriver::stop(bool is_busy) noexcept {
  if (is_busy && provider_.is_tcp()) port_->cut_connection();
  port_->shut();
}

Registration OfiDriver::registration_of(Keys keys, std::byte* start) const {
  if (!keys) return {};
  const RemoteMemory remote{provider_.needs(FI_MR_VIRT_ADDR) ? reinterpret_cast<std::uintptr_t>(start) : 0,
                            ::fi_mr_key(keys.get())};
  return {std::move(keys), start, remote};
}

Registration OfiDriver::register_memory(std::span<std::byte> bytes, Access access) {
  return registration_of(port_->enroll(bytes, flags_for(access)), bytes.data());
}

Registration OfiDriver::register_device(const Region& region, const AdapterView& view, Access access) {
  return registration_of(port_->enroll(view, region.size(), flags_for(access)), static_cast<std::byte*>(view.address));
}

Ticket OfiDriver::post(const Transfer& transfer) noexcept {
  transfers_.push({.transfer = transfer});
  submit();
  was_active_ = true;
  // The bytes of a message are expected. Those of an access are not.
  if (const os::Time now = os::Clock::now(); transfer.is_copy && now >= next_nudge_ && signal(nudge)) {
    next_nudge_ = now + nudge_interval;
  }
  return completed_ + transfers_.size();
}

void OfiDriver::submit() noexcept {
  for (; started_ != transfers_.size() && !is_muted_; ++started_) {
    Posted& next = transfers_[started_];
    if (!port_->transmit(next.work, [&] { return start(next); })) return;
  }
}

ssize_t OfiDriver::start(Posted& posted) noexcept {
  const auto& [kind, handle, local, remote, is_awaited, is_copy] = posted.transfer;
  fid_ep* const endpoint = port_->endpoint();
  const fi_addr_t peer = port_->peer();
  void* descriptor = ::fi_mr_desc(static_cast<fid_mr*>(handle));
  if (kind == Operation::Kind::read) {
    return ::fi_read(endpoint, local.data(), local.size(), descriptor, peer, remote.address, remote.key, &posted.work);
  }
  if (kind == Operation::Kind::write) {
    const iovec from{local.data(), local.size()};
    const fi_rma_iov to{remote.address, local.size(), remote.key};
    const fi_msg_rma write{&from, &descriptor, 1, peer, &to, 1, &posted.work, 0};
    // By default a write completes once it has left, which would tell nothing of its effect.
    return ::fi_writemsg(endpoint, &write, FI_COMPLETION | FI_DELIVERY_COMPLETE);
  }
  auto& [previous, op] = *reinterpret_cast<AtomicWords*>(local.data());
  if (op.kind == AtomicOp::Kind::compare_swap) {
    return ::fi_compare_atomic(endpoint, &op.value, 1, descriptor, &op.expected, descriptor, &previous, descriptor,
                               peer, remote.address, remote.key, FI_UINT64, FI_CSWAP, &posted.work);
  }
  return ::fi_fetch_atomic(endpoint, &op.value, 1, descriptor, &previous, descriptor, peer, remote.address, remote.key,
                           FI_UINT64, op.kind == AtomicOp::Kind::add ? FI_SUM : FI_ATOMIC_WRITE, &posted.work);
}

}  // namespace hetcomm::detail::ofi
