// ucx/{shm,tcp,verbs,auto}: UCP's tagged messages and remote memory access, as ucx_perftest uses them.
#include <poll.h>

#include <cstdio>

#include <ucp/api/ucp.h>

#include "contenders/adapter.hpp"
#include "contenders/posix.hpp"
#include "contenders/ucx_devices.hpp"
#include "contenders/waiting.hpp"
#include "performance/suites.hpp"

namespace hetbench {
namespace {

void check(ucs_status_t status) {
  if (status != UCS_OK) throw std::runtime_error(std::string("UCX: ") + ucs_status_string(status));
}

/// Made once, as in any program. Workers and endpoints are fresh for each slice.
ucp_context_h context = nullptr;
bool has_adapter = false;

constexpr ucp_request_param_t plain{};
constexpr ucp_tag_t whole_tag = ~ucp_tag_t{0};

/// Memory that UCX knows: its own, which peers on this host can map, or the heap's, registered.
struct Storage {
  Storage(const Slice& slice, std::size_t size) : heap(slice.memory == "heap" ? heap_memory(size) : nullptr) {
    const ucp_mem_map_params_t params{
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS,
        .address = heap.get(),
        .length = size,
        .flags = heap ? 0U : unsigned{UCP_MEM_MAP_ALLOCATE}};
    ucp_mem_h mapped = nullptr;
    check(ucp_mem_map(context, &params, &mapped));
    handle = {mapped, [](ucp_mem_h memory) { ucp_mem_unmap(context, memory); }};
    ucp_mem_attr_t attributes{.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    check(ucp_mem_query(mapped, &attributes));
    data = static_cast<std::byte*>(std::memset(attributes.address, 0, size));
  }
  Allocation heap;
  std::shared_ptr<ucp_mem> handle;
  std::byte* data;
};

class Ucx {
 public:
  class Connection;
  class Window;

  explicit Ucx(const Site& site) : site_(site), wait_(site.wait) {
    const ucp_worker_params_t params{.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                     .thread_mode = UCS_THREAD_MODE_SINGLE};
    ucp_worker_h worker = nullptr;
    check(ucp_worker_create(context, &params, &worker));
    worker_ = {worker, ucp_worker_destroy};
    if (wait_ != Wait::spin) check(ucp_worker_get_efd(worker, &events_));
    ucp_address_t* address = nullptr;
    std::size_t length = 0;
    check(ucp_worker_get_address(worker, &address, &length));
    const std::string own(reinterpret_cast<const char*>(address), length);
    ucp_worker_release_address(worker, address);
    peer_ = site.swap(own);
  }

  /// The worker takes its endpoints with it, so neither side may go while the other still uses them.
  ~Ucx() {
    if (std::uncaught_exceptions() == 0) site_.peers.barrier();
  }

  void require_connections() const {}

 private:
  ucp_ep_h connect() {
    const ucp_ep_params_t params{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                 .address = reinterpret_cast<const ucp_address_t*>(peer_.data())};
    ucp_ep_h endpoint = nullptr;
    check(ucp_ep_create(worker_.get(), &params, &endpoint));
    return endpoint;
  }

  /// Waits for what an operation returned, and frees it.
  [[gnu::always_inline]] bool complete(ucs_status_ptr_t request, nanoseconds limit = no_limit) {
    if (request == nullptr) return true;
    if (UCS_PTR_IS_ERR(request)) check(UCS_PTR_STATUS(request));
    ucs_status_t status = ucp_request_check_status(request);
    const auto ended = [&] {
      ucp_worker_progress(worker_.get());
      status = ucp_request_check_status(request);
      return status != UCS_INPROGRESS;
    };
    if (status == UCS_INPROGRESS && !await(wait_, limit, ended, [&](nanoseconds longest) { sleep(longest); })) {
      return false;
    }
    ucp_request_free(request);
    if (status != UCS_ERR_CANCELED) check(status);
    return true;
  }

