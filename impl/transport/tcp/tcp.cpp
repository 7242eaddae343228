// tcp://: the protocol on a second connection, beside the lifeline.
#include "transport/tcp/tcp.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include <climits>

#include "os/socket.hpp"
#include "os/system.hpp"
#include "protocol/silence_watch.hpp"

namespace hetcomm::detail {
namespace {

constexpr unsigned reads_in_a_stream = 256;

class TcpDriver final : public Driver {
 public:
  // A firewall may forget this connection and not the lifeline, so it is watched too.
  TcpDriver(os::Stream socket, Timeout peer_timeout)
      : Driver({.resets = true, .batches = true}),
        socket_(std::move(socket)),
        watch_(socket_.get(), peer_timeout, SilenceWatch::PeerWindow::may_shut) {
    os::allow_sleeping_in_receive(socket_.get());
    if (socket_.cipher) wake_when_sent(false);
  }

  [[gnu::hot]] std::size_t write(std::span<iovec> pieces, bool /*more*/) noexcept override {
    return send(pieces, false);
  }
  std::size_t write_corked(std::span<iovec> pieces) noexcept override { return send(pieces, true); }

  // The kernel holds back only what is less than a segment.
  [[nodiscard]] std::size_t most_corked() const noexcept override {
    int segment = 0;
    socklen_t size = sizeof segment;
    ::getsockopt(socket_.get(), IPPROTO_TCP, TCP_MAXSEG, &segment, &size);
    return static_cast<std::size_t>(segment) / 4;
  }

  void push() noexcept override {
    if (has_unsent()) flush();
    const int on = 1;  // Setting it again sends what is corked.
    if (std::exchange(is_corked_, false)) ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }

  bool has_unread() noexcept override {
    int unread = 0;
    return ::ioctl(socket_.get(), SIOCINQ, &unread) != 0 || unread != 0;
  }

  [[gnu::hot]] std::size_t read(std::span<iovec> pieces) noexcept override { return count_of(socket_.receive(pieces)); }

  std::optional<std::size_t> read_or_sleep(std::span<std::byte> bytes) noexcept override {
    if (is_draining_ || is_backlog_awaited_ || has_unsent()) return std::nullopt;
    iovec piece{bytes.data(), bytes.size()};
    return count_of(socket_.receive({&piece, 1}, 0));
  }

  bool arm(os::PollSet& set, bool reads, bool writes) noexcept override {
    if (reads && socket_.has_buffered()) return false;
    writes = writes || has_unsent();
    if (is_backlog_awaited_) {
      if (!writes && !wakes_when_sent_) wake_when_sent(true);
      // The socket becomes writable only once the whole backlog has gone. To see a part go, this also sets a timer,
      // with longer intervals the longer the backlog has been stuck.
      const auto stuck = std::chrono::ceil<std::chrono::milliseconds>(os::Clock::now() - unsent_since_).count();
      const auto wait = stuck < 256 ? std::bit_ceil(static_cast<std::uint64_t>(stuck)) : (stuck + 255) / 256 * 256;
      set.wake_by(unsent_since_ + std::chrono::milliseconds(wait));
      writes = true;
    }
    if (reads || writes) set.watch(socket_.get(), (reads ? POLLIN : 0) | (writes ? POLLOUT : 0));
    // No event tells that the last byte was acknowledged.
    if (is_draining_) set.wake_by(os::deadline_after(std::chrono::microseconds(500)));
    watch_.arm(set);
    return true;
  }

  // The kernel goes on sending after the socket is closed, but only until the peer sends anything more.
  bool drained(std::uint64_t spare) noexcept override {
    is_draining_ = os::unacknowledged_bytes(socket_.get()) + unsent() > spare;
    return !is_draining_;
  }

  // Whatever comes after this process has ended makes its kernel reset the connection, and drop what it has not sent.
  void expect_answers() noexcept override { expects_answers_ = true; }

  std::uint64_t backlog() noexcept override {
    if (has_unsent()) flush();
    int queued = 0;
    if (!expects_answers_ || ::ioctl(socket_.get(), SIOCOUTQNSD, &queued) != 0) return unsent();
    if (std::exchange(unsent_, queued) != queued && queued != 0) unsent_since_ = os::Clock::now();
    is_backlog_awaited_ = queued != 0;
    return unsent() + static_cast<std::uint64_t>(queued);
  }
  [[nodiscard]] std::uint64_t unsent() const noexcept override { return socket_.unsent(); }

