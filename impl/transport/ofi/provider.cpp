#include "transport/ofi/provider.hpp"

#include <rdma/fi_atomic.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>
#include <utility>

#include "os/signals.hpp"
#include "os/system.hpp"
#include "transport/ofi/shm_guard.hpp"

namespace hetcomm::detail::ofi {
namespace {

using Info = std::shared_ptr<fi_info>;

constexpr const char* verbs_rxd = "verbs;ofi_rxd";

/// EFA uses its adapter's RDMA, and takes CUDA memory, by default only from 1.18 on. That version has the structures of
/// the ones before it, so it is safe with older headers. Later ones have longer structures.
std::uint32_t api_version() { return std::min<std::uint32_t>(::fi_version(), FI_VERSION(1, 18)); }

/// The PSM libraries end the process on errors that other providers report, so they are used only when asked for.
bool ends_process_on_errors(const fi_info& info) {
  return std::string_view(info.fabric_attr->prov_name).starts_with("psm");
}

bool is_asked_for(const fi_info* hints) {
  const char* const filter = std::getenv("FI_PROVIDER");
  return hints->fabric_attr->prov_name != nullptr || (filter != nullptr && *filter != '\0' && *filter != '^');
}

Info own(fi_info* info) {
  if (info == nullptr) throw std::bad_alloc();
  return {info, ::fi_freeinfo};
}

char* copy_of(const std::string& text) {
  char* const copy = ::strdup(text.c_str());
  if (copy == nullptr) throw std::bad_alloc();
  return copy;
}

/// Null if nothing fits. `host` may be empty.
Info ask(const fi_info* hints, const std::string& host) {
  fi_info* found = nullptr;
  keeping_signal_handlers("fi_getinfo", [&] {
    ::fi_getinfo(api_version(), host.empty() ? nullptr : host.c_str(), nullptr, host.empty() ? 0 : FI_SOURCE, hints,
                 &found);
  });
  if (found == nullptr) return nullptr;
  Info all = own(found);
  const char* const domain = hints->domain_attr->name;
  for (; found != nullptr; found = found->next) {
    // Not every provider heeds the name of a domain.
    if (domain != nullptr && std::strcmp(found->domain_attr->name, domain) != 0) continue;
    if (is_asked_for(hints) || !ends_process_on_errors(*found)) return {all, found};
  }
  return nullptr;
}

Info hints_for(const Query& query, fi_ep_type type, std::uint64_t caps) {
  Info hints = own(::fi_allocinfo());
  const bool reliable = type == FI_EP_RDM;
  hints->caps = caps;
  hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA | (reliable ? 0 : FI_MSG_PREFIX);
  hints->ep_attr->type = type;
  fi_domain_attr& domain = *hints->domain_attr;
  domain.mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
  if ((caps & FI_HMEM) != 0) domain.mr_mode |= FI_MR_HMEM;
  domain.threading = FI_THREAD_DOMAIN;
  domain.control_progress = domain.data_progress = FI_PROGRESS_MANUAL;
  if (reliable) {
    domain.resource_mgmt = FI_RM_ENABLED;
    // Unless asked for an order of accesses, shm writes into the target by itself, and checks no key.
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS | (query.provider == "shm" ? FI_ORDER_WAS : 0);
  }
  // Datagrams come from the provider under a layered one.
  const std::string name = reliable ? query.provider : query.provider.substr(0, query.provider.find(';'));
  if (!name.empty()) hints->fabric_attr->prov_name = copy_of(name);
  // Verbs lists each device again for datagrams, and one address must serve for both deliveries.
  const bool suffixed = name == (reliable ? verbs_rxd : "verbs") && !query.domain.ends_with("-dgram");
  if (!query.domain.empty()) domain.name = copy_of(query.domain + (suffixed ? "-dgram" : ""));
  return hints;
}

bool is_addressed_by_ip(const fi_info& info) {
  return info.addr_format == FI_SOCKADDR || info.addr_format == FI_SOCKADDR_IN || info.addr_format == FI_SOCKADDR_IN6;
}

Info first_fit(const Query& query, fi_ep_type type, std::uint64_t caps) {
  const Info hints = hints_for(query, type, caps);
  Info any = ask(hints.get(), {});
  if (!any || query.host.empty() || !is_addressed_by_ip(*any)) return any;
  // The peers may have met on an interface that is not the fabric's, such as a cluster's management network.
  const Info same_interface = ask(hints.get(), query.host);
  return same_interface ? same_interface : any;
}

/// Unless it shares one, rxm posts the buffers of unread packets again to the queue of a connection that it has freed.
bool can_share_receive_queue(const fi_info& rxm) {
  const char* const setting = std::getenv("FI_OFI_RXM_USE_SRX");
  const auto is_set_to = [&](const char* word) { return ::strcasecmp(setting, word) == 0; };
  if (setting != nullptr && std::ranges::none_of(std::array{"1", "on", "true", "yes"}, is_set_to)) return false;
  const Info hints = own(::fi_allocinfo());
  hints->mode = ~std::uint64_t{0};
  hints->domain_attr->mr_mode = rxm.domain_attr->mr_mode | FI_MR_LOCAL;
  hints->domain_attr->name = copy_of(rxm.domain_attr->name);
  hints->fabric_attr->prov_name = copy_of("verbs");
  hints->ep_attr->type = FI_EP_MSG;
  hints->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
  return ask(hints.get(), {}) != nullptr;
}

}  // namespace

void check(long result, std::string_view action, std::string_view object) {
  if (result >= 0) return;
  const std::string attempt = std::string(action).append(object);
  const int error = static_cast<int>(-result);
  if (error == EMFILE) os::throw_error(attempt + " in libfabric", error);
  std::string message = "libfabric cannot " + attempt + ": " + ::fi_strerror(error);
  rlimit lockable{};
  if ((error == FI_ENOMEM || error == EPERM) && ::getrlimit(RLIMIT_MEMLOCK, &lockable) == 0 &&
      lockable.rlim_cur != RLIM_INFINITY) {
    message += "; RLIMIT_MEMLOCK is " + std::to_string(lockable.rlim_cur >> 10) +
               " KiB, and an RDMA provider locks tens of MiB for each endpoint; raise it with ulimit -l";
  } else {
    message += "; FI_LOG_LEVEL=warn makes the provider say why";
  }
  throw Error(Status::failed, message);
}

void check_spare_descriptors() { os::require_free_descriptors(8, "set libfabric up"); }

void keeping_signal_handlers(const std::string& name, const std::function<void()>& step) {
  static std::mutex mutex;
  static std::set<std::string> taken;
  std::unique_lock lock(mutex);
  if (taken.contains(name)) {
    lock.unlock();
    return step();
  }
  const os::KeptSignalHandlers kept;
  step();
  taken.insert(name);
}

Provider Provider::find(const Query& query, Delivery delivery) {
  check_spare_descriptors();
  Provider provider;
  if (delivery == Delivery::unreliable) {
    provider.info_ = first_fit(query, FI_EP_DGRAM, FI_MSG);
    return provider;
  }
  provider = find_reliable(query);
  const bool is_unsafe = provider && provider.is_verbs_rxm() && !can_share_receive_queue(provider.info());
  if (!is_unsafe && (provider || query.provider != "verbs")) return provider;
  const Provider other = find_reliable({verbs_rxd, query.domain, query.host, query.device_memory});
  if (is_unsafe && (!other || query.provider == provider.name())) {
    throw Error(Status::unsupported,
                "without a shared receive queue, verbs;ofi_rxm crashes when its peer ends, and either " +
                    std::string(provider.info().domain_attr->name) +
                    " has none or FI_OFI_RXM_USE_SRX forbids it; use " +
                    (other ? "provider=verbs;ofi_rxd on both sides" : "tcp://"));
  }
  return other;
}

Provider Provider::find_reliable(const Query& query) {
  Provider provider;
  // Some providers have device memory and atomics, but not together. The one that was asked for comes first.
  for (const std::uint64_t caps : {FI_HMEM | FI_RMA | FI_ATOMIC, FI_HMEM | FI_RMA, FI_RMA | FI_ATOMIC, FI_RMA, 0ULL}) {
    if ((caps & FI_HMEM) == 0 || query.device_memory) provider.info_ = first_fit(query, FI_EP_RDM, FI_TAGGED | caps);
    if (provider) break;
  }
  return provider;
}

void Provider::throw_missing(const Query& query) {
  if (query.provider == "shm") check_shm_space();
  std::set<std::string> names;
  for (const fi_ep_type type : {FI_EP_RDM, FI_EP_DGRAM}) {
    const Info all = ask(hints_for({}, type, type == FI_EP_RDM ? FI_TAGGED : FI_MSG).get(), {});
    for (const fi_info* one = all.get(); one != nullptr; one = one->next) {
      if (query.domain.empty()) names.insert(one->fabric_attr->prov_name);
      if (!query.domain.empty())
        names.insert(one->fabric_attr->prov_name + std::string(" on ") + one->domain_attr->name);
    }
  }
  std::string message = "libfabric has no provider";
  if (!query.provider.empty()) message += " '" + query.provider + "'";
  if (!query.domain.empty()) message += " with a domain '" + query.domain + "'";
  message += "; check that the device is there and up, and that FI_PROVIDER does not hide it";
  for (const std::string& name : names) message += (name == *names.begin() ? ", or choose from " : ", ") + name;
  throw Error(Status::unsupported, message);
}

std::shared_ptr<fi_info> Provider::endpoint_info() const {
  if (!is_verbs_rxm()) return info_;
  // rxm shares its receive queue if the list of providers mentions tcp, even only to exclude it. The other way to ask
  // is FI_OFI_RXM_USE_SRX, but setenv is not safe among threads, and would change every other use of libfabric.
  Info info = own(::fi_dupinfo(info_.get()));
  std::free(std::exchange(info->fabric_attr->prov_name, copy_of("verbs;ofi_rxm;^tcp")));
  return info;
}

bool Provider::has_atomics() const {
  if ((info_->caps & FI_ATOMIC) == 0) return false;
  const auto fabric =
      open_fid<fid_fabric>(name(), [&](auto made) { return ::fi_fabric(info_->fabric_attr, made, nullptr); });
  const auto domain =
      open_fid<fid_domain>(name(), [&](auto made) { return ::fi_domain(fabric.get(), info_.get(), made, nullptr); });
  const auto has = [&](fi_op op, std::uint64_t form) {
    fi_atomic_attr limits{};
    return ::fi_query_atomic(domain.get(), FI_UINT64, op, &limits, form) == 0;
  };
  return has(FI_SUM, FI_FETCH_ATOMIC) && has(FI_ATOMIC_WRITE, FI_FETCH_ATOMIC) && has(FI_CSWAP, FI_COMPARE_ATOMIC);
}

}  // namespace hetcomm::detail::ofi
