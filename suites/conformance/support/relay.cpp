#include "support/relay.hpp"

#include <poll.h>

#include <array>

namespace hetcomm::conformance {

Relay::Relay(std::vector<OpenSocket> listeners, Edit edit)
    : listeners_(std::move(listeners)),
      edit_(std::move(edit)),
      door_(bind_any_port(listeners_.front().host())),
      bound_(describe_socket(door_.get())) {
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
  std::vector<pollfd> watches{{door_.get(), POLLIN, 0}};
  while (!stop.stop_requested()) {
    if (::poll(watches.data(), watches.size(), static_cast<int>(moment.count())) <= 0) continue;
    for (std::size_t from = 0; from < sockets_.size(); ++from) {
      if (pollfd& watch = watches[from + 1]; watch.revents != 0 && !forward(from)) watch.fd = -1;
    }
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
