// Plain sockets, and networks of the suite's own. Nothing here reaches beyond loopback or a namespace that it made.
#pragma once

#include <sys/socket.h>

#include <string>
#include <vector>

#include "support/peer.hpp"
#include "support/process.hpp"

namespace hetcomm::conformance {

/// The parts of "scheme://host:port?options". The host has no brackets.
struct HostAndPort {
  explicit HostAndPort(const std::string& address);
  std::string host;
  std::string port;
};

/// The current transport's address on another host and port.
std::string address_at(const std::string& host_and_port);

bool is_ipv6();

/// Throws NotAvailable if the current transport needs IPv6 and the kernel has none. It does not ask the library.
void require_address_family();

/// The same if it needs an RDMA device and the kernel has none; with `real`, if the device is emulated.
void require_rdma_device(bool real = false);

/// Throws Unsupported if the current transport encrypts its handshake.
void require_plain_handshake();

/// An address that can be named before anyone listens on it, and that no other program can take meanwhile.
class ReservedAddress {
 public:
  ReservedAddress();
  [[nodiscard]] const std::string& get() const { return address_; }

 private:
  Descriptor placeholder_;
  std::string address_;
};

/// A socket of this process on which others can reach it.
struct OpenSocket {
  int fd = -1;
  int type = 0;
  sockaddr_storage address{};
  socklen_t length = sizeof(sockaddr_storage);

  /// Numeric; empty for a Unix socket.
  [[nodiscard]] std::string host() const;
  [[nodiscard]] std::string port() const;
  /// Connects without the library.
  [[nodiscard]] Descriptor connect() const;
};

OpenSocket describe_socket(int fd);

/// Where a TCP socket on this numeric host and port would be. It has no descriptor.
OpenSocket tcp_socket_at(const std::string& host, const std::string& port);

/// A TCP socket on a free port of a numeric host. Throws NotAvailable.
Descriptor bind_any_port(const std::string& host);

/// The sockets that listen in this process now and are not among `known`, as those inherited would be.
std::vector<OpenSocket> listening_sockets(const std::vector<OpenSocket>& known = {});

/// The connected TCP sockets of this process that are not among `known`.
std::vector<int> tcp_connections(const std::vector<int>& known = {});

/// Resets one of them, as a firewall may.
void reset_connection(int socket);

/// Moves this process, which must have one thread, to a new network with only loopback. Throws NotAvailable.
void enter_own_network();

/// Runs `ip` commands, one to a line. Throws NotAvailable if the kernel refuses.
void configure_network(const std::string& commands);

/// Joins this process's own network, as 10.77.0.1, to that of a peer which calls the second and becomes 10.77.0.2.
void link_to(Peer& far);
void become_far_host(const Side& near);

/// Gives `nft` these commands. Throws NotAvailable.
void filter_packets(const std::string& commands);

/// Makes this network drop every packet without a word, or only those to and from a TCP port. Throws NotAvailable.
void silence_network(const std::string& port = {});
void end_silence();

}  // namespace hetcomm::conformance
