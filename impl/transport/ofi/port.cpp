#include "transport/ofi/port.hpp"

#include <dirent.h>
#include <rdma/fi_cm.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <charconv>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "os/system.hpp"

namespace hetcomm::detail::ofi {
namespace {

using namespace std::chrono_literals;

constexpr os::Clock::duration shortest_nap = 20us;
constexpr os::Clock::duration longest_nap = 1ms;
// Some steps of a provider, such as the retransmissions of rxd, run on timers that its descriptor does not show.
// Datagrams have no such steps, nor has tcp once it is at rest.
constexpr os::Clock::duration timer_tick = 20ms;

// The shm provider makes a file in /dev/shm of what follows the scheme.
constexpr std::string_view shm_scheme = "fi_ns://";
constexpr std::string_view shm_prefix = "fi_ns://hetcomm-";

const std::byte* end_of(std::span<const std::byte> bytes) { return bytes.data() + bytes.size(); }

bool is_shm_name(std::string_view name) {
  return name.starts_with(shm_prefix) && name.find_first_not_of("0123456789", shm_prefix.size()) == name.npos;
}

void remove_shm_file(const PortName& name) noexcept {
  if (is_shm_name(name.data())) ::shm_unlink(name.data() + shm_scheme.size());
}

}  // namespace

struct Port::Objects {
  Fid<fid_fabric> fabric;
  Fid<fid_domain> domain;
  Fid<fid_cq> queue;
  Fid<fid_av> addresses;
  Fid<fid_ep> endpoint;

