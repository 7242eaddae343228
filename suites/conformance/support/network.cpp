#include "support/network.hpp"

#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <system_error>

#include "support/peer.hpp"

namespace hetcomm::conformance {
namespace {

void write_process_file(const std::string& name, const std::string& text) {
  std::ofstream file("/proc/self/" + name);
  if (!(file << text << std::flush)) throw NotAvailable("a user namespace is not allowed to write its " + name);
}

void run_with_input(const std::vector<std::string>& arguments, const std::string& input, const std::string& purpose) {
  Tool tool(arguments);
  tool.write(input);
  tool.end_writing();
  if (tool.finish() != 0) throw NotAvailable("the kernel does not let " + arguments[0] + " " + purpose);
}

}  // namespace

OpenSocket describe_socket(int fd) {
  OpenSocket found{.fd = fd};
  socklen_t size = sizeof found.type;
  system_call(::getsockopt(fd, SOL_SOCKET, SO_TYPE, &found.type, &size));
  system_call(::getsockname(fd, reinterpret_cast<sockaddr*>(&found.address), &found.length));
  return found;
}

OpenSocket tcp_socket_at(const std::string& host, const std::string& port) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  must_hold(::getaddrinfo(host.c_str(), port.c_str(), &hints, &found) == 0, "the host is numeric");
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, &::freeaddrinfo);
  OpenSocket place{.type = SOCK_STREAM, .length = found->ai_addrlen};
  std::memcpy(&place.address, found->ai_addr, found->ai_addrlen);
  return place;
}

Descriptor bind_any_port(const std::string& host) {
  const OpenSocket place = tcp_socket_at(host, "0");
  Descriptor socket(::socket(place.address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (socket.get() < 0 || ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&place.address), place.length) != 0) {
    throw NotAvailable("this machine cannot bind " + host + ": " + std::generic_category().message(errno));
  }
  const int on = 1;
  system_call(::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on));
  return socket;
}

HostAndPort::HostAndPort(const std::string& address) {
  const std::size_t begin = address.find("://") + 3;
  const std::string authority = address.substr(begin, address.find('?') - begin);
  const std::size_t colon = authority.rfind(':');
  host = authority.starts_with('[') ? authority.substr(1, colon - 2) : authority.substr(0, colon);
  port = authority.substr(colon + 1);
}

std::string address_at(const std::string& host_and_port) {
  const std::string& address = current().transport->address;
  return address.substr(0, address.find("://") + 3) + host_and_port +
         address.substr(std::min(address.find('?'), address.size()));
}

bool is_ipv6() { return current().transport->address.find('[') != std::string::npos; }

void require_address_family() {
  if (is_ipv6()) bind_any_port("::1");
}

void require_rdma_device(bool real) {
  if (current().transport->address.find("verbs") == std::string::npos) return;
  std::error_code absent;
  const std::filesystem::directory_iterator first("/sys/class/infiniband", absent);
  if (first == end(first)) throw NotAvailable("this host has no RDMA device; ci/rdma-vm emulates one");
  if (current().transport->address.ends_with("mode=uc")) try {
      const Listener trial(current().transport->address);
    } catch (const Error& error) {
      if (std::string_view(error.what()).find("(UC)") != std::string_view::npos) throw NotAvailable(error.what());
    }
  // Only the kernel's software devices have a parent.
  if (real && exists(first->path() / "parent")) throw NotAvailable("time means nothing on an emulated RDMA device");
}

ReservedAddress::ReservedAddress() : address_(fresh_address()) {
  if (HostAndPort(address_).port != "0") return;
  // Bound but not listening: connections are refused, and a listener with SO_REUSEADDR may still take the port.
  placeholder_ = bind_any_port(HostAndPort(address_).host);
  address_.replace(address_.rfind(":0") + 1, 1, describe_socket(placeholder_.get()).port());
}

std::string OpenSocket::port() const {
  std::array<char, NI_MAXSERV> text{};
  ::getnameinfo(reinterpret_cast<const sockaddr*>(&address), length, nullptr, 0, text.data(), text.size(),
                NI_NUMERICSERV);
  return text.data();
}

