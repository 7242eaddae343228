#include "transport/verbs/queue_pair.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <system_error>
#include <utility>

#include "channel/grant.hpp"
#include "os/system.hpp"

namespace hetcomm::detail::verbs {
namespace {

constexpr std::uint32_t wanted_sends = 512;
constexpr std::uint32_t fewest_sends = 16;
constexpr std::uint32_t packet_number_mask = 0xff'ffff;
constexpr std::uint32_t unprivileged_key_mask = 0x7fff'ffff;

template <class Handle>
Handle* made(Handle* handle, const char* action) {
  if (const int error = errno; handle == nullptr) throw_refusal(action, error);
  return handle;
}

void make_non_blocking(int fd) {
  if (::fcntl(fd, F_SETFL, ::fcntl(fd, F_GETFL) | O_NONBLOCK) != 0) os::throw_error("set up an RDMA event channel");
}

std::uint8_t as_byte(int count) { return static_cast<std::uint8_t>(std::clamp(count, 0, UINT8_MAX)); }

/// An adapter sends a packet eight times, and after each waits for 4.096 us times two to this power. The result is the
/// highest with which those waits fit in `peer_timeout`. Under 67 ms, a busy fabric would pass for a dead one; and over
/// 4.3 s, one lost packet would look like a hang.
std::uint8_t ack_timeout_for(Timeout peer_timeout) {
  constexpr std::chrono::nanoseconds eight_waits(8 * 4096);
  std::uint8_t exponent = 14;
  while (exponent < 20 && eight_waits * (2 << exponent) <= peer_timeout.duration()) ++exponent;
  return exponent;
}

}  // namespace

QueuePair::QueuePair(Port port, const Settings& settings, ibv_qp_type type, std::uint32_t receives,
                     std::optional<std::uint32_t> key)
    : port_(std::move(port)),
      type_(type),
      service_level_(settings.service_level),
      traffic_class_(settings.traffic_class),
      ack_timeout_(settings.ack_timeout),
      relaxed_ordering_(settings.relaxed_ordering),
      domain_(made(::ibv_alloc_pd(port_.context.get()), "allocate an RDMA protection domain")),
      channel_(made(::ibv_create_comp_channel(port_.context.get()), "create an RDMA completion channel")) {
  make_non_blocking(channel_->fd);
  make_non_blocking(port_.context->async_fd);
  create(receives);

  const std::uint64_t random = os::random_id();
  pair_address_ = {
      .number = pair_->qp_num,
      .first_packet = static_cast<std::uint32_t>(random >> 1) & packet_number_mask,
      .key = key.value_or(static_cast<std::uint32_t>(random >> 32) & unprivileged_key_mask),
      .longest = type == IBV_QPT_UD ? bytes_of(port_.mtu) : port_.attributes.max_msg_sz,
      .gid = port_.gid,
      .lid = port_.attributes.lid,
      .mtu = static_cast<std::uint8_t>(port_.mtu),
      .reads = as_byte(port_.device.max_qp_rd_atom),
      .ethernet = port_.is_ethernet(),
      .global = port_.is_ethernet() || settings.gid || (port_.attributes.flags & IBV_QPF_GRH_REQUIRED) != 0,
      .atomics = port_.device.atomic_cap != IBV_ATOMIC_NONE,
      .partition_key = port_.partition_key};

  // These only permit: what the peer may do to any memory is decided by that memory's registration.
  const unsigned access = flags_for(type == IBV_QPT_RC ? Access::read_write : Access::write);
  modify({.qp_state = IBV_QPS_INIT,
          .qkey = pair_address_.key,
          .qp_access_flags = access & ~unsigned{IBV_ACCESS_LOCAL_WRITE},
          .pkey_index = port_.partition_index,
          .port_num = port_.number},
         IBV_QP_PKEY_INDEX | IBV_QP_PORT | (type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS),
         "initialise a queue pair");
}

void QueuePair::create(std::uint32_t receives) {
  const ibv_device_attr& device = port_.device;
  const int sends = std::min({int{wanted_sends}, device.max_qp_wr, device.max_cqe - static_cast<int>(receives)});
  if (sends < int{fewest_sends} || std::cmp_less(device.max_qp_wr, receives)) {
    throw Error(Status::unsupported, "the queues of " + port_.name() + " cannot hold " + std::to_string(receives) +
                                         " receives; lower Options::depth, or use another adapter");
  }
  // Room for every work request, since all complete when the pair fails, signalled or not.
  completions_.reset(
      made(::ibv_create_cq(port_.context.get(), sends + static_cast<int>(receives), nullptr, channel_.get(), 0),
           "create an RDMA completion queue"));

  // No query tells how much an adapter takes inline, so it is asked for less until it agrees.
  for (std::uint32_t inlined = most_inline; !pair_; inlined /= 2) {
    limits_ = {static_cast<std::uint32_t>(sends), receives, 1, 1, inlined};
    ibv_qp_init_attr attributes{.send_cq = completions(), .recv_cq = completions(), .cap = limits_, .qp_type = type_};
    pair_.reset(::ibv_create_qp(domain(), &attributes));
    if (const int error = errno; !pair_ && inlined == 0) {
      throw_refusal("create a queue pair of mode " + name_of(type_) + " on " + port_.name(), error);
    }
  }
}

unsigned QueuePair::flags_for(Access access) const noexcept {
  unsigned flags = 0;
  if (allows(access, Access::read)) flags |= IBV_ACCESS_REMOTE_READ;
  if (allows(access, Access::write)) flags |= IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_LOCAL_WRITE;
  if (access == Access::read_write && port_.device.atomic_cap != IBV_ATOMIC_NONE) flags |= IBV_ACCESS_REMOTE_ATOMIC;
  return flags;
}

// A completion still shows all that came before it, so a send is received after the writes that it follows (R5). An
// atomic has no completion at its target, and stays behind earlier writes only if its own memory is strictly ordered.
unsigned QueuePair::ordering_for(Access access) const noexcept {
  return relaxed_ordering_ && access != Access::read_write ? unsigned{IBV_ACCESS_RELAXED_ORDERING} : 0;
}

Keys QueuePair::enroll(std::span<std::byte> bytes, Access access, unsigned flags) const {
  flags |= flags_for(access);
  Keys keys(::ibv_reg_mr_iova2(domain(), bytes.data(), bytes.size(), address_of(bytes.data()), flags));
  if (const int error = errno; !keys) {
    throw_refusal("register " + std::to_string((bytes.size() + 1023) / 1024) + " KiB with the RDMA adapter", error);
  }
  return keys;
}

void QueuePair::modify(ibv_qp_attr attributes, int mask, const std::string& action) {
  if (const int error = ::ibv_modify_qp(get(), &attributes, mask | IBV_QP_STATE)) throw_refusal(action, error);
}

ibv_ah_attr QueuePair::route_to(const PairAddress& peer) const {
  const auto refuse = [&](const std::string& why) {
    throw Error(Status::invalid_argument, port_.name() + " cannot reach the peer: " + why);
  };
  if ((peer.ethernet != 0) != port_.is_ethernet()) {
    refuse("one is on InfiniBand and the other on Ethernet; name like devices with the device parameter");
  }
  if (port_.is_ethernet() && is_ipv4(peer.gid) != is_ipv4(port_.gid)) {
    refuse("its GID is " + text_of(port_.gid) + " and the peer's " + text_of(peer.gid) +
           ", of another IP version; change the gid parameter, or leave it out");
  }
  // The fabric would drop every packet without a word.
  if (const std::uint16_t mine = port_.partition_key; mine != 0 && peer.partition_key != 0) {
    const std::string keys =
        "its partition key is " + key_text(mine) + " and the peer's " + key_text(peer.partition_key);
    if (partition_of(mine) != partition_of(peer.partition_key)) refuse(keys + "; give both the same pkey parameter");
    if (((mine | peer.partition_key) & full_member) == 0) {
      refuse(keys + ", so both are limited members; name another partition with the pkey parameter");
    }
  }
  if (peer.mtu < IBV_MTU_256 || peer.mtu > IBV_MTU_4096 || peer.longest == 0) refuse("its details are garbled");

  ibv_ah_attr route{.dlid = peer.lid, .sl = service_level_, .port_num = port_.number};
  if (pair_address_.global != 0 || peer.global != 0) {
    route.is_global = 1;
    route.grh = {.sgid_index = port_.gid_index, .hop_limit = 64, .traffic_class = traffic_class_};
    std::memcpy(route.grh.dgid.raw, peer.gid.data(), peer.gid.size());
  }
  return route;
}

void QueuePair::connect(const PairAddress& peer, Timeout peer_timeout, Unready unready) {
  const ibv_ah_attr route = route_to(peer);
  if (type_ == IBV_QPT_UD) {
    open();
    return aim(route, peer.number, peer.key);
  }
  const bool reliable = type_ == IBV_QPT_RC;
  modify({.qp_state = IBV_QPS_RTR,
          .path_mtu = static_cast<ibv_mtu>(std::min(pair_address_.mtu, peer.mtu)),
          .rq_psn = peer.first_packet & packet_number_mask,
          .dest_qp_num = peer.number & packet_number_mask,
          .ah_attr = route,
          .max_dest_rd_atomic = pair_address_.reads,
          .min_rnr_timer = 12},  // 0.64 ms
         IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
             (reliable ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0),
         "find a path from GID " + text_of(port_.gid) + " to " + text_of(peer.gid) +
             " (choose ones on the same network with the device and gid parameters)");
  constexpr std::uint8_t for_ever = 7;
  modify(
      {.qp_state = IBV_QPS_RTS,
       .sq_psn = pair_address_.first_packet,
       .max_rd_atomic = std::min(as_byte(port_.device.max_qp_init_rd_atom), peer.reads),
       .timeout = static_cast<std::uint8_t>(ack_timeout_.value_or(ack_timeout_for(peer_timeout))),
       .retry_cnt = 7,
       .rnr_retry = unready == Unready::is_retried ? for_ever : std::uint8_t{0}},
      IBV_QP_SQ_PSN | (reliable ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC : 0),
      "start a queue pair");
}

void QueuePair::open() {
  modify({.qp_state = IBV_QPS_RTR}, 0, "start a queue pair");
  modify({.qp_state = IBV_QPS_RTS, .sq_psn = pair_address_.first_packet}, IBV_QP_SQ_PSN, "start a queue pair");
}

void QueuePair::aim(ibv_ah_attr route, std::uint32_t number, std::uint32_t key) {
  route_.reset(
      made(::ibv_create_ah(domain(), &route), "find a path to the peer (check the device and gid parameters)"));
  blank_.wr.ud = {route_.get(), number, key};
}

void QueuePair::arm(os::PollSet& set) noexcept {
  ::ibv_req_notify_cq(completions(), 0);
  armed_ = true;
  set.watch(channel_->fd, POLLIN);
  set.watch(port_.context->async_fd, POLLIN);
}

void QueuePair::disarm() noexcept {
  if (!std::exchange(armed_, false)) return;
  ibv_cq* queue = nullptr;
  void* unused = nullptr;
  if (::ibv_get_cq_event(channel_.get(), &queue, &unused) == 0) ::ibv_ack_cq_events(queue, 1);
}

Status QueuePair::take_events() noexcept {
  Status status = Status::ok;
  for (ibv_async_event event{}; ::ibv_get_async_event(port_.context.get(), &event) == 0;
       ::ibv_ack_async_event(&event)) {
    switch (event.event_type) {
      case IBV_EVENT_QP_FATAL:
      case IBV_EVENT_QP_REQ_ERR:
      case IBV_EVENT_QP_ACCESS_ERR:
      case IBV_EVENT_CQ_ERR:
      case IBV_EVENT_DEVICE_FATAL:
        status = Status::failed;
        break;
      case IBV_EVENT_PORT_ERR:
        if (event.element.port_num == port_.number) status = Status::disconnected;
        break;
      default:
        break;
    }
  }
  return status;
}

void QueuePair::halt() noexcept {
  ibv_qp_attr attributes{.qp_state = IBV_QPS_ERR};
  if (pair_) ::ibv_modify_qp(get(), &attributes, IBV_QP_STATE);
}

}  // namespace hetcomm::detail::verbs
