// Puts together what datagram_forwarder.cpp sends. Datagrams may be lost, repeated or out of order, and in a group they
// may be anybody's.
#include "memory/device.hpp"
#include "os/system.hpp"
#include "topic/network_subscription.hpp"

namespace hetcomm::detail::topic {
namespace {

using namespace std::chrono_literals;

/// So that a flood does not keep the lock for long.
constexpr int most_in_poll = 512;
constexpr auto longest_pause = 20ms;
/// This bounds the record of which pieces have come.
constexpr std::uint32_t least_stride = 128;

class DatagramSubscription final : public NetworkSubscription {
 public:
  DatagramSubscription(Endpoint endpoint, const Terms& terms, const SubscriberOptions& options)
      : NetworkSubscription(std::move(endpoint), terms, options, 1),
        is_group_(endpoint_.capabilities().has(Feature::multicast)),
        peer_timeout_(options.peer_timeout),
        published_(terms.next),
        receive_(endpoint_.prepare_recv(datagram_)) {
    if (slots_[0].bytes().empty()) staged_.resize(terms.size);
    has_come_.resize(terms.size / least_stride + 1);
    poller_.add(receive_, 0);
    if (is_group_) note_heartbeat();
  }

 private:
  void handle(std::uint64_t /*key*/, const Result& first) override {
    Result result = first;
    for (int count = 1; take_in(result) && count != most_in_poll && !pauses(); ++count)
      result = endpoint_.recv(datagram_, 0s);
  }

  void resume() override {
    if (os::Clock::now() >= silent_at_ && !endpoint_.peek(0s)) {
      return finish(Status::disconnected, "the publisher has been silent for SubscriberOptions::peer_timeout");
    }
    if (!pauses()) (void)receive_.start();  // It is `busy` if it is still started.
  }

  /// Whether datagrams are left in the socket for now, because there is no room for another frame. A burst waits there
  /// for an application that is keeping up. For one that is not, they are read and dropped, so that the end is still
  /// heard.
  bool pauses() noexcept {
    if (has_room(0)) {
      pause_ends_.reset();
    } else if (!pause_ends_) {
      pause_ends_ = os::deadline_after(longest_pause);
    }
    return is_pausing_ = pause_ends_ && os::Clock::now() < *pause_ends_;
  }

  bool arm(os::PollSet& set) noexcept override {
    if (end() == Status::ok && !is_closed()) set.wake_by(std::min(silent_at_, is_pausing_ ? *pause_ends_ : os::never));
    return NetworkSubscription::arm(set);
  }

  void say_goodbye() noexcept override { say({.is_goodbye = 1, .member = member_}); }

  [[nodiscard]] std::uint64_t published() const noexcept override { return published_; }

  void say(const Hello& hello) noexcept {
    (void)endpoint_.send(encode(hello), 0s);
    (void)endpoint_.flush(0s);
  }

  /// False if there is no more for now.
  bool take_in(const Result& result) {
    if (result.status == Status::timed_out) return false;
    if (result.status == Status::truncated) return true;
    if (!result) {
      // Without its last word, nobody knows how many frames there were.
      finish(result.status == Status::failed ? Status::failed : Status::disconnected, endpoint_.reason());
      return false;
    }
    const std::span bytes = std::span(datagram_).first(result.bytes);
    if (const auto piece = decode_tagged<Piece>(bytes); piece && piece->topic == terms().topic) {
      take_piece(*piece, bytes.subspan(Piece::wire_size));
    } else if (const auto news = decode_tagged<Terms>(bytes); news && news->topic == terms().topic) {
      if (is_group_) note_heartbeat();
      if (news->verdict != Terms::Verdict::ended) return true;
      published_ = std::max(published_, news->next);
      finish(Status::closed);
      return false;
    }
    return true;
  }

  void note_heartbeat() noexcept {
    silent_at_ = os::deadline_after(peer_timeout_);
    say({.keep = keep_, .member = member_});
  }

  void take_piece(const Piece& piece, std::span<const std::byte> bytes) {
    if (piece.length > terms().size || piece.stride < least_stride) return;
    if (piece.sequence >= published_) begin_frame(piece);
    const std::uint64_t offset = std::uint64_t{piece.index} * piece.stride;
    if (missing_ == 0 || piece.sequence != frame_.sequence || piece.length != frame_.length ||
        piece.stride != frame_.stride || piece.index >= has_come_.size() || has_come_[piece.index] ||
        bytes.size() != std::min<std::uint64_t>(piece.stride, piece.length - offset)) {
      return;
    }
    has_come_[piece.index] = true;
    const Block slot = slots_[*slot_].first(frame_.length);
    std::ranges::copy(bytes, (staged_.empty() ? slot.bytes().data() : staged_.data()) + offset);
    if (--missing_ != 0) return;
    if (!staged_.empty() && copy_unordered(slot, std::span(staged_).first(slot.size())) != Status::ok)
      throw Error(Status::failed, "the device failed to copy a frame");
    enqueue({frame_.sequence, frame_.length, *slot_, frame_.note, *slot_});
    slot_.reset();
  }

  /// What there is of an earlier frame is given up. So is this one, if the application is too far behind.
  void begin_frame(const Piece& piece) {
    published_ = piece.sequence + 1;
    missing_ = 0;
    if (is_group_) silent_at_ = os::deadline_after(peer_timeout_);
    if (!has_room(0)) return;
    if (!slot_) slot_ = take_slot();
    frame_ = piece;
    missing_ = std::max<std::uint64_t>(1, (piece.length + piece.stride - 1) / piece.stride);
    has_come_.assign(missing_, false);
  }

  const bool is_group_;
  const Timeout peer_timeout_;
  const std::uint64_t member_ = os::random_id();
  os::Time silent_at_ = os::never;
  std::optional<os::Time> pause_ends_;
  bool is_pausing_ = false;
  std::uint64_t published_;

  Piece frame_;  // The first that came of the frame that is being put together.
  std::optional<std::uint32_t> slot_;
  std::uint64_t missing_ = 0;
  std::vector<bool> has_come_;
  std::vector<std::byte> staged_;  // For slots on a device, so that it copies once for a frame.

  std::array<std::byte, max_datagram> datagram_{};
  Request receive_;
};

}  // namespace

std::shared_ptr<Subscription> read_datagrams(Endpoint endpoint, const Terms& terms, const SubscriberOptions& options) {
  const auto subscription = std::make_shared<DatagramSubscription>(std::move(endpoint), terms, options);
  subscription->start();
  return subscription;
}

}  // namespace hetcomm::detail::topic
