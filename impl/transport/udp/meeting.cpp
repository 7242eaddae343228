#include "transport/udp/meeting.hpp"

#include <netinet/in.h>

#include <hetcomm/result.hpp>

#include "os/system.hpp"

namespace hetcomm::detail {
namespace {

// Strangers can keep a socket from ever being empty.
constexpr int most_reads = 1024;

/// Only this user's sockets can share the port.
void bind_shared(int socket, const os::SocketAddress& address) {
  if (address.family() == AF_INET6) os::set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 1);
  os::set_option(socket, SOL_SOCKET, SO_REUSEPORT, 1);
  if (::bind(socket, address.get(), address.size) != 0) os::throw_error("bind the UDP port of " + address.text());
}

/// Throws away what has come. True if there was anything.
bool discard_datagrams(int socket) noexcept {
  int count = 0;
  while (count < most_reads && ::recv(socket, nullptr, 0, MSG_DONTWAIT) >= 0) ++count;
  return count != 0;
}

class Caller final : public Meeting {
 public:
  Caller(const Hello& hello, bool is_behind_nat) noexcept : hello_(hello), is_behind_nat_(is_behind_nat) {}

  bool establish(int socket) override {
    if (discard_datagrams(socket)) return true;
    if (!backoff_.is_over()) return false;
    os::send_some(socket, hello_);
    backoff_.pause();
    return false;
  }

  [[nodiscard]] bool needs_keep_alives() const noexcept override { return is_behind_nat_; }

 private:
  Hello hello_;
  bool is_behind_nat_;
  Backoff backoff_{std::chrono::milliseconds(1), std::chrono::milliseconds(50)};
};

}  // namespace

class SharedPort::Host final : public Meeting {
 public:
  Host(std::weak_ptr<SharedPort> port, const Hello& hello, std::shared_ptr<Guest> guest, const os::SocketAddress& here)
      : port_(std::move(port)), hello_(hello), guest_(std::move(guest)), here_(here) {}

  // Its answer may be lost, so it goes on answering until the handshake is over.
  bool establish(int socket) override {
    const bool is_asked = is_connected_ ? discard_datagrams(socket) : connect(socket);
    if (is_asked) ::send(socket, nullptr, 0, MSG_DONTWAIT | MSG_NOSIGNAL);
    return false;
  }

  [[nodiscard]] bool is_hello(const Hello& datagram) const noexcept override { return datagram == hello_; }

 private:
  bool connect(int socket) {
    if (const std::shared_ptr<SharedPort> port = port_.lock()) port->read_hellos();
    if (!guest_->source) return false;
    bind_shared(socket, here_);
    if (::connect(socket, guest_->source->get(), guest_->source->size) != 0) {
      throw Error(Status::disconnected, "there is no route to the peer's UDP port, " + guest_->source->text());
    }
    guest_->own_port.reset();
    discard_datagrams(socket);  // Anybody's may have come in between.
    return is_connected_ = true;
  }

  std::weak_ptr<SharedPort> port_;  // An endpoint must not keep it open: it would take a later listener's hellos.
  Hello hello_;
  std::shared_ptr<Guest> guest_;
  os::SocketAddress here_;
  bool is_connected_ = false;
};

SharedPort::SharedPort(const os::SocketAddress& address) : socket_(os::open_socket(address.family(), SOCK_DGRAM)) {
  bind_shared(socket_.get(), address);
}

bool SharedPort::can_be_shared() const {
  const os::SocketAddress here = os::SocketAddress::local_of(socket_.get());
  const os::Fd trial = os::open_socket(here.family(), SOCK_DGRAM);
  try {
    bind_shared(trial.get(), here);
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::unique_ptr<Meeting> SharedPort::expect(const Hello& hello, int link, bool keeps_port) {
  std::erase_if(expected_, [](const auto& entry) { return entry.second.expired(); });
  const auto guest = std::make_shared<Guest>(Guest{os::SocketAddress::peer_of(link).with_port(0)});
  expected_.emplace(hello, guest);
  if (keeps_port) guest->own_port = shared_from_this();
  return std::make_unique<Host>(weak_from_this(), hello, guest, os::SocketAddress::local_of(link).with_port(number()));
}

// A hello for another process that shares the listener is lost here, and comes again.
void SharedPort::read_hellos() {
  for (int count = 0; count < most_reads; ++count) {
    Hello hello{};
    os::SocketAddress from;
    const ssize_t size =
        ::recvfrom(socket_.get(), hello.data(), hello.size(), MSG_DONTWAIT | MSG_TRUNC, from.get(), &from.size);
    if (size < 0) return;
    const auto entry = std::cmp_equal(size, hello.size()) ? expected_.find(hello) : expected_.end();
    const std::shared_ptr<Guest> guest = entry != expected_.end() ? entry->second.lock() : nullptr;
    if (!guest || from.with_port(0).text() != guest->host.text()) continue;
    guest->source = from;
    expected_.erase(entry);
  }
}

std::unique_ptr<Meeting> meet_listener(const Hello& hello, bool is_behind_nat) {
  return std::make_unique<Caller>(hello, is_behind_nat);
}

}  // namespace hetcomm::detail
