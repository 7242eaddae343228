#include "transport/ofi/provider.hpp"

#include <rdma/fi_atomic.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>
#include <sys/resource.h>

#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>

#include "os/signals.hpp"

namespace hetcomm::detail::ofi {
namespace {

using Info = std::shared_ptr<fi_info>;

constexpr std::uint32_t api_version = FI_VERSION(1, 9);

Info own(fi_info* info) {
  if (info == nullptr) throw std::bad_alloc();
  return {info, ::fi_freeinfo};
}

/// Null if nothing fits. `host` may be empty.
Info ask(const fi_info* hints, const std::string& host) {
  fi_info* found = nullptr;
  keeping_signal_handlers("fi_getinfo", [&] {
    ::fi_getinfo(api_version, host.empty() ? nullptr : host.c_str(), nullptr, host.empty() ? 0 : FI_SOURCE, hints,
                 &found);
  });
  if (found == nullptr) return nullptr;
  const Info all = own(found);
  // Not every provider heeds the name of a domain.
  const char* const domain = hints->domain_attr->name;
  while (found != nullptr && domain != nullptr && std::strcmp(found->domain_attr->name, domain) != 0)
    found = found->next;
  return found != nullptr ? Info(all, found) : nullptr;
}

Info hints_for(const Wish& wish, fi_ep_type type, std::uint64_t caps) {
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
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS | (wish.provider == "shm" ? FI_ORDER_WAS : 0);
  }
  // Datagrams come from the provider under a layered one.
  const std::string name = reliable ? wish.provider : wish.provider.substr(0, wish.provider.find(';'));
  if (!name.empty()) hints->fabric_attr->prov_name = ::strdup(name.c_str());
  // Verbs lists each device again for datagrams, and one address must serve for both deliveries.
  const bool suffixed = !reliable && name == "verbs" && !wish.domain.ends_with("-dgram");
  if (!wish.domain.empty()) domain.name = ::strdup((wish.domain + (suffixed ? "-dgram" : "")).c_str());
  return hints;
}

bool is_addressed_by_ip(const fi_info& info) {
  return info.addr_format == FI_SOCKADDR || info.addr_format == FI_SOCKADDR_IN || info.addr_format == FI_SOCKADDR_IN6;
}

Info first_fit(const Wish& wish, fi_ep_type type, std::uint64_t caps) {
  const Info hints = hints_for(wish, type, caps);
  Info any = ask(hints.get(), {});
  if (!any || wish.host.empty() || !is_addressed_by_ip(*any)) return any;
  // The peers may have met on an interface that is not the fabric's, such as a cluster's management network.
  const Info same_interface = ask(hints.get(), wish.host);
  return same_interface ? same_interface : any;
}

}  // namespace

void check(long result, const std::string& action) {
  if (result >= 0) return;
  const int error = static_cast<int>(-result);
  std::string message = "libfabric cannot " + action + ": " + ::fi_strerror(error);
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

Provider Provider::find(const Wish& wish, Delivery delivery) {
  Provider provider;
  if (delivery == Delivery::unreliable) {
    provider.info_ = first_fit(wish, FI_EP_DGRAM, FI_MSG);
    return provider;
  }
  for (const std::uint64_t access : {FI_RMA | FI_ATOMIC, FI_RMA, 0ULL}) {
    if (wish.device_memory) provider.info_ = first_fit(wish, FI_EP_RDM, FI_TAGGED | FI_HMEM | access);
    if (!provider) provider.info_ = first_fit(wish, FI_EP_RDM, FI_TAGGED | access);
    if (provider) break;
  }
  return provider;
}

void Provider::throw_missing(const Wish& wish) {
  std::set<std::string> names;
  for (const fi_ep_type type : {FI_EP_RDM, FI_EP_DGRAM}) {
    const Info all = ask(hints_for({}, type, type == FI_EP_RDM ? FI_TAGGED : FI_MSG).get(), {});
    for (const fi_info* one = all.get(); one != nullptr; one = one->next) {
      if (wish.domain.empty()) names.insert(one->fabric_attr->prov_name);
      if (!wish.domain.empty())
        names.insert(one->fabric_attr->prov_name + std::string(" on ") + one->domain_attr->name);
    }
  }
  std::string message = "libfabric has no provider";
  if (!wish.provider.empty()) message += " '" + wish.provider + "'";
  if (!wish.domain.empty()) message += " with a domain '" + wish.domain + "'";
  message += "; check that the device is there and up, and that FI_PROVIDER does not hide it";
  for (const std::string& name : names) message += (name == *names.begin() ? ", or choose from " : ", ") + name;
  throw Error(Status::unsupported, message);
}

bool Provider::may_crash_at_end() const noexcept {
  const char* const shares = std::getenv("FI_OFI_RXM_USE_SRX");
  return is_verbs_rxm() && (shares == nullptr || std::string_view(shares) != "1");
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
