// verbs/{rc,uc,ud}: libibverbs as perftest uses it. Receives land in place, short sends go inline and mostly
// unsignalled.
#include <infiniband/verbs.h>
#include <poll.h>

#include <cstring>
#include <ranges>

#include "contenders/adapter.hpp"
#include "contenders/posix.hpp"
#include "contenders/rdma_device.hpp"
#include "contenders/waiting.hpp"
#include "performance/suites.hpp"

namespace hetbench {
namespace {

constexpr std::uint32_t send_depth = 512;
constexpr std::uint64_t signal_interval = 64;  // As perftest's --cq-mod, but within half of the largest window.
constexpr std::uint32_t datagram_key = 0x11111111;
constexpr std::uint64_t receive_id = 0;

void check(int error, const char* call) {
  if (error != 0) throw std::system_error(error, std::generic_category(), call);
}

template <class Handle>
std::shared_ptr<Handle> own(Handle* handle, int (*destroy)(Handle*), const char* call) {
  if (handle == nullptr) check(errno, call);
  return {handle, destroy};
}

/// Opened once, as in any program. Queue pairs are fresh for each slice.
struct Device {
  explicit Device(const RdmaDevice& wanted) : given(wanted), port(static_cast<std::uint8_t>(wanted.port.value_or(1))) {
    const std::shared_ptr<ibv_device*> list(ibv_get_device_list(nullptr), ibv_free_device_list);
    for (ibv_device** each = list.get(); each != nullptr && *each != nullptr; ++each) {
      if (wanted.name == ibv_get_device_name(*each)) {
        context = own(ibv_open_device(*each), ibv_close_device, "ibv_open_device");
      }
    }
    if (!context) throw std::runtime_error("libibverbs lacks " + wanted.name + "; install ibverbs-providers");
    check(ibv_query_device(context.get(), &limits), "ibv_query_device");
    check(ibv_query_port(context.get(), port, &link), "ibv_query_port");
    choose_gid();
    if (given.partition_key) choose_partition(*given.partition_key);
    domain = own(ibv_alloc_pd(context.get()), ibv_dealloc_pd, "ibv_alloc_pd");
  }

  /// As a full member if the port is one, which the top bit says.
  void choose_partition(unsigned key) {
    constexpr unsigned full = 0x8000;
    const auto index_of = [&](unsigned one) {
      return ibv_get_pkey_index(context.get(), port, htobe16(static_cast<std::uint16_t>(one)));
    };
    const int index = index_of(key | full) >= 0 ? index_of(key | full) : index_of(key & ~full);
    if (index < 0) throw std::runtime_error("the RDMA port is not in the partition that --rdma-device names");
    partition = static_cast<std::uint16_t>(index);
  }

  /// The most inline data that the adapter grants with `wish`, up to what perftest asks of NVIDIA's. Only attempts
  /// tell, so the answer is kept.
  std::uint32_t most_inline(ibv_qp_init_attr wish) {
    const std::pair shape(wish.qp_type, wish.cap.max_send_sge);
    if (inline_limits.contains(shape)) return inline_limits[shape];
    const auto is_granted = [&](std::uint32_t size) {
      ibv_qp_init_attr attempt = wish;
      attempt.cap.max_inline_data = size;
      ibv_qp* const made = ibv_create_qp(domain.get(), &attempt);
      return made != nullptr && ibv_destroy_qp(made) == 0;
    };
    constexpr std::uint32_t most = 236;
    if (is_granted(most)) return inline_limits[shape] = most;
    return inline_limits[shape] = *std::ranges::partition_point(std::views::iota(1U, most + 1), is_granted) - 1;
  }

  /// Broadcom's and Intel's adapters have no unreliable connections.
  [[nodiscard]] bool has_uc() const {
    const auto queue = own(ibv_create_cq(context.get(), 2, nullptr, nullptr, 0), ibv_destroy_cq, "ibv_create_cq");
    ibv_qp_init_attr least{.send_cq = queue.get(), .recv_cq = queue.get(), .cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_UC};
    ibv_qp* const made = ibv_create_qp(domain.get(), &least);
    return made != nullptr ? ibv_destroy_qp(made) == 0 : errno == ENOMEM;
  }

  /// On InfiniBand, a GID is named to reach another subnet, and a virtual function's port may require one.
  [[nodiscard]] bool needs_global_route() const {
    return link.link_layer == IBV_LINK_LAYER_ETHERNET || given.gid || (link.flags & IBV_QPF_GRH_REQUIRED) != 0;
  }