std::string OpenSocket::host() const {
  std::array<char, NI_MAXHOST> text{};
  if (address.ss_family == AF_UNIX) return {};
  ::getnameinfo(reinterpret_cast<const sockaddr*>(&address), length, text.data(), text.size(), nullptr, 0,
                NI_NUMERICHOST);
  return text.data();
}

Descriptor OpenSocket::connect() const {
  Descriptor socket(system_call(::socket(address.ss_family, type | SOCK_CLOEXEC, 0)));
  system_call(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), length));
  return socket;
}

std::vector<OpenSocket> listening_sockets(const std::vector<OpenSocket>& known) {
  std::vector<OpenSocket> found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int fd = std::stoi(entry.path().filename());
    int listens = 0;
    socklen_t size = sizeof listens;
    if (::getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) != 0 || listens == 0) continue;
    if (std::ranges::find(known, fd, &OpenSocket::fd) == known.end()) found.push_back(describe_socket(fd));
  }
  return found;
}

std::vector<int> tcp_connections(const std::vector<int>& known) {
  std::vector<int> found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int fd = std::stoi(entry.path().filename());
    tcp_info info{};
    socklen_t size = sizeof info;
    if (::getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 && info.tcpi_state != TCP_LISTEN &&
        std::ranges::count(known, fd) == 0) {
      found.push_back(fd);
    }
  }
  return found;
}

void reset_connection(int socket) {
  const sockaddr nowhere{.sa_family = AF_UNSPEC};
  // ThreadSanitizer would take `connect` for the making of a new socket.
  system_call(::syscall(SYS_connect, socket, &nowhere, sizeof nowhere));
}

void require_plain_handshake() {
  if ((current().transport->reach & encrypted) != 0) throw Unsupported("its handshake cannot be read or imitated");
}

void enter_own_network() {
  if (::unshare(CLONE_NEWNET) != 0) {
    const std::string user = std::to_string(::geteuid());
    const std::string group = std::to_string(::getegid());
    if (::unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) {
      throw NotAvailable("no network namespace can be made (" + std::generic_category().message(errno) +
                         "): run as root, or allow user namespaces");
    }
    // As the namespace's root, so that the programs which we start keep their rights over it.
    write_process_file("setgroups", "deny");
    write_process_file("uid_map", "0 " + user + " 1");
    write_process_file("gid_map", "0 " + group + " 1");
  }
  const Descriptor socket(system_call(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)));
  ifreq loopback{};
  std::string_view("lo").copy(loopback.ifr_name, IFNAMSIZ);
  loopback.ifr_flags = IFF_UP;
  if (::ioctl(socket.get(), SIOCSIFFLAGS, &loopback) != 0) throw NotAvailable("a new network cannot be configured");
}

void configure_network(const std::string& commands) {
  run_with_input({find_tool("ip", "iproute2"), "-batch", "-"}, commands + "\n", "make a veth pair");
}

void become_far_host(const Side& near) {
  enter_own_network();
  near.meet();
  configure_network("address add 10.77.0.2/24 dev far\nlink set far up");
  near.signal();
}

void link_to(Peer& far) {
  far.await();
  try {
    configure_network("link add near type veth peer name far netns " + std::to_string(far.process().id()) +
                      "\naddress add 10.77.0.1/24 dev near\nlink set near up");
  } catch (const NotAvailable&) {
    far.kill();
    throw;
  }
  far.meet();
}

void filter_packets(const std::string& commands) {
  run_with_input({find_tool("nft", "nftables"), commands}, "", "filter packets");
}

void end_silence() { filter_packets("delete table inet cut"); }

void silence_network(const std::string& port) {
  // On input, because a sender is told when its packet is dropped on output.
  std::string rules = "add table inet cut; add chain inet cut input { type filter hook input priority 0; }";
  for (const std::string end : {"sport", "dport"}) {
    rules += "; add rule inet cut input " + (port.empty() ? "" : "tcp " + end + " " + port) + " drop";
  }
  filter_packets(rules);
}

}  // namespace hetcomm::conformance
