#pragma once

#include "topic/frame_ring.hpp"
#include "topic/reader.hpp"

namespace hetcomm::detail::topic {

/// Sends a topic's frames through an endpoint. To the ring it is one more reader, so a subscriber on another host is
/// waited for or skipped just as one on this host is. Only the server calls it, and it never waits.
class Forwarder {
 public:
  struct Context {
    FrameRing& ring;
    ReaderLink& link;
    Endpoint& endpoint;
    Poller& poller;
    std::uint64_t first_key;  ///< Its requests may have this, plus up to `max_all_slots`.
    Terms terms;              ///< The subscriber's.
  };

  explicit Forwarder(const Context& context)
      : context_(context), reader_(context.ring.directory(), context.link.page(), context.terms, context.link.keep) {}
  Forwarder(const Forwarder&) = delete;
  Forwarder& operator=(const Forwarder&) = delete;
  virtual ~Forwarder() = default;

  /// Sends what it can. True if that was anything. Throws Error if the subscriber must be dropped.
  virtual bool advance(os::Time now) = 0;
  /// One of its requests has ended `ok`.
  virtual void note_sent(std::uint32_t /*key*/) noexcept {}
  /// The subscriber has sent this.
  virtual void hear(std::span<const std::byte> bytes, std::uint32_t note) = 0;

  /// As `Source::arm`. The ring wakes the poller.
  virtual bool arm(os::PollSet& set) noexcept = 0;

  /// The publisher has closed, and all has been given to the endpoint.
  [[nodiscard]] virtual bool is_done() const noexcept = 0;

 protected:
  /// Asks for the poller to be woken by the next frame. False if there is one already.
  bool await_frame() noexcept {
    reader_.await_frame(ReaderPage::on_socket);
    return !reader_.has_frame();
  }
  [[nodiscard]] bool has_taken_the_last() const noexcept { return reader_.end() != Status::ok && !reader_.has_frame(); }
  void release(const Frame& frame) noexcept {
    if (reader_.release(frame.hold)) context_.ring.wake();
  }

  const Context context_;
  Reader reader_;
};

/// For a reliable endpoint.
std::unique_ptr<Forwarder> forward_as_messages(const Forwarder::Context& context);

/// For an unreliable one. `member_timeout` is given for a multicast group.
std::unique_ptr<Forwarder> forward_as_datagrams(const Forwarder::Context& context, std::uint64_t bytes_per_second,
                                                std::optional<Timeout> member_timeout);

}  // namespace hetcomm::detail::topic