  /// Unless one is named: IPv4 on RoCE v2, or else the first.
  void choose_gid() {
    int best = -1;
    for (int index = 0; index < link.gid_tbl_len; ++index) {
      ibv_gid_entry entry{};
      if (given.gid && std::cmp_not_equal(*given.gid, index)) continue;
      if (ibv_query_gid_ex(context.get(), port, index, &entry, 0) != 0) continue;
      const int merit = 2 * int{entry.gid_type == IBV_GID_TYPE_ROCE_V2} + int{entry.gid.global.subnet_prefix == 0};
      if (merit > best) std::tie(best, gid) = std::pair(merit, entry);
    }
    if (best < 0) throw std::runtime_error("the RDMA port has no such GID; see ibv_devinfo -v");
  }

  RdmaDevice given;
  std::shared_ptr<ibv_context> context;
  std::shared_ptr<ibv_pd> domain;
  ibv_device_attr limits{};
  ibv_port_attr link{};
  ibv_gid_entry gid{};
  std::uint8_t port;
  std::uint16_t partition = 0;
  std::map<std::pair<ibv_qp_type, std::uint32_t>, std::uint32_t> inline_limits;
};

std::optional<Device> device;

/// With relaxed ordering, as perftest's is. No suite depends on the order in which writes land.
struct Storage {
  Storage(const Slice& slice, std::size_t size, unsigned access = 0)
      : memory(slice.memory == "heap" ? heap_memory(size) : private_memory(size)),
        keys(own(ibv_reg_mr_iova2(device->domain.get(), memory.get(), size, address(0),
                                  access | IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_RELAXED_ORDERING),
                 ibv_dereg_mr, "ibv_reg_mr (is RLIMIT_MEMLOCK high enough?)")) {}

  [[nodiscard]] std::uint64_t address(std::size_t offset) const {
    return reinterpret_cast<std::uintptr_t>(memory.get() + offset);
  }
  [[nodiscard]] ibv_sge piece(std::size_t offset, std::size_t size) const {
    return {address(offset), static_cast<std::uint32_t>(size), keys->lkey};
  }

  Allocation memory;
  std::shared_ptr<ibv_mr> keys;
};

template <class Plain>
Plain swap_plain(const Site& site, Plain value) {
  const std::string theirs = site.swap({reinterpret_cast<const char*>(&value), sizeof value});
  std::memcpy(&value, theirs.data(), sizeof value);
  return value;
}

/// A connected queue pair. Collective, to make and to destroy.
class QueuePair {
 public:
  QueuePair(const Site& site, std::size_t receives, std::size_t pieces) : site_(site) {
    type = site.transport == "rc" ? IBV_QPT_RC : site.transport == "uc" ? IBV_QPT_UC : IBV_QPT_UD;
    if (std::cmp_greater(pieces + 1, device->limits.max_sge)) throw Unsupported("the adapter gathers fewer blocks");
    ibv_context* const context = device->context.get();
    if (site.wait != Wait::spin) {
      events_ = own(ibv_create_comp_channel(context), ibv_destroy_comp_channel, "ibv_create_comp_channel");
    }
    completions_ = own(ibv_create_cq(context, static_cast<int>(send_depth + receives), nullptr, events_.get(), 0),
                       ibv_destroy_cq, "ibv_create_cq");
    const auto count = static_cast<std::uint32_t>(pieces);
    ibv_qp_init_attr wish{.send_cq = completions_.get(), .recv_cq = completions_.get(), .qp_type = type};
    wish.cap = {send_depth, static_cast<std::uint32_t>(receives), count, count + (type == IBV_QPT_UD ? 1 : 0)};
    most_inline_ = wish.cap.max_inline_data = device->most_inline(wish);
    pair = own(ibv_create_qp(device->domain.get(), &wish), ibv_destroy_qp, "ibv_create_qp");
    connect();
  }

  /// The peer's last message may still need this side's acknowledgement.
  ~QueuePair() {
    if (std::uncaught_exceptions() == 0) site_.peers.barrier();
  }