  void sleep(nanoseconds longest) {
    if (ucp_worker_arm(worker_.get()) != UCS_OK) {
      sched_yield();  // It is busy, perhaps for want of something that a peer on this CPU must do.
      return;
    }
    // On an adapter, some steps of making a connection do not show on the descriptor.
    if (has_adapter) longest = std::min<nanoseconds>(longest, std::chrono::milliseconds(10));
    pollfd watched{events_, POLLIN, 0};
    const timespec limit = to_timespec(longest);
    ppoll(&watched, 1, longest == no_limit ? nullptr : &limit, nullptr);
  }

  void describe(ucp_ep_h endpoint, Outcome& outcome) const {
    UcxLanes lanes;
    lanes.add([&](FILE* stream) { ucp_ep_print_info(endpoint, stream); });
    lanes.describe(site_, outcome);
  }

  const Site& site_;
  Wait wait_;
  std::shared_ptr<ucp_worker> worker_;
  int events_ = -1;
  std::string peer_;
};

class Ucx::Connection {
 public:
  Connection(Ucx& ucx, const Layouts& layouts)
      : ucx_(ucx), out_(ucx.site_, layouts.out), in_(ucx.site_, layouts.in), endpoint_(ucx.connect()) {}
  ~Connection() {
    for (void* request : in_.requests) {
      if (!UCS_PTR_IS_PTR(request)) continue;
      ucp_request_cancel(ucx_.worker_.get(), request);
      ucp_request_free(request);
    }
  }

  std::byte* outboxes() const { return out_.storage.data; }
  std::byte* inboxes() const { return in_.storage.data; }
  [[nodiscard]] static bool lossy() { return false; }

  void start_send(std::size_t slot) {
    out_.requests[slot] = ucp_tag_send_nbx(endpoint_, out_.buffers[slot], out_.count, 0, &out_.params);
  }
  void wait_send(std::size_t slot) { ucx_.complete(out_.requests[slot]); }
  void post_recv(std::size_t slot) {
    in_.requests[slot] = ucp_tag_recv_nbx(ucx_.worker_.get(), in_.buffers[slot], in_.count, 0, whole_tag, &in_.params);
  }
  [[gnu::always_inline]] void wait_recv(std::size_t slot) { wait_recv_for(slot, no_limit); }
  [[gnu::always_inline]] bool wait_recv_for(std::size_t slot, nanoseconds limit) {
    if (!ucx_.complete(in_.requests[slot], limit)) return false;
    in_.requests[slot] = nullptr;
    return true;
  }
  void describe(Outcome& outcome) const { ucx_.describe(endpoint_, outcome); }

 private:
  struct Flow {
    Flow(const Site& site, const Layout& layout)
        : storage(site.slice, layout.bytes()), vectors(layout.slots), requests(layout.slots), count(layout.size) {
      for (std::size_t slot = 0; slot < layout.slots; ++slot) {
        std::byte* const start = storage.data + slot * layout.stride();
        for (std::size_t block = 0; block < layout.blocks; ++block) {
          vectors[slot].push_back({start + layout.piece(block).offset, layout.piece(block).size});
        }
        buffers.push_back(layout.blocks == 1 ? static_cast<void*>(start) : vectors[slot].data());
      }
      if (layout.blocks == 1) return;
      count = layout.blocks;
      params = {.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE, .datatype = ucp_dt_make_iov()};
    }
    Storage storage;
    std::vector<std::vector<ucp_dt_iov_t>> vectors;
    std::vector<void*> buffers, requests;
    std::size_t count;
    ucp_request_param_t params{};
  };

