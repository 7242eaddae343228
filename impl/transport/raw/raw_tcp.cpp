#include <netinet/in.h>
#include <netinet/tcp.h>

#include <climits>

#include "base/blocks.hpp"
#include "channel/stage.hpp"
#include "handshake/dialing.hpp"
#include "handshake/listening.hpp"
#include "os/system.hpp"
#include "transport/raw/raw.hpp"

namespace hetcomm::detail {
namespace {

/// Operations count their progress in `bytes`, so that however one ends, it reports what it moved.
class RawStreamChannel final : public Channel {
 public:
  RawStreamChannel(os::Fd socket, const Options& options)
      : socket_(std::move(socket)), peer_timeout_(options.peer_timeout), partial_(options.partial_receives) {
    os::keep_alive(socket_.get(), peer_timeout_);
    os::set_priority(socket_.get(), options.priority);
    schedule_check();
  }

  void start_send(Operation& op) noexcept override {
    sends_.push(op);
    send_some();
  }
  void start_recv(Operation& op) noexcept override {
    // The endpoint may have given it bytes that a destroyed request left.
    is_partial(op) && op.bytes != 0 ? finish(op, Status::ok) : receives_.push(op);
  }
  // A stream has no messages, so it tells how many bytes are waiting.
  Result peek() noexcept override {
    if (receive_end_ != Status::ok || !receives_.empty()) return {receives_.empty() ? receive_end_ : Status::timed_out};
    const ssize_t count = count_waiting();
    if (count > 0) return {.bytes = static_cast<std::uint64_t>(count)};
    if (count < 0 && os::would_block(errno) && !silent_) return {Status::timed_out};
    return {end_receiving(count)};
  }

  bool cancel(Operation& op) noexcept override {
    starved_ = false;
    return sends_.remove(op) || receives_.remove(op);
  }

  bool progress() noexcept override {
    const bool sent = send_some();
    return receive_some() || sent;
  }

  // There is only the one connection to judge by. It is silent when the kernel has asked and long heard nothing.
  void check_liveness() noexcept override {
    schedule_check();
    tcp_info info{};
    socklen_t size = sizeof(info);
    if (peer_timeout_ == forever || ::getsockopt(socket_.get(), IPPROTO_TCP, TCP_INFO, &info, &size) != 0) return;
    const std::chrono::milliseconds quiet(std::min(info.tcpi_last_ack_recv, info.tcpi_last_data_recv));
    // The probes of a shut window are so far apart that the time says nothing, and the loss of a few must not count.
    const int unanswered = info.tcpi_backoff != 0 && info.tcpi_retransmits == 0 ? 5 : 2;
    if (info.tcpi_retransmits + info.tcpi_probes >= unanswered && quiet >= peer_timeout_.duration() / 2) {
      silent_ = true;
      if (send_end_ == Status::ok) send_end_ = Status::disconnected;
    }
  }

  bool arm(os::PollSet& set, bool peeking) noexcept override {
    const int events = (receives_.empty() && !peeking ? 0 : POLLIN) | (sends_.empty() || starved_ ? 0 : POLLOUT);
    if (events != 0) set.watch(socket_.get(), events);
    set.wake_by(next_check_);
    if (draining_) set.wake_by(os::deadline_after(std::chrono::microseconds(500)));
    if (!receives_.empty() && receives_.front().size == 0) return false;
    return events == 0 || (!silent_ && (receives_.empty() || receive_end_ == Status::ok));
  }

  Status status() noexcept override { return send_end_; }

  Report report() noexcept override { return {tally_}; }

  // There is no way to tell the peer, but it must not wait for this side to read.
  void stop_receiving() noexcept override {
    if (receives_.empty()) os::discard_received(socket_.get());
  }

  bool drained() noexcept override {
    pollfd reset{socket_.get(), 0, 0};  // Only errors and hang-ups are reported.
    const bool owes = send_end_ == Status::ok && os::unacknowledged_bytes(socket_.get()) != 0;
    if (owes && os::poll_until({&reset, 1}, {})) send_end_ = Status::disconnected;
    draining_ = !sends_.empty() || (owes && send_end_ == Status::ok);
    return !draining_;
  }

  void hang_up() noexcept override {
    const linger reset{1, 0};
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
  }

  void end(Status status) noexcept override {
    send_end_ = receive_end_ = status;
    fail(sends_, status);
    fail(receives_, status);
    os::discard_received(socket_.get());
  }

 private:
  void schedule_check() noexcept {
    if (peer_timeout_ != forever) next_check_ = os::deadline_after(peer_timeout_.duration() / 8);
  }

  static bool fail(OperationQueue& queue, Status status) noexcept {
    const bool any = !queue.empty();
    while (!queue.empty()) finish(queue.pop(), status);
    return any;
  }

  static void finish(Operation& op, Status status) noexcept {
    op.finish(status, op.bytes, op.bytes != 0 ? Route::direct : Route::none);
  }

  bool send_some() noexcept {
    if (send_end_ != Status::ok || sends_.empty()) return fail(sends_, send_end_);
    Operation& op = sends_.front();
    Pieces pieces;
    op.stage != nullptr ? pieces.add(op.stage->ready(op.bytes)) : pieces.add(op.blocks, op.bytes, op.size - op.bytes);
    starved_ = op.stage != nullptr && pieces.list().empty();
    if (starved_) return false;
    const ssize_t count = os::send_some(socket_.get(), pieces.list());
    if (count < 0 && os::would_block(errno)) return false;
    if (count < 0) {
      send_end_ = errno == EPIPE ? Status::closed : Status::disconnected;
      return fail(sends_, send_end_);
    }
    op.bytes += static_cast<std::uint64_t>(count);
    if (op.bytes == op.size) {
      ++tally_.sent;
      finish(sends_.pop(), Status::ok);
    }
    return true;
  }

