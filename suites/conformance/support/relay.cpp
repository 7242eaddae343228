#include "support/relay.hpp"

#include <poll.h>

#include <array>

namespace hetcomm::conformance {

Relay::Relay(std::vector<OpenSocket> listeners, Edit edit)
    : listeners_(std::move(listeners)),
      edit_(std::move(edit)),
      door_(bind_any_port(listeners_.front().host())),
      bound_(describe_socket(door_.get())) {
  if (current().transport->resolves_to == "udp") {
    datagrams_ = Descriptor(system_call(::socket(bound_.address.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0)));
    system_call(::bind(datagrams_.get(), reinterpret_cast<const sockaddr*>(&bound_.address), bound_.length));
  }
  system_call(::listen(door_.get(), SOMAXCONN));
  thread_ = std::jthread([this](const std::stop_token& stop) { record_failures([&] { run(stop); }); });
}

std::string Relay::address() const {
  return address_at((is_ipv6() ? "[" + bound_.host() + "]" : bound_.host()) + ":" + bound_.port());
}

std::vector<Relay::Stream> Relay::finish() {
  thread_ = {};
  sockets_.clear();
  return std::move(streams_);
}

void Relay::run(const std::stop_token& stop) {
  std::vector<pollfd> watches{{door_.get(), POLLIN, 0}, {datagrams_.get(), POLLIN, 0}};
  while (!stop.stop_requested()) {
    if (::poll(watches.data(), watches.size(), static_cast<int>(moment.count())) <= 0) continue;
    for (std::size_t from = 0; from < sockets_.size(); ++from) {
      if (pollfd& watch = watches[from + 2]; watch.revents != 0 && !forward(from)) watch.fd = -1;
    }
    if (watches[1].revents != 0) forward_datagram();
    if (watches[0].revents == 0) continue;
    for (const bool from_connector : {true, false}) {
      sockets_.push_back(from_connector
                             ? Descriptor(system_call(::accept4(door_.get(), nullptr, nullptr, SOCK_CLOEXEC)))
                             : listeners_[sockets_.size() / 2 % listeners_.size()].connect());
      streams_.push_back({from_connector});
      watches.push_back({sockets_.back().get(), POLLIN, 0});
    }
  }
}

void Relay::forward_datagram() {
  std::vector<char> bytes(64 << 10);
  OpenSocket from;
  const ssize_t got = ::recvfrom(datagrams_.get(), bytes.data(), bytes.size(), 0,
                                 reinterpret_cast<sockaddr*>(&from.address), &from.length);
  if (got < 0) return;
  const bool is_answer = from.port() == listeners_.front().port();
  if (!is_answer) last_sender_ = from;
  const OpenSocket& to = is_answer ? last_sender_ : listeners_.front();
  ::sendto(datagrams_.get(), bytes.data(), got, 0, reinterpret_cast<const sockaddr*>(&to.address), to.length);
}

bool Relay::forward(std::size_t from) {
  const int to = sockets_[from ^ 1].get();
  std::array<char, 4096> piece{};
  const ssize_t got = ::recv(sockets_[from].get(), piece.data(), piece.size(), 0);
  if (got <= 0) {
    ::shutdown(to, SHUT_WR);
    return false;
  }
  std::string& seen = streams_[from].bytes;
  for (ssize_t i = 0; edit_ && i < got; ++i) edit_(seen.size() + i, piece.at(i));
  seen.append(piece.data(), got);
  return ::send(to, piece.data(), got, MSG_NOSIGNAL) == got;
}

}  // namespace hetcomm::conformance
