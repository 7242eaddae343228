// sockets/{tcp,udp,unix}: one system call for each message, with no header, as both sides know the size.
#include <sys/epoll.h>
#include <sys/socket.h>

#include "contenders/adapter.hpp"
#include "contenders/path_mtu.hpp"
#include "contenders/socket_pair.hpp"
#include "performance/suites.hpp"

namespace hetbench {
namespace {

constexpr std::size_t largest_datagram = 65507;

class Sockets : public SocketPair {
 public:
  class Connection;
  class PolledConnection;

  using SocketPair::SocketPair;

  void require_connections() const {
    if (has_datagrams()) throw Unsupported("a UDP socket has no connection");
  }
  void require_survival() const { require_connections(); }
};

class Sockets::Connection {
 public:
  Connection(Sockets& sockets, const Layouts& layouts)
      : site_(sockets.site()), datagrams_(sockets.has_datagrams()), out_(site_, layouts.out), in_(site_, layouts.in) {
    if (datagrams_ && std::max(layouts.out.size, layouts.in.size) > largest_datagram) {
      throw Unsupported("a datagram holds at most " + std::to_string(largest_datagram) + " B");
    }
    socket_ = sockets.join();
    if (datagrams_) set_option(socket_, SOL_SOCKET, SO_RCVTIMEO, timeval{0, loss_patience.count() / 1000});
  }

  std::byte* outboxes() { return out_.memory.get(); }
  std::byte* inboxes() { return in_.memory.get(); }
  [[nodiscard]] bool lossy() const { return datagrams_; }

  void start_send(std::size_t /*slot*/) {
    ++started_;
    push();
  }

  void wait_send(std::size_t /*slot*/) {
    if (out_.messages > waited_++) return;
    const auto sent = [&] {
      push();
      return out_.messages >= waited_;
    };
    await(site_.wait, no_limit, sent, [&](nanoseconds longest) { sleep_on(socket_, POLLOUT, longest); });
  }

  void post_recv(std::size_t /*slot*/) {}
  void wait_recv(std::size_t slot) { wait_recv_for(slot, no_limit); }

  bool wait_recv_for(std::size_t /*slot*/, nanoseconds limit) {
    // Sleeping inside the receive saves the two calls that would find the socket empty and then wait for it.
    if (site_.wait == Wait::sleep && !sending() && (limit == no_limit || (datagrams_ && limit == loss_patience))) {
      while (!pull(MSG_WAITALL)) {
        if (limit != no_limit) return false;
      }
      return true;
    }
    const auto arrived = [&] {
      push();
      return pull(MSG_DONTWAIT);
    };
    return await(site_.wait, limit, arrived,
                 [&](nanoseconds longest) { sleep_on(socket_, sending() ? POLLIN | POLLOUT : POLLIN, longest); });
  }

  void describe(Outcome& outcome) const {
    outcome.transport = site_.transport;
    outcome.route = "direct";
  }

 private:
  friend class PolledConnection;

  /// One direction, and how far it has got.
  struct Flow {
    Flow(const Site& site, const Layout& given)
        : layout(given),
          memory(site.slice.memory == "heap" ? heap_memory(layout.bytes()) : private_memory(layout.bytes())) {}

    [[nodiscard]] std::byte* slot() const { return memory.get() + (messages & (layout.slots - 1)) * layout.stride(); }

    /// The blocks of the current message that have yet to move.
    msghdr rest() {
      vectors.clear();
      std::size_t skip = moved;
      for (std::size_t block = 0; block < layout.blocks; ++block) {
        const auto [offset, size] = layout.piece(block);
        if (skip < size) vectors.push_back({slot() + offset + skip, size - skip});
        skip -= std::min(skip, size);
      }
      return {.msg_iov = vectors.data(), .msg_iovlen = vectors.size()};
    }

    /// Takes the result of a system call. True if it completed the current message.
    bool advance(ssize_t result) {
      if (!has_moved(result)) return false;
      moved += result;
      if (moved < layout.size) return false;
      moved = 0;
      ++messages;
      return true;
    }

    Layout layout;
    Allocation memory;
    std::size_t messages = 0, moved = 0;
    std::vector<iovec> vectors;
  };

  [[nodiscard]] bool sending() const { return out_.messages != started_; }

  void push() {
    constexpr int flags = MSG_DONTWAIT | MSG_NOSIGNAL;
    for (bool whole = true; whole && sending();) {
      if (out_.layout.blocks == 1) {
        whole = out_.advance(send(socket_.get(), out_.slot() + out_.moved, out_.layout.size - out_.moved, flags));
      } else {
        const msghdr message = out_.rest();
        whole = out_.advance(sendmsg(socket_.get(), &message, flags));
      }
    }
  }

  bool pull(int flags) {
    if (in_.layout.blocks == 1) {
      return in_.advance(recv(socket_.get(), in_.slot() + in_.moved, in_.layout.size - in_.moved, flags));
    }
    msghdr message = in_.rest();
    return in_.advance(recvmsg(socket_.get(), &message, flags));
  }

  const Site& site_;
  bool datagrams_;
  Flow out_, in_;
  Descriptor socket_;
  std::size_t started_ = 0, waited_ = 0;
};

/// Every socket is in one level-triggered epoll set, and is read once that says so.
class Sockets::PolledConnection : public Connection {
 public:
  static constexpr std::size_t descriptors_each = 1;

  PolledConnection(Sockets& sockets, const Layouts& layouts) : Connection(sockets, layouts) {
    sockets.require_connections();
    watch(socket_);
    while (idle_.size() + 1 < site_.slice.variant) watch(idle_.emplace_back(sockets.join()));
  }

  void wait_recv(std::size_t /*slot*/) {
    int ready = 0;
    epoll_event event{};
    const auto arrived = [&] {
      push();
      if (ready <= 0 && site_.wait != Wait::sleep) ready = epoll_wait(set_.get(), &event, 1, 0);
      return std::exchange(ready, 0) > 0 && pull(MSG_DONTWAIT);
    };
    await(site_.wait, no_limit, arrived, [&](nanoseconds) { ready = epoll_wait(set_.get(), &event, 1, -1); });
  }

 private:
  void watch(const Descriptor& socket) const {
    epoll_event event{.events = EPOLLIN};
    checked(epoll_ctl(set_.get(), EPOLL_CTL_ADD, socket.get(), &event), "epoll_ctl");
  }

  Descriptor set_{epoll_create1(EPOLL_CLOEXEC), "epoll_create1"};
  std::vector<Descriptor> idle_;
};

Outcome run(const Site& site) {
  return site.slice.suite == path_mtu_suite ? search_path_mtu(site) : Suites::run<Sockets>(site);
}

}  // namespace

extern const Adapter sockets_adapter{[](const Place& /*place*/, Peers& /*peers*/) { return std::string(); }, run};

}  // namespace hetbench