  /// Returns the number that `finish` takes. An inline request has let go of its memory already, so that is 0.
  [[gnu::always_inline]] std::uint64_t post(ibv_send_wr& work, std::size_t size, bool awaited) {
    if (posted_ - completed_ == send_depth) finish(completed_ + 1);
    const bool inlined = size <= most_inline_ && (work.opcode == IBV_WR_SEND || work.opcode == IBV_WR_RDMA_WRITE);
    work.wr_id = ++posted_;
    work.send_flags = inlined ? IBV_SEND_INLINE : 0;
    if ((awaited && !inlined) || posted_ % signal_interval == 0) {
      work.send_flags |= IBV_SEND_SIGNALED;
      signalled_ = posted_;
    }
    ibv_send_wr* refused = nullptr;
    check(ibv_post_send(pair.get(), &work, &refused), "ibv_post_send");
    return inlined ? 0 : posted_;
  }

  void finish(std::uint64_t request) {
    if (request > signalled_) [[unlikely]] {
      signal_now();
    }
    wait([&] { return completed_ >= request; }, no_limit);
  }

  [[gnu::always_inline]] bool take_message(nanoseconds limit) {
    if (!wait([&] { return arrived_ != 0; }, limit)) return false;
    --arrived_;
    return true;
  }

  void describe(Outcome& outcome) const {
    outcome.transport = site_.transport + " on " + ibv_get_device_name(device->context->device);
    describe_adapter(ibv_get_device_name(device->context->device), device->port, outcome);
  }

  ibv_qp_type type;
  std::size_t longest = 0;
  ibv_send_wr blank{};  ///< Addressed to the peer.

 private:
  struct Card {
    ibv_gid gid;
    std::uint32_t number;
    ibv_mtu mtu;
    int reads;
    std::uint16_t lid;
    bool is_global, has_atomics;
  };

  /// At the end of a stream. An empty write needs no key, and completes after all that went before.
  void signal_now() {
    ibv_send_wr work{.wr_id = signalled_ = ++posted_, .opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED};
    ibv_send_wr* refused = nullptr;
    check(ibv_post_send(pair.get(), &work, &refused), "ibv_post_send");
  }

  void connect() {
    const Card peer =
        swap_plain(site_, Card{device->gid.gid, pair->qp_num, device->link.active_mtu, device->limits.max_qp_rd_atom,
                               device->link.lid, device->needs_global_route(), has_atomics()});
    if (site_.slice.suite == "atomic" && !(has_atomics() && peer.has_atomics)) {
      throw Unsupported("the RDMA adapter has no atomics");
    }
    const auto reads = static_cast<std::uint8_t>(std::min({peer.reads, device->limits.max_qp_rd_atom, 16}));
    const bool rc = type == IBV_QPT_RC;
    const bool ud = type == IBV_QPT_UD;
    ibv_qp_attr to{.path_mtu = std::min(peer.mtu, device->link.active_mtu),
                   .qkey = datagram_key,
                   .dest_qp_num = peer.number,
                   .qp_access_flags = rc ? remote_access() : 0,
                   .ah_attr = {.grh = {peer.gid, 0, static_cast<std::uint8_t>(device->gid.gid_index), 64,
                                       static_cast<std::uint8_t>(device->given.traffic_class.value_or(0))},
                               .dlid = peer.lid,
                               .sl = static_cast<std::uint8_t>(device->given.service_level.value_or(0)),
                               .is_global = device->needs_global_route() || peer.is_global,
                               .port_num = device->port},
                   .pkey_index = device->partition,
                   .max_rd_atomic = static_cast<std::uint8_t>(std::min<int>(reads, device->limits.max_qp_init_rd_atom)),
                   .max_dest_rd_atomic = reads,
                   .min_rnr_timer = 12,
                   .port_num = device->port,
                   .timeout = 14,
                   .retry_cnt = 7,
                   .rnr_retry = 7};
    const auto become = [&](ibv_qp_state state, int mask) {
      to.qp_state = state;
      check(ibv_modify_qp(pair.get(), &to, IBV_QP_STATE | mask), "ibv_modify_qp");
    };
    become(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | (ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS));
    become(IBV_QPS_RTR, (ud ? 0 : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN) |
                            (rc ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0));
    become(IBV_QPS_RTS,
           IBV_QP_SQ_PSN | (rc ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC : 0));
    longest = ud ? 128U << to.path_mtu : device->link.max_msg_sz;
    if (site_.slice.size > longest) throw Unsupported("a work request holds at most " + std::to_string(longest) + " B");
    if (!ud) return;
    route_ = own(ibv_create_ah(device->domain.get(), &to.ah_attr), ibv_destroy_ah, "ibv_create_ah");
    blank.wr.ud = {route_.get(), peer.number, datagram_key};
  }