  /// Finds those of an shm port of this process, after listing `added` under `name` unless it is null.
  /// The provider lets one such port use another's mapping, so each must outlive its peer.
  static std::shared_ptr<Objects> look_up(const PortName& name, const std::shared_ptr<Objects>& added) {
    static std::mutex mutex;
    static auto& ports = *new std::map<PortName, std::weak_ptr<Objects>>;  // Outlives any static Listener.
    const std::scoped_lock lock(mutex);
    std::erase_if(ports, [](const auto& port) { return port.second.expired(); });
    if (added) ports[name] = added;
    const auto found = ports.find(name);
    return found != ports.end() ? found->second.lock() : nullptr;
  }
};

Port::Port(Provider provider, bool sleeps) : provider_(std::move(provider)), objects_(std::make_shared<Objects>()) {
  fi_info& info = provider_.info();
  Objects& made = *objects_;
  made.fabric = open_fid<fid_fabric>("the fabric of " + provider_.name(),
                                     [&](auto fabric) { return ::fi_fabric(info.fabric_attr, fabric, nullptr); });
  made.domain = open_fid<fid_domain>(std::string("the domain ") + info.domain_attr->name, [&](auto domain) {
    return ::fi_domain(made.fabric.get(), &info, domain, nullptr);
  });
  fi_av_attr one_peer{.type = info.domain_attr->av_type, .count = 1};
  made.addresses = open_fid<fid_av>(
      "an address vector", [&](auto vector) { return ::fi_av_open(made.domain.get(), &one_peer, vector, nullptr); });
  open_queue(sleeps);
  keeping_signal_handlers(provider_.name(), [&] { open_endpoint(); });

  std::size_t length = name_.size() - 1;
  check(::fi_getname(&endpoint_->fid, name_.data(), &length),
        "give an address of at most " + std::to_string(name_.size() - 1) + " bytes");
  if (provider_.is_shm()) Objects::look_up(name_, objects_);
}

Port::~Port() {
  if (!lock_ || objects_->fabric.get_deleter().owner != ::getpid()) return;
  remove_shm_file(peer_name_);  // In case the peer was killed before it could.
  lock_->remove_file();
}

void Port::open_queue(bool sleeps) {
  fi_cq_attr attributes{.size = max_pending, .format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
  if (sleeps && ::fi_cq_open(objects_->domain.get(), &attributes, &queue_, nullptr) == 0) {
    objects_->queue.reset(queue_);
    if (::fi_control(&queue_->fid, FI_GETWAIT, &wait_fd_) != 0) wait_fd_ = -1;
    return;
  }
  attributes.wait_obj = FI_WAIT_NONE;
  check(::fi_cq_open(objects_->domain.get(), &attributes, &queue_, nullptr), "open a completion queue");
  objects_->queue.reset(queue_);
}

void Port::open_endpoint() {
  // The shm provider's own choice is the process id, which is not unique among containers that share /dev/shm.
  std::string name = std::string(shm_prefix) + std::to_string(os::random_id());
  objects_->endpoint = open_fid<fid_ep>("an endpoint of " + provider_.name(), [&](auto endpoint) {
    return ::fi_endpoint(objects_->domain.get(), provider_.endpoint_info().get(), endpoint, nullptr);
  });
  endpoint_ = objects_->endpoint.get();
  if (provider_.is_shm()) check(::fi_setname(&endpoint_->fid, name.data(), name.size() + 1), "name an endpoint");
  check(::fi_ep_bind(endpoint_, &objects_->addresses->fid, 0), "bind an address vector");
  check(::fi_ep_bind(endpoint_, &queue_->fid, FI_TRANSMIT | FI_RECV), "bind a completion queue");
  const auto start = [&] { return ::fi_enable(endpoint_); };
  const int enabled = provider_.is_shm() ? create_shm_file(name.substr(shm_scheme.size()), start) : start();
  if (enabled == -FI_EINVAL && provider_.is_verbs_rxm()) {
    throw Error(
        Status::failed,
        "libfabric cannot enable an endpoint of verbs;ofi_rxm, most likely because the device has no completion "
        "queue long enough for 1024 peers; set FI_UNIVERSE_SIZE=4, since hetcomm gives each endpoint one");
  }
  check(enabled, "enable an endpoint of " + provider_.name());
}

void Port::meet(PortName peer) {
  check_spare_descriptors();  // The provider has yet to connect.
  peer.back() = '\0';
  if (provider_.is_shm()) {
    if (!is_shm_name(peer.data())) throw Error(Status::disconnected, "its libfabric address is malformed");
    neighbour_ = Objects::look_up(peer, nullptr);
    lock_.emplace(name_.data() + shm_scheme.size(), peer.data() + shm_scheme.size());
    check_shm_mapping(peer.data() + shm_scheme.size());
  }
  peer_name_ = peer;
  if (::fi_av_insert(objects_->addresses.get(), peer.data(), 1, &peer_, 0, nullptr) != 1) {
    throw Error(Status::disconnected, provider_.name() + " cannot reach the peer's libfabric address");
  }
}

void Port::was_reached() const noexcept {
  if (!lock_) return;
  remove_shm_file(name_);
  lock_->remove_file();
}

Keys Port::enroll(std::span<std::byte> bytes, std::uint64_t access) const {
  const std::uint64_t key = choose_key();
  // The cache of verbs gives all rights, and one key to all that register the same memory. rxm refuses to list a key
  // twice, so they must share the first registration, which must then be good for them all.
  if (provider_.is_verbs_rxm()) access |= FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
  fid_mr* made = nullptr;
  const int result = ::fi_mr_reg(objects_->domain.get(), bytes.data(), bytes.size(), access, 0, key, 0, &made, nullptr);
  if (result == -FI_ENOKEY && provider_.is_verbs_rxm()) return covering(bytes);
  if (result != 0) check(result, "register " + std::to_string(bytes.size()) + " bytes");
  Keys registration = adopt(made);
  // One that overlaps may be of pages that have since been unmapped.
  std::erase_if(enrolled_, [&](const Enrolled& each) {
    return each.registration.expired() || (each.bytes.data() < end_of(bytes) && bytes.data() < end_of(each.bytes));
  });
  enrolled_.push_back({bytes, registration});
  return registration;
}

Keys Port::enroll(const AdapterView& view, std::size_t size, std::uint64_t access) const {
  if (view.runtime == AdapterView::Runtime::none) return enroll({static_cast<std::byte*>(view.address), size}, access);
  if (view.runtime != AdapterView::Runtime::cuda || !provider_.has_device_memory()) return nullptr;
  const iovec range{view.address, size};
  fi_mr_attr attributes{.mr_iov = &range, .iov_count = 1, .access = access, .iface = FI_HMEM_CUDA};
  attributes.device.cuda = view.device;
  attributes.requested_key = choose_key();
  fid_mr* made = nullptr;
  if (::fi_mr_regattr(objects_->domain.get(), &attributes, 0, &made) != 0) return nullptr;
  return adopt(made);
}

std::uint64_t Port::choose_key() const {
  // Where the key is ours to choose, it is one that a stranger cannot guess.
  const std::size_t key_bits = 8 * std::clamp<std::size_t>(provider_.info().domain_attr->mr_key_size, 1, 8);
  return provider_.needs(FI_MR_PROV_KEY) ? 0 : os::random_id() >> (64 - key_bits);
}

Keys Port::adopt(fid_mr* registered) const {
  Fid<fid_mr> owned(registered);
  if (!provider_.needs(FI_MR_ENDPOINT)) return owned;
  if (endpoint_ == nullptr) throw Error(Status::disconnected, "the connection has ended");
  const auto owner = std::make_shared<Fid<fid_mr>>(std::move(owned));
  std::erase_if(bound_, [](const auto& each) { return each.expired(); });
  bound_.push_back(owner);
  check(::fi_mr_bind(registered, &endpoint_->fid, 0), "bind memory to an endpoint");
  check(::fi_mr_enable(registered), "enable registered memory");
  return {owner, registered};
}

Keys Port::covering(std::span<std::byte> bytes) const {
  for (const auto& [held, registration] : enrolled_) {
    const bool covers = held.data() <= bytes.data() && end_of(bytes) <= end_of(held);
    if (covers && !registration.expired()) return registration.lock();
  }
  throw Error(Status::failed, "libfabric's cache gave one key to two different Buffers; set FI_MR_CACHE_MAX_COUNT=0");
}

bool Port::take_error(ssize_t result) noexcept {
  if (result == 0 || result == -FI_EINTR) return false;
  fi_cq_err_entry entry{};
  const bool taken = result == -FI_EAVAIL && ::fi_cq_readerr(queue_, &entry, 0) == 1;
  if (taken && !provider_.reliable()) {
    complete(entry.op_context, 0);  // A lost datagram.
  } else {
    broken_ = true;
  }
  return taken;
}

bool Port::arm(os::PollSet& set, os::Time now, os::Clock::duration idle) noexcept {
  if (stalled_ || wait_fd_ < 0 || broken_) {
    set.wake_by(now + std::clamp(idle / 4, shortest_nap, longest_nap));
    return true;
  }
  if (provider_.reliable() && (!provider_.is_tcp() || idle < 5 * timer_tick)) {
    set.wake_by(now - now.time_since_epoch() % timer_tick + timer_tick);
  }
  set.watch(wait_fd_, POLLIN);
  fid* queue = &queue_->fid;
  return ::fi_trywait(objects_->fabric.get(), &queue, 1) != -FI_EAGAIN;
}

void Port::cut_connection() noexcept {
  // The socket was either accepted at this port's address, or dialled to the peer's.
  const auto has_address = [](int fd, auto* ask, const PortName& name) {
    PortName found{};
    socklen_t size = found.size();
    return ask(fd, reinterpret_cast<sockaddr*>(found.data()), &size) == 0 && found == name;
  };
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir("/proc/self/fd"), ::closedir);
  while (const dirent* entry = folder ? ::readdir(folder.get()) : nullptr) {
    int fd = -1;
    std::from_chars(entry->d_name, entry->d_name + std::strlen(entry->d_name), fd);
    int listens = 0;
    socklen_t size = sizeof listens;
    ::getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size);
    const bool is_accepted = listens == 0 && has_address(fd, ::getsockname, name_);
    if (is_accepted || has_address(fd, ::getpeername, peer_name_)) ::shutdown(fd, SHUT_RDWR);
  }
  constexpr int polls_to_reach_the_end = 1024;
  for (int count = 0; count < polls_to_reach_the_end && !broken_; ++count) poll();
}

void Port::shut() noexcept {
  // Slingshot refuses to close an endpoint that memory is bound to, which would then go on using that memory. The
  // manual lets a provider refuse the opposite order, so a region that will not close yet stays with its owner.
  for (const auto& each : std::exchange(bound_, {})) {
    const std::shared_ptr<Fid<fid_mr>> region = each.lock();
    if (region && region->get_deleter().owner == ::getpid() && ::fi_close(&(*region)->fid) == 0) {
      std::ignore = region->release();
    }
  }
  // The shm provider touches memory only when polled, and a neighbour may still be using this endpoint's mapping.
  if (!provider_.is_shm()) objects_->endpoint.reset();
  endpoint_ = nullptr;
}

}  // namespace hetcomm::detail::ofi
