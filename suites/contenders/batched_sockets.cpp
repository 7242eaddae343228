// sockets/{tcp-batch,udp-gso}: the most that the kernel offers for short messages. All that are sent between two waits
// share a system call, and so do all that have come. They are built and read in place, with no header.
#include <netinet/udp.h>

#include <cstring>

#include "contenders/adapter.hpp"
#include "contenders/simple_stack.hpp"
#include "contenders/socket_pair.hpp"

namespace hetbench {
namespace {

constexpr std::size_t most_bytes = 65000;  // Of one call; a segmented datagram holds no more.
constexpr std::size_t most_segments = 64;
constexpr std::size_t longest_message = 16 << 10;
constexpr std::size_t read_size = 256 << 10;

struct BatchedSockets : SocketPair {
  using SocketPair::SocketPair;
  class Connection;
};

class BatchedSockets::Connection : public SimpleConnection {
 public:
  static constexpr bool always_claims = true;

  Connection(BatchedSockets& stack, const Layouts& layouts)
      : SimpleConnection(stack.site(), layouts), out_size_(layouts.out.size), in_size_(layouts.in.size) {
    if (std::max(out_size_, in_size_) > longest_message) throw Unsupported("it is for messages of up to 16 KiB");
    socket_ = stack.join();
    if (lossy()) offload();
  }

  Bytes claim(std::size_t /*slot*/) { return {sending_.get() + unsent_, out_size_}; }
  void send_claimed() {
    unsent_ += out_size_;
    if (unsent_ + out_size_ > batch_) flush();
  }
  void start_send(std::size_t slot) {
    std::ranges::copy(outbox(slot), claim(slot).begin());
    send_claimed();
    flush();
  }

  void wait_recv(std::size_t slot) { wait_recv_for(slot, no_limit); }
  bool wait_recv_for(std::size_t /*slot*/, nanoseconds limit) {
    if (unsent_ != 0) flush();
    if (end_ - next_ < in_size_ && !await(
                                       site().wait, limit, [&] { return read(); },
                                       [&](nanoseconds longest) { sleep_on(socket_, POLLIN, longest); })) {
      return false;
    }
    next_ += in_size_;
    return true;
  }
  [[nodiscard]] ConstBytes received() const { return {receiving_.get() + next_ - in_size_, in_size_}; }

 private:
  void offload() {
    const bool is_ipv6 = as_address(address_of(socket_))->sa_family == AF_INET6;
    int mtu = 0;
    socklen_t size = sizeof mtu;
    checked(getsockopt(socket_.get(), is_ipv6 ? SOL_IPV6 : SOL_IP, is_ipv6 ? IPV6_MTU : IP_MTU, &mtu, &size),
            "getsockopt");
    const std::size_t least = std::min<std::size_t>(mtu, std::stoul(site().swap(std::to_string(mtu))));
    if (std::max(out_size_, in_size_) + (is_ipv6 ? 48 : 28) > least) throw Unsupported("a segment must fit the MTU");
    set_option(socket_, SOL_UDP, UDP_SEGMENT, static_cast<int>(out_size_));
    set_option(socket_, SOL_UDP, UDP_GRO, 1);
    batch_ = std::min(most_bytes, most_segments * out_size_);
  }

  void flush() {
    std::size_t sent = 0;
    const auto has_left = [&] {
      const ssize_t count = send(socket_.get(), sending_.get() + sent, unsent_ - sent, MSG_DONTWAIT | MSG_NOSIGNAL);
      if (has_moved(count)) sent += count;
      return sent == unsent_;
    };
    if (unsent_ != 0)
      await(site().wait, no_limit, has_left, [&](nanoseconds longest) { sleep_on(socket_, POLLOUT, longest); });
    unsent_ = 0;
  }

  /// True once a whole message is here. All datagrams have one size, so merged ones need no control message.
  bool read() {
    if (next_ != 0) {
      std::memmove(receiving_.get(), receiving_.get() + next_, end_ - next_);
      end_ -= std::exchange(next_, 0);
    }
    const ssize_t count = recv(socket_.get(), receiving_.get() + end_, read_size - end_, MSG_DONTWAIT);
    if (has_moved(count)) end_ += count;
    return end_ >= in_size_;
  }

  std::size_t out_size_, in_size_, batch_ = most_bytes;
  Descriptor socket_;
  Allocation sending_ = private_memory(most_bytes), receiving_ = private_memory(read_size);
  std::size_t unsent_ = 0, next_ = 0, end_ = 0;
};

}  // namespace

extern const Adapter batched_sockets_adapter{[](const Place& /*place*/, Peers& /*peers*/) { return std::string(); },
                                             run_simply<BatchedSockets>};

}  // namespace hetbench