  bool poll() noexcept override {
    is_backlog_awaited_ = false;
    return has_unsent() && flush();
  }

  void lose_peer(Status /*verdict*/) noexcept override { has_lost_peer_ = true; }

  void check_liveness() noexcept override {
    if (watch_.finds_silence(os::Clock::now())) fail(Status::disconnected);
  }

  void interrupt() noexcept override { ::shutdown(socket_.get(), SHUT_RDWR); }

  void close() noexcept override {
    expects_answers_ = false;  // The kernel goes on sending what it has, so those sends are not cut short.
    ::shutdown(socket_.get(), SHUT_WR);
    os::discard_received(socket_.get());
  }

 private:
  std::size_t send(std::span<iovec> pieces, bool corks) noexcept {
    if (wakes_when_sent_) wake_when_sent(false);
    const ssize_t count = socket_.send(pieces, corks ? MSG_MORE : 0);
    if (count < 0 && !os::would_block(errno)) fail(Status::disconnected);
    if (count > 0) is_corked_ = corks;
    watch_.note_write();
    return static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  }

  /// Whether the cipher has records that can still be sent.
  [[nodiscard]] bool has_unsent() const noexcept { return unsent() != 0 && !has_lost_peer_ && fault() == Status::ok; }

  bool flush() noexcept {
    if (wakes_when_sent_) wake_when_sent(false);
    const bool has_left = socket_.cipher->flush();
    if (!has_left && !os::would_block(errno)) fail(Status::disconnected);
    watch_.note_write();
    return has_left;
  }

  std::size_t count_of(ssize_t result) noexcept {
    if (result > 0 && ++reads_ % reads_in_a_stream == 0) delay_acknowledgements();
    if (result > 0) return static_cast<std::size_t>(result);
    if (socket_.is_forged()) fail(Status::failed, os::forged_stream);
    if (result == 0 || !os::would_block(errno)) end_input();
    return 0;
  }

  /// Makes the socket writable only when nothing is unsent, or again as usual.
  void wake_when_sent(bool wakes) noexcept {
    // Zero is the system's limit, which would have the kernel refuse what a cipher has found room for.
    const int usual = socket_.cipher ? INT_MAX : 0;
    const int most_unsent = wakes ? 1 : usual;
    ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &most_unsent, sizeof most_unsent);
    wakes_when_sent_ = wakes;
  }

  /// Unless it expects an answer, the kernel acknowledges every short segment, which costs a one-way stream a tenth of
  /// its rate. This has it acknowledge every second one, until the stream pauses.
  void delay_acknowledgements() const noexcept {
    const int off = 0;
    ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_QUICKACK, &off, sizeof off);
  }

  os::Stream socket_;
  SilenceWatch watch_;
  unsigned reads_ = 0;
  bool is_corked_ = false;
  bool has_lost_peer_ = false;
  bool is_draining_ = false;
  bool expects_answers_ = false;
  bool is_backlog_awaited_ = false;  // In this round.
  bool wakes_when_sent_ = false;
  int unsent_ = 0;
  os::Time unsent_since_;
};

}  // namespace

Capabilities TcpFactory::capabilities(const Options& options) const {
  return settle_capabilities(name_,
                             {{Feature::reliable, Support::native},
                              {Feature::unreliable, Support::emulated},
                              {Feature::messages, Support::emulated},
                              {Feature::notes, Support::native},
                              {Feature::peer_detection, Support::native},
                              {Feature::one_sided, Support::emulated},
                              {Feature::atomics, Support::emulated},
                              {Feature::realtime, name_ == "tcp" ? Support::native : Support::absent}},
                             options);
}

Completion TcpFactory::begin(Side /*side*/, const Options& options, int /*first_link*/, Offer& /*mine*/) const {
  return [&options](const Offer& /*theirs*/, std::span<os::Stream> links) {
    for (const os::Stream& link : links) os::set_priority(link.get(), options.priority);
    auto driver = make_tcp_driver(std::move(links[1]), options.peer_timeout);
    return make_channel(std::move(driver), std::move(links[0]), options);
  };
}

std::unique_ptr<Driver> make_tcp_driver(os::Stream socket, Timeout peer_timeout) {
  return std::make_unique<TcpDriver>(std::move(socket), peer_timeout);
}

const Transport tcp_transport{"tcp", [](const Address& address) -> SharedFactory {
                                address.allow_parameters({});
                                return std::make_shared<TcpFactory>("tcp");
                              }};

}  // namespace hetcomm::detail
