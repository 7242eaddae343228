// libfabric/<provider>: untagged messages and RMA on an RDM endpoint, as fi_pingpong and fabtests use them.
#include <poll.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include <cstring>

#include "contenders/adapter.hpp"
#include "contenders/fabric_choice.hpp"
#include "contenders/posix.hpp"
#include "contenders/waiting.hpp"
#include "performance/suites.hpp"

namespace hetbench {
namespace {

using Info = std::shared_ptr<fi_info>;

void check(long result, const char* call) {
  if (result < 0) throw std::runtime_error(std::string(call) + ": " + fi_strerror(static_cast<int>(-result)));
}

template <class Object, class Open>
std::shared_ptr<Object> make(const char* call, Open open) {
  Object* object = nullptr;
  check(open(&object), call);
  return {object, [](Object* made) { fi_close(&made->fid); }};
}

/// Null if nothing fits.
Info ask(const Place& place, std::uint64_t caps, std::uint64_t order) {
  // EFA uses its adapter's RDMA by default only from 1.18 on, which has the structures of the versions before it.
  const std::uint32_t version = std::min<std::uint32_t>(fi_version(), FI_VERSION(1, 18));
  const FabricChoice choice(place.transport, place);
  const Info hints(fi_allocinfo(), fi_freeinfo);
  hints->caps = caps;
  hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA;
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->msg_order = FI_ORDER_SAS | order;
  hints->fabric_attr->prov_name = strdup(choice.provider.c_str());
  fi_domain_attr& domain = *hints->domain_attr;
  // Verbs lists each device again for datagrams, on which rxd runs.
  const bool needs_suffix = choice.provider == "verbs;ofi_rxd" && !choice.domain.ends_with("-dgram");
  domain.name = choice.domain.empty() ? nullptr : strdup((choice.domain + (needs_suffix ? "-dgram" : "")).c_str());
  domain.mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
  domain.threading = FI_THREAD_DOMAIN;
  domain.control_progress = domain.data_progress = FI_PROGRESS_MANUAL;
  // A fabric that does not have this host's address has one of its own.
  for (const char* source :
       {choice.provider == "shm" ? nullptr : place.address.c_str(), static_cast<const char*>(nullptr)}) {
    fi_info* found = nullptr;
    if (fi_getinfo(version, source, nullptr, source != nullptr ? FI_SOURCE : 0, hints.get(), &found) != 0) {
      continue;
    }
    for (Info all(found, fi_freeinfo); found != nullptr; found = found->next) {
      if (domain.name == nullptr || std::strcmp(domain.name, found->domain_attr->name) == 0) return {all, found};
    }
  }
  return nullptr;
}

/// Each suite asks only for what it uses, since a provider may take a faster path for less. EFA and Slingshot do not
/// keep a read behind writes.
Info find_provider(const Place& place, std::uint64_t caps) {
  if (Info ordered = (caps & FI_RMA) != 0 ? ask(place, caps, FI_ORDER_RMA_RAW) : nullptr) return ordered;
  if (Info any = ask(place, caps, 0)) return any;
  throw Unsupported("libfabric has no provider '" + place.transport + "' here that does " +
                    fi_tostr(&caps, FI_TYPE_CAPS) + "; fi_info lists what it has");
}

struct Work {
  fi_context2 providers_own{};
  bool pending = false;
};

struct Storage {
  Allocation memory;
  std::shared_ptr<fid_mr> registration;
  void* descriptor = nullptr;
};

/// An endpoint that has heard from its peer. Whatever it may still touch must be declared before it, or be its own.
class Port {
 public:
  Port(const Site& site, std::uint64_t caps) : site_(site), wait_(site.wait), info_(find_provider(site, caps)) {
    fabric_ = make<fid_fabric>("fi_fabric", [&](auto made) { return fi_fabric(info_->fabric_attr, made, nullptr); });
    domain_ =
        make<fid_domain>("fi_domain", [&](auto made) { return fi_domain(fabric_.get(), &info(), made, nullptr); });
    fi_av_attr one_peer{.type = info_->domain_attr->av_type, .count = 1};
    addresses_ = make<fid_av>("fi_av_open", [&](auto made) { return fi_av_open(domain(), &one_peer, made, nullptr); });
    queue_ = make<fid_cq>("fi_cq_open", [&](auto made) {
      fi_cq_attr attributes{.size = 1024, .format = FI_CQ_FORMAT_CONTEXT, .wait_obj = FI_WAIT_FD};
      if (wait_ != Wait::spin && fi_cq_open(domain(), &attributes, made, nullptr) == 0) {
        return fi_control(&(*made)->fid, FI_GETWAIT, &events_);
      }
      attributes.wait_obj = FI_WAIT_NONE;
      return fi_cq_open(domain(), &attributes, made, nullptr);
    });
    endpoint_ = make<fid_ep>("fi_endpoint", [&](auto made) { return fi_endpoint(domain(), &info(), made, nullptr); });
    check(fi_ep_bind(endpoint(), &addresses_->fid, 0), "fi_ep_bind");
    check(fi_ep_bind(endpoint(), &queue_->fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind");
    check(fi_enable(endpoint()), "fi_enable");

    std::string name(256, '\0');
    std::size_t length = name.size();
    check(fi_getname(&endpoint_->fid, name.data(), &length), "fi_getname");
    check(fi_av_insert(addresses_.get(), site.swap(name).data(), 1, &peer_, 0, nullptr), "fi_av_insert");
    greeting_ = allocate(64, 0);
    meet();
  }
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;

  /// Closing may lose what the peer has yet to read.
  ~Port() {
    if (std::uncaught_exceptions() == 0) {
      site_.peers.barrier();
      // rxm over verbs crashes if it is closed with a packet of its own unread.
      for (int count = 0; count < 64; ++count) fi_cq_read(queue_.get(), nullptr, 0);
    }
    // Slingshot does not close an endpoint that memory is bound to.
    if (!needs(FI_MR_ENDPOINT)) return;
    greeting_.registration.reset();
    for (Storage& storage : storages_) storage.registration.reset();
  }

  [[nodiscard]] fi_info& info() const { return *info_; }
  [[nodiscard]] fid_domain* domain() const { return domain_.get(); }
  [[nodiscard]] fid_ep* endpoint() const { return endpoint_.get(); }
  [[nodiscard]] fi_addr_t peer() const { return peer_; }
  [[nodiscard]] bool needs(int mr_mode) const { return (info_->domain_attr->mr_mode & mr_mode) != 0; }

  /// Registered for local use where the provider needs that, and for `remote_access`.
  Storage allocate(std::size_t size, std::uint64_t remote_access) {
    Storage storage{site_.slice.memory == "heap" ? heap_memory(size) : private_memory(size)};
    if (remote_access != 0 || needs(FI_MR_LOCAL)) {
      storage.registration = make<fid_mr>("fi_mr_reg", [&](auto made) {
        const std::uint64_t access = FI_SEND | FI_RECV | FI_READ | FI_WRITE | remote_access;
        return fi_mr_reg(domain(), storage.memory.get(), size, access, 0, storages_.size(), 0, made, nullptr);
      });
      if (needs(FI_MR_ENDPOINT)) {
        check(fi_mr_bind(storage.registration.get(), &endpoint_->fid, 0), "fi_mr_bind");
        check(fi_mr_enable(storage.registration.get()), "fi_mr_enable");
      }
      storage.descriptor = fi_mr_desc(storage.registration.get());
    }
    storages_.push_back(storage);
    return storage;
  }

  /// Repeats `call` until the provider takes it.
  template <class Call>
  [[gnu::always_inline]] void post(Call call) {
    ssize_t result = 0;
    while ((result = call()) == -FI_EAGAIN) {
      poll();
      if (wait_ != Wait::spin) sched_yield();
    }
    check(result, "posting to libfabric");
  }
  template <class Call>
  [[gnu::always_inline]] void post(Work& work, Call call) {
    work.pending = true;
    post(call);
  }

  [[gnu::always_inline]] bool complete(const Work& work, nanoseconds limit = no_limit) {
    const auto ended = [&] {
      poll();
      return !work.pending;
    };
    return !work.pending || await(wait_, limit, ended, [&](nanoseconds longest) { sleep(longest); });
  }

  /// A barrier that keeps the provider going.
  void meet() {
    std::byte* const bytes = greeting_.memory.get();
    post(heard_, [&] { return fi_recv(endpoint(), bytes, 1, greeting_.descriptor, FI_ADDR_UNSPEC, &heard_); });
    post(said_, [&] { return fi_send(endpoint(), bytes + 1, 1, greeting_.descriptor, peer_, &said_); });
    complete(heard_);
    complete(said_);
  }

  void describe(Outcome& outcome) const {
    outcome.transport = info_->fabric_attr->prov_name;
    FabricChoice used(site_.transport);
    used.domain = info_->domain_attr->name;
    used.describe(site_, outcome);
    if (wait_ != Wait::spin && events_ < 0) outcome.warnings.emplace_back("this provider cannot sleep, so it yields");
  }

 private:
  [[gnu::always_inline]] void poll() {
    std::array<fi_cq_entry, 16> entries;
    const ssize_t count = fi_cq_read(queue_.get(), entries.data(), entries.size());
    for (ssize_t index = 0; index < count; ++index) static_cast<Work*>(entries[index].op_context)->pending = false;
    if (count >= 0 || count == -FI_EAGAIN) return;
    fi_cq_err_entry error{};
    check(fi_cq_readerr(queue_.get(), &error, 0) == 1 ? -error.err : count, "a libfabric transfer");
  }

  void sleep(nanoseconds longest) {
    fid* queue = &queue_->fid;
    if (events_ < 0 || fi_trywait(fabric_.get(), &queue, 1) != 0) {
      sched_yield();
      return;
    }
    pollfd watched{events_, POLLIN, 0};
    // The steps of making a connection run on a timer that the descriptor does not show.
    const timespec limit = to_timespec(std::min<nanoseconds>(longest, std::chrono::milliseconds(10)));
    ppoll(&watched, 1, &limit, nullptr);
  }

  const Site& site_;
  Wait wait_;
  Info info_;
  std::shared_ptr<fid_fabric> fabric_;
  std::shared_ptr<fid_domain> domain_;
  std::shared_ptr<fid_av> addresses_;
  std::shared_ptr<fid_cq> queue_;
  std::vector<Storage> storages_;
  Storage greeting_;
  Work heard_, said_;
  std::shared_ptr<fid_ep> endpoint_;
  fi_addr_t peer_ = FI_ADDR_UNSPEC;
  int events_ = -1;
};

struct Libfabric {
  explicit Libfabric(const Site& given) : site(given) {}
  const Site& site;
  class Connection;
  class Window;
};

class Libfabric::Connection {
 public:
  Connection(const Libfabric& stack, const Layouts& layouts)
      : out_(layouts.out), in_(layouts.in), port_(stack.site, FI_MSG), inject_size_(port_.info().tx_attr->inject_size) {
    const fi_info& info = port_.info();
    if (const std::size_t most = info.tx_attr->iov_limit; std::max(layouts.out.blocks, layouts.in.blocks) > most) {
      throw Unsupported("this provider takes at most " + std::to_string(most) + " blocks in a message");
    }
    if (const std::size_t most = info.ep_attr->max_msg_size; std::max(layouts.out.size, layouts.in.size) > most) {
      throw Unsupported("this provider takes at most " + std::to_string(most) + " B in a message");
    }
    out_.place(port_);
    in_.place(port_);
  }

  std::byte* outboxes() const { return out_.memory; }
  std::byte* inboxes() const { return in_.memory; }
  [[nodiscard]] static bool lossy() { return false; }

  void start_send(std::size_t slot) {
    const iovec* const pieces = &out_.pieces[slot * out_.layout.blocks];
    if (out_.layout.size <= inject_size_ && out_.layout.blocks == 1) {
      return port_.post([&] { return fi_inject(port_.endpoint(), pieces->iov_base, pieces->iov_len, port_.peer()); });
    }
    Work& work = out_.works[slot];
    port_.post(work, [&] {
      return fi_sendv(port_.endpoint(), pieces, out_.descriptors.data(), out_.layout.blocks, port_.peer(), &work);
    });
  }
  void wait_send(std::size_t slot) { port_.complete(out_.works[slot]); }
  void post_recv(std::size_t slot) {
    const iovec* const pieces = &in_.pieces[slot * in_.layout.blocks];
    Work& work = in_.works[slot];
    port_.post(work, [&] {
      return fi_recvv(port_.endpoint(), pieces, in_.descriptors.data(), in_.layout.blocks, FI_ADDR_UNSPEC, &work);
    });
  }
  [[gnu::always_inline]] void wait_recv(std::size_t slot) { port_.complete(in_.works[slot]); }
  bool wait_recv_for(std::size_t slot, nanoseconds limit) { return port_.complete(in_.works[slot], limit); }
  void describe(Outcome& outcome) const { port_.describe(outcome); }

 private:
  struct Flow {
    explicit Flow(const Layout& given) : layout(given), works(given.slots) {}
    void place(Port& port) {
      const Storage storage = port.allocate(layout.bytes(), 0);
      memory = storage.memory.get();
      descriptors.assign(layout.blocks, storage.descriptor);
      for (std::size_t index = 0; index < layout.slots * layout.blocks; ++index) {
        const auto [offset, size] = layout.piece(index % layout.blocks);
        pieces.push_back({memory + index / layout.blocks * layout.stride() + offset, size});
      }
    }
    Layout layout;
    std::vector<Work> works;
    std::byte* memory = nullptr;
    std::vector<iovec> pieces;
    std::vector<void*> descriptors;
  };

  Flow out_, in_;
  Port port_;
  std::size_t inject_size_;
};

/// A registration for each target, on one endpoint. The target polls, in `meet`.
class Libfabric::Window {
 public:
  Window(const Libfabric& stack, const Exposure& exposure)
      : port_(stack.site, FI_MSG | FI_RMA | (stack.site.slice.suite == "atomic" ? FI_ATOMIC : 0)),
        inject_size_(port_.info().tx_attr->inject_size),
        reads_follow_writes_((port_.info().tx_attr->msg_order & (FI_ORDER_RAW | FI_ORDER_RMA_RAW)) != 0 &&
                             port_.info().ep_attr->max_order_raw_size >= stack.site.slice.size) {
    fi_atomic_attr limits{};
    if (stack.site.slice.suite == "atomic" &&
        fi_query_atomic(port_.domain(), FI_UINT64, FI_SUM, &limits, FI_FETCH_ATOMIC) != 0) {
      throw Unsupported("this provider lists atomics, but has none");
    }
    for (std::size_t index = 0; index < (stack.site.rank == 0 ? 1 : exposure.targets); ++index) {
      const Storage storage = port_.allocate(exposure.bytes, FI_REMOTE_READ | FI_REMOTE_WRITE);
      memories_.push_back(storage.memory.get());
      descriptor_ = storage.descriptor;
      const auto address = reinterpret_cast<std::uintptr_t>(memories_.back());
      targets_.push_back({port_.needs(FI_MR_VIRT_ADDR) ? address : 0, fi_mr_key(storage.registration.get())});
    }
    const std::string theirs =
        stack.site.swap({reinterpret_cast<char*>(targets_.data()), targets_.size() * sizeof(Target)});
    targets_.resize(theirs.size() / sizeof(Target));
    std::memcpy(targets_.data(), theirs.data(), theirs.size());
    const Storage scratch = port_.allocate(64, 0);
    words_ = new (scratch.memory.get()) Words;
    words_descriptor_ = scratch.descriptor;
  }

  std::byte* memory(std::size_t target) { return memories_[target]; }
  void write(std::size_t target, std::size_t to, std::size_t from, std::size_t size) {
    const Target& there = targets_[target];
    std::byte* const source = memories_[0] + from;
    if (size <= inject_size_ && reads_follow_writes_) {
      return port_.post(
          [&] { return fi_inject_write(port_.endpoint(), source, size, port_.peer(), there.base + to, there.key); });
    }
    Work& work = works_[writes_++ % works_.size()];
    port_.complete(work);
    if (reads_follow_writes_) {
      return port_.post(work, [&] {
        return fi_write(port_.endpoint(), source, size, descriptor_, port_.peer(), there.base + to, there.key, &work);
      });
    }
    const iovec here{source, size};
    const fi_rma_iov place{there.base + to, size, there.key};
    const fi_msg_rma request{&here, &descriptor_, 1, port_.peer(), &place, 1, &work, 0};
    const std::uint64_t flags = FI_COMPLETION | FI_DELIVERY_COMPLETE | (size <= inject_size_ ? FI_INJECT : 0);
    port_.post(work, [&] { return fi_writemsg(port_.endpoint(), &request, flags); });
  }
  /// A read that is ordered after the writes costs one answer, where delivery completions cost one each.
  void flush() {
    if (reads_follow_writes_) fetch(&words_->previous, words_descriptor_, 0, 1);
    for (; writes_ != 0; --writes_) port_.complete(works_[(writes_ - 1) % works_.size()]);
  }
  void read(std::size_t offset, std::size_t size) { fetch(memories_[0] + offset, descriptor_, offset, size); }
  std::uint64_t fetch_add(std::size_t offset) {
    port_.post(fetch_, [&] {
      return fi_fetch_atomic(port_.endpoint(), &words_->one, 1, words_descriptor_, &words_->previous, words_descriptor_,
                             port_.peer(), targets_[0].base + offset, targets_[0].key, FI_UINT64, FI_SUM, &fetch_);
    });
    port_.complete(fetch_);
    return words_->previous;
  }
  void meet() { port_.meet(); }
  void describe(Outcome& outcome) const { port_.describe(outcome); }

 private:
  struct Target {
    std::uint64_t base, key;
  };
  struct Words {
    std::uint64_t one = 1, previous = 0;
  };

  void fetch(void* into, void* descriptor, std::size_t offset, std::size_t size) {
    port_.post(fetch_, [&] {
      return fi_read(port_.endpoint(), into, size, descriptor, port_.peer(), targets_[0].base + offset, targets_[0].key,
                     &fetch_);
    });
    port_.complete(fetch_);
  }

  std::array<Work, 128> works_;
  Work fetch_;
  Port port_;
  std::size_t inject_size_;
  bool reads_follow_writes_;
  std::size_t writes_ = 0;
  std::vector<std::byte*> memories_;
  std::vector<Target> targets_;
  void* descriptor_ = nullptr;
  Words* words_ = nullptr;
  void* words_descriptor_ = nullptr;
};

std::string start(const Place& place, Peers& peers) {
  configure_libfabric(place.transport, place, peers);
  find_provider(place, FI_MSG);
  return "libfabric " + std::to_string(FI_MAJOR(fi_version())) + "." + std::to_string(FI_MINOR(fi_version()));
}

}  // namespace

const Adapter linked_adapter{start, Suites::run<Libfabric>};

}  // namespace hetbench
