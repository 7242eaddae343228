// Choosing a libfabric provider, and what must be known about it.
#pragma once

#include <rdma/fabric.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include <hetcomm/options.hpp>

#include "protocol/rdma.hpp"

namespace hetcomm::detail::ofi {

template <class Object>
void close_fid(Object* object) noexcept {
  ::fi_close(&object->fid);
}
template <class Object>
using Fid = Owned<Object, close_fid<Object>>;

/// Throws Error as "libfabric cannot <action>: <cause>" if `result` is negative, with the cure where one is known.
/// It allocates only then, so that nothing is thrown between two calls that a provider needs together.
void check(long result, std::string_view action, std::string_view object = {});

/// Throws Error unless a few descriptors are free. libfabric takes a lack of them for a missing provider or peer.
void check_spare_descriptors();

/// Owns what `open(Object**)` makes. Throws Error.
template <class Object, class Open>
Fid<Object> open_fid(std::string_view what, Open open) {
  Object* object = nullptr;
  check(open(&object), "open ", what);
  return Fid<Object>(object);
}

/// Runs `step`, and undoes what it does to signal handlers. Providers install theirs once, so only the first step of
/// each `name` is watched: a later one could only undo what the application does meanwhile.
void keeping_signal_handlers(const std::string& name, const std::function<void()>& step);

/// What the address asks for. An empty field leaves the choice to libfabric.
struct Query {
  std::string provider;
  std::string domain;
  std::string host;            ///< The numeric address of the interface to prefer.
  bool device_memory = false;  ///< Prefer a provider that has FI_HMEM. That slows some of them for host memory.
};

/// One kind of endpoint of one provider.
class Provider {
 public:
  /// The most capable one that fits, on RDM endpoints if `delivery` is reliable and otherwise on DGRAM. May be empty.
  static Provider find(const Query& query, Delivery delivery);
  /// Throws the Error for a query that nothing fits.
  [[noreturn]] static void throw_missing(const Query& query);

  explicit operator bool() const noexcept { return info_ != nullptr; }
  [[nodiscard]] fi_info& info() const noexcept { return *info_; }

  /// "tcp;ofi_rxm".
  [[nodiscard]] std::string name() const { return info_->fabric_attr->prov_name; }
  [[nodiscard]] bool reliable() const noexcept { return info_->ep_attr->type == FI_EP_RDM; }
  [[nodiscard]] bool needs(int mr_mode) const noexcept { return (info_->domain_attr->mr_mode & mr_mode) != 0; }
  [[nodiscard]] bool has_rma() const noexcept { return (info_->caps & FI_RMA) != 0; }
  [[nodiscard]] bool has_device_memory() const noexcept { return (info_->caps & FI_HMEM) != 0; }
  /// Asks the domain, since some providers list atomics and then refuse them. Throws Error.
  [[nodiscard]] bool has_atomics() const;

  /// The `shm` provider. Its peers share locks and named files, and copy to and from each other's private memory.
  [[nodiscard]] bool is_shm() const noexcept { return info_->ep_attr->protocol == FI_PROTO_SHM; }

  [[nodiscard]] bool is_verbs_rxm() const noexcept {
    return std::string_view(info_->fabric_attr->prov_name) == "verbs;ofi_rxm";
  }
  [[nodiscard]] bool is_tcp() const noexcept {
    const std::string_view name = info_->fabric_attr->prov_name;
    return name.starts_with("tcp") || name.starts_with("net");
  }

  /// What to give `fi_endpoint`.
  [[nodiscard]] std::shared_ptr<fi_info> endpoint_info() const;

 private:
  static Provider find_reliable(const Query& query);

  std::shared_ptr<fi_info> info_;
};

}  // namespace hetcomm::detail::ofi