  Ucx& ucx_;
  Flow out_, in_;
  ucp_ep_h endpoint_;
};

/// A region and a remote key for each target, on one endpoint, as UCX keeps one for each peer.
class Ucx::Window {
 public:
  Window(Ucx& ucx, const Exposure& exposure) : ucx_(ucx), endpoint_(ucx.connect()) {
    const Site& site = ucx.site_;
    for (std::size_t target = 0; target < exposure.targets; ++target) {
      if (site.rank != 0 || target == 0) storage_.emplace_back(site.slice, exposure.bytes);
      void* packed = nullptr;
      std::size_t length = 0;
      check(ucp_rkey_pack(context, storage_.back().handle.get(), &packed, &length));
      std::string offer(reinterpret_cast<const char*>(&storage_.back().data), sizeof(std::uint64_t));
      offer.append(static_cast<const char*>(packed), length);
      ucp_rkey_buffer_release(packed);
      offer = site.swap(offer);
      if (site.rank != 0) continue;
      Target& remote = targets_.emplace_back();
      std::memcpy(&remote.address, offer.data(), sizeof remote.address);
      ucp_rkey_h key = nullptr;
      check(ucp_ep_rkey_unpack(endpoint_, offer.data() + sizeof remote.address, &key));
      remote.key = {key, ucp_rkey_destroy};
    }
    own_ = memory(0);
  }

  std::byte* memory(std::size_t target) { return storage_[target].data; }
  void write(std::size_t target, std::size_t to, std::size_t from, std::size_t size) {
    const Target& remote = targets_[target];
    void* const request = ucp_put_nbx(endpoint_, own_ + from, size, remote.address + to, remote.key.get(), &plain);
    if (UCS_PTR_IS_ERR(request)) check(UCS_PTR_STATUS(request));
    if (request != nullptr) ucp_request_free(request);  // It goes on, and the flush waits for it.
  }
  void flush() { ucx_.complete(ucp_ep_flush_nbx(endpoint_, &plain)); }
  void read(std::size_t offset, std::size_t size) {
    const Target& remote = targets_[0];
    ucx_.complete(ucp_get_nbx(endpoint_, own_ + offset, size, remote.address + offset, remote.key.get(), &plain));
  }
  std::uint64_t fetch_add(std::size_t offset) {
    const std::uint64_t one = 1;
    std::uint64_t previous = 0;
    const ucp_request_param_t params{.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER,
                                     .datatype = ucp_dt_make_contig(sizeof one),
                                     .reply_buffer = &previous};
    const Target& remote = targets_[0];
    ucx_.complete(
        ucp_atomic_op_nbx(endpoint_, UCP_ATOMIC_OP_ADD, &one, 1, remote.address + offset, remote.key.get(), &params));
    return previous;
  }
  void meet() {
    void* const heard = ucp_tag_recv_nbx(ucx_.worker_.get(), nullptr, 0, 0, whole_tag, &plain);
    ucx_.complete(ucp_tag_send_nbx(endpoint_, nullptr, 0, 0, &plain));
    ucx_.complete(heard);
  }
  void describe(Outcome& outcome) const { ucx_.describe(endpoint_, outcome); }

 private:
  struct Target {
    std::uint64_t address = 0;
    std::shared_ptr<ucp_rkey> key;
  };
  Ucx& ucx_;
  ucp_ep_h endpoint_;
  std::vector<Storage> storage_;
  std::vector<Target> targets_;
  std::byte* own_ = nullptr;
};

std::string start(const Place& place, Peers& /*peers*/) {
  if (place.transport == "tcp") setenv("UCX_TLS", "tcp", 1);
  if (place.transport == "shm") setenv("UCX_TLS", "sm", 1);
  confine_ucx(place);
  has_adapter = adapter_for(place).has_value();
  ucp_params_t params{.field_mask = UCP_PARAM_FIELD_FEATURES,
                      .features = UCP_FEATURE_TAG | UCP_FEATURE_RMA | UCP_FEATURE_AMO64};
  if (place.wait != Wait::spin) params.features |= UCP_FEATURE_WAKEUP;
  check(ucp_init(&params, nullptr, &context));
  return std::string("UCX ") + ucp_get_version_string();
}

}  // namespace

const Adapter linked_adapter{start, Suites::run<Ucx>};

}  // namespace hetbench