  [[gnu::always_inline]] bool poll() {
    std::array<ibv_wc, 16> completions;
    const int count = checked(ibv_poll_cq(completions_.get(), completions.size(), completions.data()), "ibv_poll_cq");
    for (const ibv_wc& completion : std::span(completions.data(), count)) {
      if (completion.status != IBV_WC_SUCCESS) throw std::runtime_error(ibv_wc_status_str(completion.status));
      completion.wr_id == receive_id ? ++arrived_ : completed_ = completion.wr_id;
    }
    return count != 0;
  }

  template <class Done>
  [[gnu::always_inline]] bool wait(Done done, nanoseconds limit) {
    const auto ready = [&] { return done() || (poll() && done()); };
    return await(site_.wait, limit, ready, [&](nanoseconds most) { sleep(most); });
  }

  void sleep(nanoseconds most) {
    check(ibv_req_notify_cq(completions_.get(), 0), "ibv_req_notify_cq");
    pollfd watched{events_->fd, POLLIN, 0};
    const timespec limit = to_timespec(most);
    if (poll() || ppoll(&watched, 1, most == no_limit ? nullptr : &limit, nullptr) <= 0) return;
    ibv_cq* queue = nullptr;
    void* unused = nullptr;
    checked(ibv_get_cq_event(events_.get(), &queue, &unused), "ibv_get_cq_event");
    ibv_ack_cq_events(queue, 1);
  }

  const Site& site_;
  std::shared_ptr<ibv_comp_channel> events_;
  std::shared_ptr<ibv_cq> completions_;
  std::shared_ptr<ibv_ah> route_;
  std::size_t most_inline_ = 0;
  std::uint64_t posted_ = 0, signalled_ = 0, completed_ = 0, arrived_ = 0;

 public:
  static bool has_atomics() { return device->limits.atomic_cap != IBV_ATOMIC_NONE; }
  static unsigned remote_access() {
    return IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | (has_atomics() ? IBV_ACCESS_REMOTE_ATOMIC : 0);
  }

  std::shared_ptr<ibv_qp> pair;  ///< Last, so that it is destroyed before what it uses.
};

struct Verbs {
  class Connection;
  class Window;

  explicit Verbs(const Site& where) : site(where) {}
  const Site& site;
};

/// A ready-made work request for each slot.
class Verbs::Connection {
 public:
  Connection(Verbs& stack, const Layouts& layouts)
      : out_(stack.site.slice, layouts.out.bytes()),
        in_(stack.site.slice, layouts.in.bytes()),
        headers_(stack.site.slice, sizeof(ibv_grh)),
        queue_pair_(stack.site, layouts.in.slots, std::max(layouts.out.blocks, layouts.in.blocks)),
        size_(layouts.out.size),
        signals_each_(queue_pair_.type != IBV_QPT_RC || layouts.out.slots < 2 * signal_interval),
        sends_(layouts.out.slots),
        receives_(layouts.in.slots) {
    for (std::size_t slot = 0; slot < sends_.size(); ++slot) {
      auto& [work, pieces, request] = sends_[slot];
      add_pieces(pieces, out_, layouts.out, slot);
      work = queue_pair_.blank;
      work.sg_list = pieces.data();
      work.num_sge = static_cast<int>(pieces.size());
      work.opcode = IBV_WR_SEND;
    }
    for (std::size_t slot = 0; slot < receives_.size(); ++slot) {
      auto& [work, pieces] = receives_[slot];
      if (queue_pair_.type == IBV_QPT_UD) pieces.push_back(headers_.piece(0, sizeof(ibv_grh)));
      add_pieces(pieces, in_, layouts.in, slot);
      work = {receive_id, nullptr, pieces.data(), static_cast<int>(pieces.size())};
    }
  }

  [[nodiscard]] std::byte* outboxes() const { return out_.memory.get(); }
  [[nodiscard]] std::byte* inboxes() const { return in_.memory.get(); }
  [[nodiscard]] bool lossy() const { return queue_pair_.type != IBV_QPT_RC; }

