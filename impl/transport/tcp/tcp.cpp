#include "transport/tcp/tcp.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "os/socket.hpp"
#include "transport/ip/lifeline.hpp"
#include "transport/tcp/frame_reader.hpp"
#include "transport/tcp/frame_writer.hpp"

namespace hetcomm::detail {
namespace {

using Stream = tcp::FrameReader::Stream;

// Each job has a connection of its own, so none waits behind another, and no two threads share one.
enum Link : std::size_t { lifeline_link, message_link };

class TcpChannel final : public Channel {
 public:
  TcpChannel(const Options& options, std::span<os::Fd> links)
      : Channel({.polls_per_check = 4}),
        lifeline_(std::move(links[lifeline_link]), options.peer_timeout, options.delivery),
        socket_(std::move(links[message_link])),
        writer_(socket_.get(), options.delivery, lifeline_.tally()),
        reader_(socket_.get(), options.delivery == Delivery::reliable ? max_reliable_message : max_unreliable_message,
                lifeline_.tally()) {
    os::allow_sleeping_in_receive(socket_.get());
  }

  void start_send(Operation& op) noexcept override {
    // Data for a socket that is closed resets it, and the peer's last messages may still be waiting there.
    lifeline_.check_if_due();
    if (const Status end = ended_ != Status::ok ? ended_ : lifeline_.verdict_on_sends(); end != Status::ok)
      return op.finish(end);
    writer_.start(op);
    if (writer_.broken()) lifeline_.expect_verdict();
  }

  void start_recv(Operation& op) noexcept override { ended_ == Status::ok ? reader_.start(op) : op.finish(ended_); }

  bool cancel(Operation& op) noexcept override {
    return op.kind == Operation::Kind::send ? writer_.cancel(op) : reader_.cancel(op);
  }

  bool progress() noexcept override {
    const bool wrote = !writer_.idle() && write();
    const bool read = reader_.progress();
    if (is_troubled()) [[unlikely]] {
      return wind_down(read) || wrote;
    }
    return wrote || read;
  }

  Result peek() noexcept override { return {Status::unsupported}; }
  void check_liveness() noexcept override { lifeline_.check_liveness(); }

  bool sleep_in_receive() noexcept override {
    return status() == Status::ok && writer_.idle() && !draining_ && reader_.sleep_in_receive();
  }

  bool arm(os::PollSet& set, bool /*peeking*/) noexcept override {
    const bool reads = !reader_.idle() && reader_.stream() == Stream::open;
    const bool writes = !writer_.idle() && !writer_.broken() && !writer_.starved();
    if (reads || writes) set.watch(socket_.get(), (reads ? POLLIN : 0) | (writes ? POLLOUT : 0));
    // No event tells that the last byte was acknowledged.
    if (draining_) set.wake_by(os::deadline_after(std::chrono::microseconds(500)));
    lifeline_.arm(set);
    return !is_troubled() || !progress();
  }

  Status status() noexcept override { return ended_ != Status::ok ? ended_ : lifeline_.verdict(); }

  Report report() noexcept override {
    Report report = lifeline_.report();
    if (reader_.stream() == Stream::out_of_memory) report.reason = no_memory_to_keep_message;
    return report;
  }

  void stop_receiving() noexcept override {
    if (!reader_.idle()) return;
    lifeline_.stop_receiving();
    reader_.discard();
  }

  // The kernel goes on sending after the socket is closed, but only until the peer sends anything more.
  bool drained() noexcept override {
    const bool peer_receives = ended_ == Status::ok && lifeline_.verdict_on_sends() == Status::ok;
    draining_ = peer_receives && (!writer_.idle() || os::unacknowledged_bytes(socket_.get()) != 0);
    return !draining_ && (peer_receives || writer_.idle() || writer_.broken());
  }

  void say_goodbye() noexcept override { lifeline_.say_goodbye(); }

  void hang_up() noexcept override {
    lifeline_.hang_up();
    ::shutdown(socket_.get(), SHUT_RDWR);
  }

  void end(Status status) noexcept override {
    ended_ = status;
    writer_.finish_all(status);
    reader_.finish_all(status);
    ::shutdown(socket_.get(), SHUT_WR);
    reader_.discard();
  }

 private:
  bool write() noexcept {
    lifeline_.check_if_due();
    return lifeline_.verdict_on_sends() == Status::ok && writer_.progress();
  }

  [[nodiscard]] bool is_troubled() const noexcept {
    return ended_ == Status::ok &&
           (lifeline_.verdict_on_sends() != Status::ok || reader_.stream() != Stream::open || writer_.broken());
  }

  /// The lifeline says how the connection ended. Sends fail at once, and receives when no message is left (R8).
  bool wind_down(bool read) noexcept {
    if (reader_.stream() > Stream::ended) {
      hang_up();
      end(Status::failed);
      return true;
    }
    // A peer that has only stopped receiving may go on sending for long.
    const bool is_cut =
        reader_.stream() == Stream::ended || (writer_.broken() && lifeline_.verdict_on_sends() == Status::ok);
    if (is_cut && lifeline_.verdict() == Status::ok) lifeline_.expect_verdict();
    const Status verdict = lifeline_.verdict();
    if (verdict == Status::ok)
      return (lifeline_.verdict_on_sends() != Status::ok && writer_.finish_all(Status::closed)) || read;
    if (read) lifeline_.heard_data();
    if (!reader_.idle() && !read && (reader_.stream() == Stream::ended || lifeline_.is_silent())) {
      lifeline_.count_lost();
      end(verdict);
      return true;
    }
    return writer_.finish_all(verdict) || read;
  }

  Lifeline lifeline_;
  os::Fd socket_;
  tcp::FrameWriter writer_;
  tcp::FrameReader reader_;
  Status ended_ = Status::ok;
  bool draining_ = false;
};

class TcpProtocol final : public ChannelFactory {
 public:
  [[nodiscard]] Capabilities capabilities(const Options& options) const override {
    return settle_capabilities("tcp",
                               {{Feature::reliable, Support::native},
                                {Feature::unreliable, Support::emulated},
                                {Feature::messages, Support::emulated},
                                {Feature::notes, Support::native},
                                {Feature::peer_detection, Support::native},
                                {Feature::one_sided, Support::emulated},
                                {Feature::atomics, Support::emulated}},
                               options);
  }

  [[nodiscard]] bool needs_second_link() const override { return true; }

  [[nodiscard]] Completion begin(Side /*side*/, const Options& options, int /*first_link*/,
                                 Offer& /*mine*/) const override {
    return [&options](const Offer& /*theirs*/, std::span<os::Fd> links) {
      return std::make_unique<TcpChannel>(options, links);
    };
  }
};

}  // namespace

const Transport tcp_transport{"tcp", [](const Address& address) -> SharedFactory {
                                address.allow_parameters({});
                                return std::make_shared<TcpProtocol>();
                              }};

}  // namespace hetcomm::detail
