#include "tests/fuzz/fake_adapter.hpp"

#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <deque>
#include <list>

#include "tests/fuzz/input.hpp"

#undef ibv_query_port

namespace hetcomm::fuzz {
namespace {

struct Queue : ibv_cq {
  std::deque<ibv_wc> entries;
};
struct Pair : ibv_qp {
  std::deque<std::pair<std::uint64_t, ibv_sge>> receives;
};

constexpr std::uint32_t longest_message = 1U << 31;
AdapterKind adapter;
ibv_device device{.transport_type = IBV_TRANSPORT_IB};
std::array<ibv_device*, 2> devices{&device};
std::list<ibv_mr> regions;
std::uint32_t last_number = 0;
Pair* connected = nullptr;

void check_registered(const ibv_sge& piece) {
  check(std::ranges::any_of(regions, [&](const ibv_mr& region) {
    const std::uint64_t offset = piece.addr - reinterpret_cast<std::uintptr_t>(region.addr);
    return region.lkey == piece.lkey && offset <= region.length && piece.length <= region.length - offset;
  }));
}

int post_send(ibv_qp* pair, ibv_send_wr* work, ibv_send_wr** /*refused*/) {
  for (; work != nullptr; work = work->next) {
    if (work->num_sge != 0 && (work->send_flags & IBV_SEND_INLINE) == 0) check_registered(*work->sg_list);
    if ((work->send_flags & IBV_SEND_SIGNALED) != 0)
      static_cast<Queue*>(pair->send_cq)->entries.push_back({work->wr_id});
  }
  return 0;
}

int post_recv(ibv_qp* pair, ibv_recv_wr* work, ibv_recv_wr** /*refused*/) {
  for (; work != nullptr; work = work->next) {
    check_registered(*work->sg_list);
    static_cast<Pair*>(pair)->receives.emplace_back(work->wr_id, *work->sg_list);
  }
  return 0;
}

int poll_cq(ibv_cq* queue, int most, ibv_wc* completions) {
  std::deque<ibv_wc>& entries = static_cast<Queue*>(queue)->entries;
  const int count = std::min(most, static_cast<int>(entries.size()));
  std::copy_n(entries.begin(), count, completions);
  entries.erase(entries.begin(), entries.begin() + count);
  return count;
}

template <class Object>
int destroy(Object* object) {
  delete object;
  return 0;
}

}  // namespace

void set_adapter(AdapterKind kind) { adapter = kind; }

void arrive(std::span<const std::byte> packet, ibv_wc completion) {
  if (connected == nullptr || connected->receives.empty()) return;
  const auto [id, piece] = connected->receives.front();
  if (packet.size() > piece.length) return;
  connected->receives.pop_front();
  std::ranges::copy(packet, reinterpret_cast<std::byte*>(piece.addr));
  completion.wr_id = id;
  completion.byte_len = static_cast<std::uint32_t>(packet.size());
  static_cast<Queue*>(connected->recv_cq)->entries.push_back(completion);
}

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,*-named-parameter)
extern "C" {

ibv_fork_status ibv_is_fork_initialized() { return IBV_FORK_UNNEEDED; }
ibv_device** ibv_get_device_list(int* count) {
  *count = 1;
  return devices.data();
}
void ibv_free_device_list(ibv_device**) {}
const char* ibv_get_device_name(ibv_device*) { return "fake"; }

ibv_context* ibv_open_device(ibv_device* opened) {
  return new ibv_context{.device = opened,
                         .ops = {.poll_cq = poll_cq,
                                 .req_notify_cq = [](ibv_cq*, int) { return 0; },
                                 .post_send = post_send,
                                 .post_recv = post_recv},
                         .async_fd = ::eventfd(0, 0)};
}
int ibv_close_device(ibv_context* context) { return ::close(context->async_fd) + destroy(context); }

int ibv_query_device(ibv_context*, ibv_device_attr* attributes) {
  *attributes = {.max_qp_wr = 128,
                 .max_cqe = 1024,
                 .max_qp_rd_atom = 16,
                 .max_qp_init_rd_atom = 16,
                 .atomic_cap = adapter.has_atomics ? IBV_ATOMIC_HCA : IBV_ATOMIC_NONE,
                 .phys_port_cnt = 1};
  return 0;
}
int ibv_query_port(ibv_context*, std::uint8_t, _compat_ibv_port_attr* attributes) {
  *reinterpret_cast<ibv_port_attr*>(attributes) = {
      .state = IBV_PORT_ACTIVE,
      .active_mtu = IBV_MTU_1024,
      .gid_tbl_len = 1,
      .max_msg_sz = longest_message,
      .pkey_tbl_len = 1,
      .link_layer =
          static_cast<std::uint8_t>(adapter.is_ethernet ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND)};
  return 0;
}
int ibv_query_pkey(ibv_context*, std::uint8_t, int, __be16* key) {
  *key = htobe16(adapter.is_ethernet ? 0xffff : 0x8002);
  return 0;
}
// NOLINTNEXTLINE(*-reserved-identifier)
int _ibv_query_gid_ex(ibv_context*, std::uint32_t, std::uint32_t, ibv_gid_entry*, std::uint32_t, std::size_t) {
  return 0;
}

ibv_pd* ibv_alloc_pd(ibv_context* context) { return new ibv_pd{context}; }
int ibv_dealloc_pd(ibv_pd* domain) { return destroy(domain); }
ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  return new ibv_comp_channel{context, context->async_fd};
}
int ibv_destroy_comp_channel(ibv_comp_channel* channel) { return destroy(channel); }
ibv_cq* ibv_create_cq(ibv_context* context, int, void*, ibv_comp_channel*, int) { return new Queue{{context}}; }
int ibv_destroy_cq(ibv_cq* queue) { return destroy(static_cast<Queue*>(queue)); }
ibv_ah* ibv_create_ah(ibv_pd*, ibv_ah_attr*) { return new ibv_ah{}; }
int ibv_destroy_ah(ibv_ah* route) { return destroy(route); }
int ibv_get_async_event(ibv_context*, ibv_async_event*) { return -1; }
int ibv_get_cq_event(ibv_comp_channel*, ibv_cq**, void**) { return -1; }

ibv_mr* ibv_reg_mr_iova2(ibv_pd*, void* start, std::size_t size, std::uint64_t, unsigned) {
  ++last_number;
  return &regions.emplace_back(ibv_mr{.addr = start, .length = size, .lkey = last_number, .rkey = last_number});
}
int ibv_dereg_mr(ibv_mr* region) {
  check(regions.remove_if([&](const ibv_mr& each) { return &each == region; }) == 1);
  return 0;
}

ibv_qp* ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr* wanted) {
  return new Pair{{.context = domain->context, .send_cq = wanted->send_cq, .recv_cq = wanted->recv_cq, .qp_num = 1}};
}
int ibv_destroy_qp(ibv_qp* pair) {
  if (pair == connected) connected = nullptr;
  return destroy(static_cast<Pair*>(pair));
}
int ibv_modify_qp(ibv_qp* pair, ibv_qp_attr* attributes, int mask) {
  if ((mask & IBV_QP_PATH_MTU) != 0) check(attributes->path_mtu >= IBV_MTU_256 && attributes->path_mtu <= IBV_MTU_1024);
  check((attributes->rq_psn | attributes->dest_qp_num) >> 24 == 0 && attributes->max_rd_atomic <= 16);
  if (attributes->qp_state == IBV_QPS_RTS) connected = static_cast<Pair*>(pair);
  return 0;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,*-named-parameter)

}  // namespace hetcomm::fuzz