  void start_send(std::size_t slot) {
    sends_[slot].request = queue_pair_.post(sends_[slot].work, size_, signals_each_);
  }
  void wait_send(std::size_t slot) { queue_pair_.finish(sends_[slot].request); }
  void post_recv(std::size_t slot) {
    ibv_recv_wr* refused = nullptr;
    check(ibv_post_recv(queue_pair_.pair.get(), &receives_[slot].work, &refused), "ibv_post_recv");
  }
  [[gnu::always_inline]] void wait_recv(std::size_t /*slot*/) { queue_pair_.take_message(no_limit); }
  bool wait_recv_for(std::size_t /*slot*/, nanoseconds limit) { return queue_pair_.take_message(limit); }
  void describe(Outcome& outcome) const { queue_pair_.describe(outcome); }

 private:
  struct Send {
    ibv_send_wr work;
    std::vector<ibv_sge> pieces;
    std::uint64_t request;
  };
  struct Receive {
    ibv_recv_wr work;
    std::vector<ibv_sge> pieces;
  };

  static void add_pieces(std::vector<ibv_sge>& pieces, const Storage& storage, const Layout& layout, std::size_t slot) {
    for (std::size_t block = 0; block < layout.blocks; ++block) {
      pieces.push_back(storage.piece(slot * layout.stride() + layout.piece(block).offset, layout.piece(block).size));
    }
  }

  Storage out_, in_, headers_;
  QueuePair queue_pair_;
  std::size_t size_;
  bool signals_each_;
  std::vector<Send> sends_;
  std::vector<Receive> receives_;
};

/// A registration for each target, on one queue pair.
class Verbs::Window {
 public:
  Window(Verbs& stack, const Exposure& exposure)
      : peers_(stack.site.peers), word_(stack.site.slice, sizeof(std::uint64_t)), queue_pair_(stack.site, 1, 1) {
    if (queue_pair_.type != IBV_QPT_RC) throw Unsupported("only RC can read, and tell that a write has arrived");
    for (std::size_t target = 0; target < exposure.targets; ++target) {
      if (stack.site.rank != 0 || target == 0) {
        storage_.emplace_back(stack.site.slice, exposure.bytes, QueuePair::remote_access());
      }
      targets_.push_back(swap_plain(stack.site, Target{storage_.back().address(0), storage_.back().keys->rkey}));
    }
  }

  std::byte* memory(std::size_t target) { return storage_[target].memory.get(); }
  void write(std::size_t target, std::size_t to, std::size_t from, std::size_t size) {
    access(IBV_WR_RDMA_WRITE, targets_[target], to, storage_[0].piece(from, size));
  }
  /// A read is answered only after the writes before it have landed.
  void flush() { queue_pair_.finish(access(IBV_WR_RDMA_READ, targets_[0], 0, word_.piece(0, 1))); }
  void read(std::size_t offset, std::size_t size) {
    queue_pair_.finish(access(IBV_WR_RDMA_READ, targets_[0], offset, storage_[0].piece(offset, size)));
  }
  std::uint64_t fetch_add(std::size_t offset) {
    std::uint64_t previous = 0;
    ibv_sge piece = word_.piece(0, sizeof previous);
    ibv_send_wr work{.sg_list = &piece, .num_sge = 1, .opcode = IBV_WR_ATOMIC_FETCH_AND_ADD};
    work.wr.atomic = {targets_[0].address + offset, 1, 0, targets_[0].key};
    queue_pair_.finish(queue_pair_.post(work, sizeof previous, true));
    std::memcpy(&previous, word_.memory.get(), sizeof previous);
    return previous;
  }
  void meet() { peers_.barrier(); }
  void describe(Outcome& outcome) const { queue_pair_.describe(outcome); }

 private:
  struct Target {
    std::uint64_t address;
    std::uint32_t key;
  };

  std::uint64_t access(ibv_wr_opcode opcode, const Target& target, std::size_t offset, ibv_sge piece) {
    ibv_send_wr work{.sg_list = &piece, .num_sge = 1, .opcode = opcode};
    work.wr.rdma = {target.address + offset, target.key};
    return queue_pair_.post(work, piece.length, opcode == IBV_WR_RDMA_READ);
  }

  Peers& peers_;
  Storage word_;
  std::vector<Storage> storage_;
  std::vector<Target> targets_;
  QueuePair queue_pair_;
};

std::string start(const Place& place, Peers& /*peers*/) {
  device.emplace(RdmaDevice::for_verbs(place));
  if (place.transport == "uc" && !device->has_uc()) {
    throw Unsupported(device->given.name + " has no unreliable connections (UC)");
  }
  return std::string("libibverbs, firmware ") + device->limits.fw_ver;
}

}  // namespace

const Adapter linked_adapter{start, Suites::run<Verbs>};

}  // namespace hetbench