  /// Takes the result of a read that has found the end. A peer that has only stopped sending may still read, so its end
  /// does not end our sends.
  Status end_receiving(ssize_t count) noexcept {
    if (count < 0) send_end_ = Status::disconnected;
    return receive_end_ = send_end_ == Status::disconnected ? send_end_ : Status::closed;
  }

  /// As `recv` would return it.
  [[nodiscard]] ssize_t count_waiting() const noexcept {
    return ::recv(socket_.get(), nullptr, INT_MAX, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC);
  }

  /// Whether the receive ends with what has come, and does not wait to be filled.
  [[nodiscard]] bool is_partial(const Operation& op) const noexcept { return partial_ || op.overflow != nullptr; }

  bool receive_some() noexcept {
    if (receive_end_ != Status::ok || receives_.empty()) return fail(receives_, receive_end_);
    Operation& op = receives_.front();
    if (op.overflow != nullptr) op.make_room(static_cast<std::uint64_t>(std::max<ssize_t>(count_waiting(), 1)));
    if (op.size != 0) {
      Pieces pieces;
      const bool streams = op.stage != nullptr && op.stage->streams();
      if (streams) {
        const std::span<std::byte> room = op.stage->room(op.bytes);
        pieces.add(room.first(std::min<std::uint64_t>(room.size(), op.size - op.bytes)));
      } else {
        pieces.add(op.blocks, op.bytes, op.size - op.bytes);
      }
      const ssize_t count = os::receive_some(socket_.get(), pieces.list());
      if (count < 0 && os::would_block(errno) && !silent_) return false;
      if (count <= 0) return fail(receives_, end_receiving(count));
      if (op.bytes == 0) op.number = tally_.received++;
      op.bytes += static_cast<std::uint64_t>(count);
      if (streams) {
        op.stage->wrote(static_cast<std::size_t>(count));
        op.stage->vouch();
      }
    }
    if (op.bytes == op.size || is_partial(op)) finish(receives_.pop(), Status::ok);
    return true;
  }

  os::Fd socket_;
  Timeout peer_timeout_;
  os::Time next_check_ = os::never;
  bool partial_;
  bool silent_ = false;
  bool starved_ = false;  // The next bytes to send have yet to come from their device.
  bool draining_ = false;
  OperationQueue sends_;
  OperationQueue receives_;
  Stats tally_;
  Status send_end_ = Status::ok;
  Status receive_end_ = Status::ok;
};

/// What accepting and dialling share: both are ready as soon as they have a socket.
template <class Base>
class RawStreamSetup : public Base {
 public:
  RawStreamSetup(const Address& address, const Options& options) : options_(options) {
    address.allow_parameters({});
    refuse_secret(address, options);
    capabilities_ = settle_capabilities("tcp+raw",
                                        {{Feature::reliable, Support::native},
                                         {Feature::peer_detection, Support::emulated},
                                         {Feature::realtime, Support::native}},
                                        options);
  }

  [[nodiscard]] bool is_ready() const noexcept final { return socket_ && !socket_.is_inherited(); }

  std::unique_ptr<Connection> take() final {
    return std::make_unique<Connection>(std::make_unique<RawStreamChannel>(std::move(socket_), options_), capabilities_,
                                        options_, Connection::Identity{{"tcp+raw://" + peer_.text()}});
  }

 protected:
  os::Fd socket_;
  os::SocketAddress peer_;

 private:
  Options options_;
  Capabilities capabilities_;
};

class RawStreamAcceptor final : public RawStreamSetup<Acceptor> {
 public:
  RawStreamAcceptor(const Address& address, const Options& options)
      : RawStreamSetup(address, options),
        listening_(bind_address(address, SOCK_STREAM)),
        address_(bound_address(address, listening_.fd())) {}

  [[nodiscard]] std::string address() const override { return address_; }
  void arm(os::PollSet& set) const override { listening_.arm(set); }

  bool advance() override {
    if (is_ready() || !listening_.is_readable()) return false;
    socket_ = os::accept_stream(listening_.fd(), peer_);
    if (const int error = errno; !socket_ && ListeningSocket::is_shortage(error)) listening_.report_shortage(error);
    return true;
  }

 private:
  ListeningSocket listening_;
  std::string address_;
};

class RawStreamDialer final : public RawStreamSetup<Dialer> {
 public:
  RawStreamDialer(const Address& address, const Options& options)
      : RawStreamSetup(address, options), dialer_(Resolver(address)) {}

  void arm(os::PollSet& set) const override { dialer_.arm(set); }

  bool advance() override {
    socket_ = dialer_.dial(last_failure);
    peer_ = dialer_.target();
    return is_ready();
  }

 private:
  StreamDialer dialer_;
};

std::unique_ptr<Acceptor> listen(const Address& address, const Options& options) {
  return std::make_unique<RawStreamAcceptor>(address, options);
}

std::unique_ptr<Dialer> connect_stream(const Address& address, const Options& options, os::Time /*deadline*/) {
  return std::make_unique<RawStreamDialer>(address, options);
}

}  // namespace

const Transport raw_tcp_transport{.scheme = "tcp+raw", .listen = listen, .connect = connect_stream};

}  // namespace hetcomm::detail
