// Makes Soft-RoCE behave as other adapters do. It stands before libibverbs, linked into a test or by LD_PRELOAD, and
// the environment says what it is to be like:
//
//   STAND_IN_LACKS_UC=DEVICE     That device has no unreliable connections, as Broadcom's and Intel's have none.
//   STAND_IN_LACKS_ATOMICS=1     No device has atomics.
//   STAND_IN_INLINE=N            A queue pair may have that much inline data. Broadcom's limit is 96.
//   STAND_IN_VIRTUAL_FUNCTION=1  Ports are InfiniBand's, and reach nobody without a global route header.
//   STAND_IN_PARTITIONS=1        Ports have the partition keys 0xffff, 0x0002, 0x0003 and 0x8003.
//   STAND_IN_LOG=FILE            Gets a line for each registration, and for what each queue pair is given.
#include <dlfcn.h>
#include <infiniband/verbs.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <string>

namespace {

constexpr std::array<std::uint16_t, 4> partitions{0xffff, 0x0002, 0x0003, 0x8003};

std::string setting(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}
bool is_set(const char* name) { return !setting(name).empty(); }

void log(const std::string& line) { std::ofstream(setting("STAND_IN_LOG"), std::ios::app) << line + '\n'; }

template <class Function>
Function* original(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(::dlsym(::dlopen("libibverbs.so.1", RTLD_NOW), name));
}

decltype(verbs_context::query_port) drivers_query_port = nullptr;

int query_port(ibv_context* context, std::uint8_t port, ibv_port_attr* attributes, std::size_t size) {
  const int error = drivers_query_port(context, port, attributes, size);
  if (is_set("STAND_IN_PARTITIONS")) attributes->pkey_tbl_len = partitions.size();
  if (is_set("STAND_IN_VIRTUAL_FUNCTION")) {
    attributes->link_layer = IBV_LINK_LAYER_INFINIBAND;
    attributes->flags |= IBV_QPF_GRH_REQUIRED;
  }
  return error;
}

}  // namespace

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

ibv_context* ibv_open_device(ibv_device* device) {
  ibv_context* const context = original(ibv_open_device, "ibv_open_device")(device);
  if (context == nullptr) return nullptr;
  drivers_query_port = verbs_get_ctx(context)->query_port;
  verbs_get_ctx(context)->query_port = query_port;
  return context;
}

int ibv_query_device(ibv_context* context, ibv_device_attr* attributes) {
  const int error = original(ibv_query_device, "ibv_query_device")(context, attributes);
  if (is_set("STAND_IN_LACKS_ATOMICS")) attributes->atomic_cap = IBV_ATOMIC_NONE;
  return error;
}

int ibv_query_pkey(ibv_context* context, std::uint8_t port, int index, __be16* key) {
  if (!is_set("STAND_IN_PARTITIONS")) return original(ibv_query_pkey, "ibv_query_pkey")(context, port, index, key);
  *key = htobe16(partitions.at(index));
  return 0;
}

int ibv_get_pkey_index(ibv_context* context, std::uint8_t port, __be16 key) {
  if (!is_set("STAND_IN_PARTITIONS")) return original(ibv_get_pkey_index, "ibv_get_pkey_index")(context, port, key);
  for (int index = 0; index < int{partitions.size()}; ++index) {
    if (partitions.at(index) == be16toh(key)) return index;
  }
  return -1;
}

ibv_qp* ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr* wish) {
  const bool lacks = wish->qp_type == IBV_QPT_UC && setting("STAND_IN_LACKS_UC") == domain->context->device->name;
  if (lacks || (is_set("STAND_IN_INLINE") && wish->cap.max_inline_data > std::stoul(setting("STAND_IN_INLINE")))) {
    errno = EINVAL;
    return nullptr;
  }
  const std::uint32_t inlined = wish->cap.max_inline_data;
  ibv_qp* const pair = original(ibv_create_qp, "ibv_create_qp")(domain, wish);
  if (pair != nullptr) pair->qp_context = reinterpret_cast<void*>(std::uintptr_t{inlined});  // NOLINT(*-int-to-ptr)
  return pair;
}

int ibv_modify_qp(ibv_qp* pair, ibv_qp_attr* attributes, int mask) {
  ibv_qp_attr passed = *attributes;
  if ((mask & IBV_QP_PKEY_INDEX) != 0) {
    log("inline " + std::to_string(reinterpret_cast<std::uintptr_t>(pair->qp_context)));
    log("pkey_index " + std::to_string(passed.pkey_index));
    passed.pkey_index = 0;
  }
  if ((mask & IBV_QP_AV) != 0) {
    log("sl " + std::to_string(passed.ah_attr.sl) + " tclass " + std::to_string(passed.ah_attr.grh.traffic_class));
  }
  if ((mask & IBV_QP_TIMEOUT) != 0) log("timeout " + std::to_string(passed.timeout));
  return original(ibv_modify_qp, "ibv_modify_qp")(pair, &passed, mask);
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* domain, void* start, std::size_t size, std::uint64_t iova, unsigned access) {
  log(std::string((access & IBV_ACCESS_RELAXED_ORDERING) != 0 ? "relaxed" : "strict") +
      ((access & IBV_ACCESS_REMOTE_ATOMIC) != 0 ? " with atomics" : ""));
  return original(ibv_reg_mr_iova2, "ibv_reg_mr_iova2")(domain, start, size, iova, access);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop
