#include "contenders/mpi_path.hpp"

#include <dlfcn.h>
#include <ifaddrs.h>
#include <linux/tcp.h>
#include <mpi.h>
#include <netinet/in.h>

#include <array>
#include <cstring>
#include <memory>

#include "contenders/ucx_devices.hpp"

namespace hetbench {
namespace {

constexpr int probe_size = 64 << 10;

UcxLanes lanes;

template <class Function>
Function* in_ucx(const char* name) {
  void* const library = dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD);
  return reinterpret_cast<Function*>(dlsym(library != nullptr ? library : RTLD_NEXT, name));
}

/// How every component of Open MPI begins, in version 2.1 of its component architecture, which releases 2 to 5 have.
struct Component {
  std::array<int, 3> architecture;
  std::array<char, 16> project;
  std::array<int, 3> project_version;
  std::array<char, 32> framework;
  std::array<int, 3> framework_version;
  std::array<char, 64> name;
};

/// Empty unless it is a component of that framework, with that layout.
std::string name_of(const void* address, std::string_view framework) {
  const auto* const component = static_cast<const Component*>(address);
  if (component == nullptr || component->architecture[0] != 2 || component->architecture[1] != 1) return {};
  return component->framework.data() == framework ? component->name.data() : "";
}

std::string selected_layer() {
  const std::string pml = name_of(dlsym(RTLD_DEFAULT, "mca_pml_base_selected_component"), "pml");
  const auto* const mtl = static_cast<void* const*>(dlsym(RTLD_DEFAULT, "ompi_mtl_base_selected_component"));
  if (pml == "cm" && mtl != nullptr) return name_of(*mtl, "mtl");
  return pml == "ob1" ? "" : pml;
}

/// By the descriptor of each TCP connection of this process.
std::map<int, std::uint64_t> bytes_received() {
  std::map<int, std::uint64_t> counts;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int descriptor = std::stoi(entry.path().filename());
    tcp_info facts{};
    socklen_t size = sizeof facts;
    if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &facts, &size) == 0) {
      counts[descriptor] = facts.tcpi_bytes_received;
    }
  }
  return counts;
}

bool is_same_host(const sockaddr& one, const sockaddr& other) {
  if (one.sa_family != other.sa_family) return false;
  if (one.sa_family == AF_INET) {
    return reinterpret_cast<const sockaddr_in&>(one).sin_addr.s_addr ==
           reinterpret_cast<const sockaddr_in&>(other).sin_addr.s_addr;
  }
  return IN6_ARE_ADDR_EQUAL(&reinterpret_cast<const sockaddr_in6&>(one).sin6_addr,
                            &reinterpret_cast<const sockaddr_in6&>(other).sin6_addr);
}

std::string interface_of(int socket) {
  sockaddr_storage own{};
  socklen_t size = sizeof own;
  ifaddrs* first = nullptr;
  if (getsockname(socket, reinterpret_cast<sockaddr*>(&own), &size) != 0 || getifaddrs(&first) != 0) return "unknown";
  const std::shared_ptr<ifaddrs> list(first, freeifaddrs);
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr != nullptr && is_same_host(*each->ifa_addr, reinterpret_cast<sockaddr&>(own))) {
      return each->ifa_name;
    }
  }
  return "unknown";
}

}  // namespace

MpiPath MpiPath::find() {
  MpiPath path;
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm pair = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank < 2 ? 0 : MPI_UNDEFINED, rank, &pair);
  if (pair == MPI_COMM_NULL) return path;
  path.is_known_ = true;
  path.layer_ = selected_layer();
  path.is_on_one_host_ = is_on_one_host(pair);

  // No message is sent before its receiver has taken its counts.
  std::map<int, std::uint64_t> before = bytes_received();
  MPI_Barrier(pair);
  std::vector<char> message(probe_size);
  MPI_Sendrecv_replace(message.data(), probe_size, MPI_BYTE, 1 - rank, 0, 1 - rank, 0, pair, MPI_STATUS_IGNORE);
  for (const auto& [socket, count] : bytes_received()) {
    // A library may spread a message over several connections.
    if (count >= before[socket] + probe_size / 4) path.interface_ = interface_of(socket);
  }
  MPI_Comm_free(&pair);
  return path;
}

void MpiPath::describe(const Place& place, Outcome& outcome) const {
  if (!is_known_) return;
  if (!lanes.empty() && (layer_ == "ucx" || dlsym(RTLD_DEFAULT, "mca_pml") == nullptr)) {
    lanes.describe(place, outcome);
    outcome.transport = "ucx over " + outcome.transport;
  } else if (!interface_.empty()) {
    outcome.transport = layer_.empty() ? "tcp" : layer_ + " over tcp";
    describe_tcp(place, interface_, outcome);
  } else if (is_on_one_host_) {
    outcome.transport = layer_.empty() ? "shm" : layer_;
  } else {
    const bool has_adapter = describe_open_adapters(place, outcome);
    outcome.transport = !layer_.empty() ? layer_ : has_adapter ? "rdma" : "unknown";
  }
}

bool is_on_one_host(MPI_Comm pair) {
  MPI_Comm neighbours = MPI_COMM_NULL;
  int count = 0;
  MPI_Comm_split_type(pair, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &neighbours);
  MPI_Comm_size(neighbours, &count);
  MPI_Comm_free(&neighbours);
  return count > 1;
}

}  // namespace hetbench

/// An MPI library keeps its UCX endpoints to itself. The worker exports this in place of UCX's, to ask UCX about each
/// as it is made. No transfer passes through here.
extern "C" [[gnu::visibility("default")]] signed char ucp_ep_create(void* worker, const void* params, void** endpoint) {
  using namespace hetbench;
  const signed char status = in_ucx<decltype(ucp_ep_create)>("ucp_ep_create")(worker, params, endpoint);
  if (status == 0) lanes.add([&](FILE* stream) { in_ucx<void(void*, FILE*)>("ucp_ep_print_info")(*endpoint, stream); });
  return status;
}
