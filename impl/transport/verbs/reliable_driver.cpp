#include "transport/verbs/reliable_driver.hpp"

namespace hetcomm::detail::verbs {
namespace {

constexpr std::size_t max_payload = 8192;
constexpr std::size_t window = 64;
constexpr std::uint32_t slot_size = max_payload + PacketDriver::packet_overhead;

Registration registration_of(Keys keys, std::byte* start) {
  if (!keys) return {};
  const RemoteMemory remote{address_of(start), keys->rkey};
  return {std::move(keys), start, remote};
}

}  // namespace

ReliableDriver::ReliableDriver(Side side, Port port, const Settings& settings)
    : PacketDriver({.max_payload = max_payload, .copies = true, .polls_per_check = 16}, {window, window}),
      side_(side),
      queues_(QueuePair(std::move(port), settings, IBV_QPT_RC, window + spare_slots), slot_size),
      mailbox_(sizeof(Mailbox)),
      mailbox_keys_(queues_.pair().enroll(mailbox_.bytes(), Access::read_write)) {}

PairAddress ReliableDriver::pair_address() noexcept {
  PairAddress mine = queues_.pair().pair_address();
  mine.mailbox = address_of(mailbox_.bytes().data());
  mine.mailbox_key = mailbox_keys_->rkey;
  return mine;
}

void ReliableDriver::connect(const PairAddress& peer, const Options& options) {
  const PairAddress& mine = queues_.pair().pair_address();
  rdma_ = {.is_offloaded = true,
           .has_atomics = mine.atomics != 0 && peer.atomics != 0,
           // Some adapters read a length of 2 GiB as zero.
           .max_transfer = std::min({mine.longest, peer.longest, std::uint32_t{1} << 30}),
           .max_posted = queues_.most_room(),
           .least_direct = max_payload + 1,
           // Up to this size, two copies take less time than asking for an advert.
           .least_offered = 4 * max_payload + 1,
           .bounce_size = std::size_t{256} << 10,
           .mailbox = reinterpret_cast<Mailbox*>(mailbox_.bytes().data()),
           .peer_mailbox = {peer.mailbox, peer.mailbox_key}};
  if (rdma_.max_transfer < slot_size || mine.reads == 0 || peer.reads == 0) {
    throw Error(Status::unsupported, "one of the two RDMA adapters lacks reads, or messages of 8 KiB; use tcp://");
  }
  if (!rdma_.has_atomics && std::ranges::count(options.require, Feature::atomics) != 0) {
    throw Error(Status::unsupported, "one of the two RDMA adapters has no atomics; take them out of Options::require");
  }
  // The credits rule it out, so a receiver that is not ready has broken the protocol.
  queues_.pair().connect(peer, options.peer_timeout, Unready::is_fatal);
}

void ReliableDriver::amend(Capabilities& capabilities) const {
  capabilities.transport = "verbs";
  for (const Feature feature : {Feature::messages, Feature::one_sided, Feature::unstaged, Feature::atomics}) {
    const bool has = feature != Feature::atomics || rdma_.has_atomics;
    capabilities.features.at(static_cast<std::size_t>(feature)) = has ? Support::native : Support::absent;
  }
}

// The listener's pair is ready first, and its adapter acknowledges an empty write by itself.
bool ReliableDriver::establish() {
  if (side_ == Side::listener) return true;
  if (queues_.added() == 0) post({.remote = rdma_.peer_mailbox});
  submit();
  poll();
  if (fault() == Status::ok) return completed() != 0;
  throw Error(Status::disconnected, "the listener answered, but " + queues_.pair().port().name() +
                                        " did not reach its adapter; check the device and gid parameters");
}

bool ReliableDriver::poll() noexcept {
  const bool any = queues_.poll([this](const Arrival& arrival) { arrive(arrival.slot, queues_.bytes(arrival)); });
  return_credits();
  fail(queues_.fault());
  return any;
}

bool ReliableDriver::arm(os::PollSet& set, bool reads, bool writes) noexcept {
  if (queues_.pair().get() == nullptr) return !reads;
  queues_.pair().arm(set);
  return !poll() && !(reads && holds_packets()) && !(writes && has_credit() && queues_.can_stage());
}

// Messages that have come stay in their slots, for later receives (R8).
void ReliableDriver::lose_peer(Status verdict) noexcept {
  queues_.fail(verdict);
  queues_.pair().halt();
  while (poll()) {
  }
  stop(false);
  end_arrivals();
}

void ReliableDriver::stop(bool /*is_busy*/) noexcept {
  queues_.fail(Status::disconnected);
  queues_.pair().destroy();
}

std::span<std::byte> ReliableDriver::next_packet(std::size_t size) noexcept {
  if (!queues_.can_copy(size)) return {};
  queues_.add(IBV_WR_SEND);
  return queues_.copy(size);
}

bool ReliableDriver::send(std::size_t /*size*/) noexcept {
  submit();
  return true;
}

void ReliableDriver::submit() noexcept {
  queues_.ring();
  fail(queues_.fault());
}

Registration ReliableDriver::register_memory(std::span<std::byte> bytes, Access access) {
  const QueuePair& pair = queues_.pair();
  return registration_of(pair.enroll(bytes, access, pair.ordering_for(access)), bytes.data());
}

// GPUDirect RDMA.
Registration ReliableDriver::register_device(const Region& region, const AdapterView& view, Access access) {
  ibv_pd* const domain = queues_.pair().domain();
  const unsigned flags = queues_.pair().flags_for(access) | queues_.pair().ordering_for(access);
  const std::uint64_t address = address_of(region.address());
  Keys keys;
  if (view.dma_buf) {
    keys.reset(::ibv_reg_dmabuf_mr(domain, view.dma_buf_offset, region.size(), address, view.dma_buf.get(),
                                   static_cast<int>(flags)));
  }
  // The older way, through a kernel module such as nvidia-peermem.
  if (!keys && view.address != nullptr)
    keys.reset(::ibv_reg_mr_iova2(domain, view.address, region.size(), address, flags));
  return registration_of(std::move(keys), region.address());
}

std::size_t ReliableDriver::room(bool then_write) noexcept {
  if (!then_write) return queues_.room();
  return has_credit() && queues_.can_copy(packet_overhead) ? queues_.room() - 1 : 0;
}

Ticket ReliableDriver::post(const Transfer& transfer) noexcept {
  using enum Operation::Kind;
  const auto key = static_cast<std::uint32_t>(transfer.remote.key);
  auto size = static_cast<std::uint32_t>(transfer.local.size());
  ibv_send_wr& work = queues_.add(transfer.kind == write ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ, transfer.is_awaited);
  work.wr.rdma = {transfer.remote.address, key};
  if (transfer.kind == atomic) {
    const AtomicOp& op = reinterpret_cast<const AtomicWords*>(transfer.local.data())->op;
    const bool adds = op.kind == AtomicOp::Kind::add;
    work.opcode = adds ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP;
    work.wr.atomic = {transfer.remote.address, adds ? op.value : op.expected, adds ? 0 : op.value, key};
    size = sizeof(AtomicWords::previous);
  }
  if (transfer.kind == write && transfer.is_copy && queues_.fits_inline(size)) work.send_flags |= IBV_SEND_INLINE;
  if (size != 0) {
    work.sg_list[work.num_sge++] = {address_of(transfer.local.data()), size,
                                    static_cast<ibv_mr*>(transfer.handle)->lkey};
  }
  return queues_.added();
}

}  // namespace hetcomm::detail::verbs
