// Providers that need an adapter, played by libfabric's tcp. This stands before libfabric, linked into a test or by
// LD_PRELOAD. Each is asked for by its name, and differs from tcp as the real one does:
//
//   cxi   Memory is bound to an endpoint, which will not close before that memory has. No read is ordered after a
//   write. efa   Nor is one here. It has device memory together with atomics only from version 1.18 of the API on. opx
//   Its addresses have FI_NAME_MAX bytes. psm3  It is listed first if no provider is named, and ends the process.
//
// STAND_IN_VERSION is the minor version of the library. STAND_IN_LOG names a file that gets a line for each event.
#include <dlfcn.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

namespace {

constexpr char last_byte_of_address = 0x5a;

std::string setting(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

void log(const std::string& line) { std::ofstream(setting("STAND_IN_LOG"), std::ios::app) << line + '\n'; }

template <class Function>
Function* original(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(::dlsym(::dlopen("libfabric.so.1", RTLD_NOW), name));
}

void rename(fi_fabric_attr& fabric, const char* name) { std::free(std::exchange(fabric.prov_name, ::strdup(name))); }
bool is_played(std::string_view name) { return name == "cxi" || name == "efa" || name == "opx"; }

/// The table of calls that tcp has for one kind of object, which `tag` tells from others of that type; and ours.
template <class Table, char tag = 0>
struct Calls {
  static inline Table tcp, ours;
  template <class Change>
  static void replace(Table*& table, Change change) {
    static std::once_flag once;
    std::call_once(once, [&] {
      ours = tcp = *table;
      change(ours);
    });
    table = &ours;
  }
};
using RegionCalls = Calls<fi_ops, 'r'>;
using EndpointCalls = Calls<fi_ops, 'e'>;

std::mutex mutex;
std::map<const fid*, const fid*> endpoint_of_region;

std::shared_ptr<fi_info> as_tcp(const fi_info* info) {
  std::shared_ptr<fi_info> copy(::fi_dupinfo(info), ::fi_freeinfo);
  rename(*copy->fabric_attr, "tcp;ofi_rxm");
  copy->caps &= ~FI_HMEM;
  copy->domain_attr->mr_mode &= ~FI_MR_ENDPOINT;
  return copy;
}

int register_memory(fid* domain, const void* start, std::size_t size, std::uint64_t access, std::uint64_t offset,
                    std::uint64_t key, std::uint64_t flags, fid_mr** made, void* context) {
  const int error = Calls<fi_ops_mr>::tcp.reg(domain, start, size, access, offset, key, flags, made, context);
  if (error != 0) return error;
  RegionCalls::replace((*made)->fid.ops, [](fi_ops& calls) {
    calls.control = [](fid* /*region*/, int /*command*/, void* /*argument*/) { return 0; };
    calls.bind = [](fid* region, fid* endpoint, std::uint64_t /*flags*/) {
      log("memory bound");
      const std::scoped_lock lock(mutex);
      endpoint_of_region[region] = endpoint;
      return 0;
    };
    calls.close = [](fid* region) {
      const std::scoped_lock lock(mutex);
      endpoint_of_region.erase(region);
      return RegionCalls::tcp.close(region);
    };
  });
  return 0;
}

int close_endpoint(fid* endpoint) {
  const std::scoped_lock lock(mutex);
  for (const auto& [region, holder] : endpoint_of_region) {
    if (holder != endpoint) continue;
    log("endpoint busy");
    return -FI_EBUSY;
  }
  log("endpoint closed");
  return EndpointCalls::tcp.close(endpoint);
}

void watch_writes(fi_ops_rma& calls) {
  calls.write = [](auto... arguments) {
    log("write unconfirmed");
    return Calls<fi_ops_rma>::tcp.write(arguments...);
  };
  calls.inject = [](auto... arguments) {
    log("write unconfirmed");
    return Calls<fi_ops_rma>::tcp.inject(arguments...);
  };
  calls.writemsg = [](fid_ep* endpoint, const fi_msg_rma* request, std::uint64_t flags) {
    static std::once_flag once;
    if ((flags & FI_DELIVERY_COMPLETE) == 0) log("write unconfirmed");
    std::call_once(once, log, "write made");
    return Calls<fi_ops_rma>::tcp.writemsg(endpoint, request, flags);
  };
}

int get_long_name(fid* endpoint, void* name, std::size_t* size) {
  std::size_t room = std::exchange(*size, FI_NAME_MAX);
  if (room < FI_NAME_MAX) return -FI_ETOOSMALL;
  std::memset(name, last_byte_of_address, FI_NAME_MAX);
  return Calls<fi_ops_cm>::tcp.getname(endpoint, name, &room);
}

int open_endpoint(fid_domain* domain, fi_info* info, fid_ep** made, void* context) {
  if ((info->caps & FI_HMEM) != 0) log("device memory");
  if (const int error = Calls<fi_ops_domain>::tcp.endpoint(domain, as_tcp(info).get(), made, context)) return error;
  EndpointCalls::replace((*made)->fid.ops, [](fi_ops& calls) { calls.close = close_endpoint; });
  Calls<fi_ops_rma>::replace((*made)->rma, watch_writes);
  if (std::string_view(info->fabric_attr->prov_name) == "opx") {
    Calls<fi_ops_cm>::replace((*made)->cm, [](fi_ops_cm& calls) { calls.getname = get_long_name; });
  }
  return 0;
}

int open_addresses(fid_domain* domain, fi_av_attr* attributes, fid_av** made, void* context) {
  if (const int error = Calls<fi_ops_domain>::tcp.av_open(domain, attributes, made, context)) return error;
  Calls<fi_ops_av>::replace((*made)->ops, [](fi_ops_av& calls) {
    calls.insert = [](fid_av* vector, const void* name, auto... rest) {
      if (static_cast<const char*>(name)[FI_NAME_MAX - 1] == last_byte_of_address) log("whole address");
      return Calls<fi_ops_av>::tcp.insert(vector, name, rest...);
    };
  });
  return 0;
}

int open_domain(fid_fabric* fabric, fi_info* info, fid_domain** made, void* context) {
  if (const int error = Calls<fi_ops_fabric>::tcp.domain(fabric, as_tcp(info).get(), made, context)) return error;
  Calls<fi_ops_mr>::replace((*made)->mr, [](fi_ops_mr& calls) { calls.reg = register_memory; });
  Calls<fi_ops_domain>::replace((*made)->ops, [](fi_ops_domain& calls) {
    calls.endpoint = open_endpoint;
    calls.av_open = open_addresses;
  });
  return 0;
}

bool refuses(const std::string& name, std::uint32_t version, const fi_info& hints) {
  const bool has_device_memory = name == "efa" && (version >= FI_VERSION(1, 18) || (hints.caps & FI_ATOMIC) == 0);
  return version > ::fi_version() || ((hints.caps & FI_HMEM) != 0 && !has_device_memory) ||
         (name != "opx" && (hints.tx_attr->msg_order & (FI_ORDER_RAW | FI_ORDER_RMA_RAW)) != 0) ||
         (name == "cxi" && (hints.domain_attr->mr_mode & FI_MR_ENDPOINT) == 0);
}

}  // namespace

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

std::uint32_t fi_version() {
  const std::string minor = setting("STAND_IN_VERSION");
  return minor.empty() ? original(fi_version, "fi_version")() : FI_VERSION(1, std::stoi(minor));
}

int fi_getinfo(std::uint32_t version, const char* node, const char* service, std::uint64_t flags, const fi_info* hints,
               fi_info** found) {
  const auto ask = [&](const fi_info* asked) {
    const std::uint32_t known = std::min(version, original(fi_version, "fi_version")());
    return original(fi_getinfo, "fi_getinfo")(known, node, service, flags, asked, found);
  };
  if (hints == nullptr) return ask(nullptr);
  const std::string name = hints->fabric_attr->prov_name != nullptr ? hints->fabric_attr->prov_name : "";
  if (!is_played(name)) {
    if (const int error = ask(hints); error != 0 || !name.empty()) return error;
    fi_info* const first = ::fi_dupinfo(*found);
    rename(*first->fabric_attr, "psm3");
    if (const char* domain = hints->domain_attr->name) {
      std::free(std::exchange(first->domain_attr->name, ::strdup(domain)));
    }
    first->next = std::exchange(*found, first);
    return 0;
  }
  log("API 1." + std::to_string(FI_MINOR(version)));
  if (name == "cxi") log("networks " + setting("SLINGSHOT_VNIS"));
  if (refuses(name, version, *hints)) return -FI_ENODATA;
  if (const int error = ask(as_tcp(hints).get())) return error;
  for (fi_info* each = *found; each != nullptr; each = each->next) {
    rename(*each->fabric_attr, name.c_str());
    each->caps |= hints->caps & FI_HMEM;
    if (name != "opx") each->tx_attr->msg_order &= FI_ORDER_SAS;
    if (name == "cxi") each->domain_attr->mr_mode |= FI_MR_ENDPOINT;
  }
  return 0;
}

int fi_fabric(fi_fabric_attr* attributes, fid_fabric** made, void* context) {
  const std::string name = attributes->prov_name;
  if (name == "psm3") std::abort();
  std::string tcp = "tcp;ofi_rxm";
  fi_fabric_attr passed = *attributes;
  if (is_played(name)) passed.prov_name = tcp.data();
  if (const int error = original(fi_fabric, "fi_fabric")(&passed, made, context)) return error;
  if (is_played(name)) Calls<fi_ops_fabric>::replace((*made)->ops, [](auto& calls) { calls.domain = open_domain; });
  return 0;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop
