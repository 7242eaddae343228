// Each frame is cut into pieces. Nothing holds a datagram back, and one lost piece loses its frame, so they are paced.
//
// A piece has 1,400 bytes. The publisher and a group's members count each other as gone after `peer_timeout`, and a
// member follows the first publisher that it hears. A group has no limit on members, but only 1,024 are counted.
#include <map>

#include "base/internals.hpp"
#include "memory/device.hpp"
#include "topic/forwarder.hpp"

namespace hetcomm::detail::topic {
namespace {

using namespace std::chrono_literals;

/// They share one system call, and fit the smallest usual socket buffer several times.
constexpr std::size_t pieces_in_batch = 40;
/// A sleep ends late by about this, which must not lower the rate.
constexpr auto timer_slack = 200us;

constexpr auto heartbeat_interval = 100ms;

/// The end is told this often, unless every subscriber has answered before.
constexpr int most_farewells = 20;
constexpr auto farewell_interval = 10ms;

class DatagramForwarder final : public Forwarder {
 public:
  DatagramForwarder(const Context& context, std::uint64_t bytes_per_second, std::optional<Timeout> member_timeout)
      : Forwarder(context),
        stride_(static_cast<std::uint32_t>(
            std::min<std::uint64_t>(max_datagram, context.endpoint.capabilities().max_message) - Piece::wire_size)),
        // A short datagram takes about as much of a receiver's buffer as a full one.
        time_for_piece_((stride_ + Piece::wire_size) * std::uint64_t{1'000'000'000} / bytes_per_second),
        member_timeout_(member_timeout) {
    if (context.terms.size / stride_ >= UINT32_MAX)
      throw Error(Status::invalid_argument, "frames are too long for datagrams");
    if (context.ring.slots()[0].bytes().empty()) staged_.resize(context.terms.size);
  }

  bool advance(os::Time now) override {
    if (is_group() && now >= next_heartbeat_) beat(now);
    if (now < next_batch_) return false;
    std::int64_t pieces = 0;
    for (; pieces != pieces_in_batch && (frame_ || reader_.has_frame()); ++pieces) send_piece();
    if (pieces != 0) {
      next_batch_ = std::max(next_batch_, now - timer_slack) + pieces * time_for_piece_;
      (void)context_.endpoint.flush(0s);
    } else if (owes_farewell()) {
      ++farewells_;
      next_batch_ = now + farewell_interval;
      tell(Terms::Verdict::ended, reader_.cursor());
    }
    return pieces != 0;
  }

  void hear(std::span<const std::byte> bytes, std::uint32_t /*note*/) override {
    const std::optional<Hello> hello = decode_tagged<Hello>(bytes);
    if (!hello) return;
    if (!is_group()) {
      // Another hello means that the answer to the first was lost.
      return hello->is_goodbye != 0 ? void(farewells_ = most_farewells)
                                    : tell(Terms::Verdict::copied, context_.terms.next);
    }
    if (hello->is_goodbye != 0) {
      members_.erase(hello->member);
    } else if (members_.size() < most_subscribers || members_.contains(hello->member)) {
      members_[hello->member] = {os::deadline_after(*member_timeout_), hello->keep == Keep::all};
    }
    count_members();
  }

  bool arm(os::PollSet& set) noexcept override {
    if (is_group()) set.wake_by(next_heartbeat_);
    if (frame_ || !await_frame() || owes_farewell()) set.wake_by(next_batch_);
    return true;
  }

  [[nodiscard]] bool is_done() const noexcept override { return !frame_ && has_taken_the_last() && !owes_farewell(); }

 private:
  [[nodiscard]] bool is_group() const noexcept { return member_timeout_.has_value(); }

  [[nodiscard]] bool owes_farewell() const noexcept {
    constexpr int for_unheard_members = 3;
    const int most = is_group() && members_.empty() ? for_unheard_members : most_farewells;
    return farewells_ < most && has_taken_the_last() && reader_.end() == Status::closed;
  }

  void tell(Terms::Verdict verdict, std::uint64_t next) {
    Terms terms = context_.terms;
    terms.verdict = verdict;
    terms.next = next;
    (void)context_.endpoint.send(encode(terms), 0s);
    (void)context_.endpoint.flush(0s);
  }

  void beat(os::Time now) {
    next_heartbeat_ = now + heartbeat_interval;
    if (farewells_ == 0) tell(Terms::Verdict::copied, reader_.cursor());
    std::erase_if(members_, [&](const auto& member) { return member.second.gone_at < now; });
    count_members();
  }

  /// A group gets every frame only while some member wants that. It follows that before the member is counted.
  void count_members() {
    const bool keeps_all = std::ranges::any_of(members_, [](const auto& member) { return member.second.keeps_all; });
    keep_ = keeps_all ? Keep::all : Keep::newest;
    if (frame_) return;
    if (keep_ != context_.link.keep) reader_.change(context_.ring.change_keep(context_.link, keep_), keep_);
    if (std::exchange(counted_, members_.size()) != members_.size())
      context_.ring.set_subscribers(context_.link, counted_);
  }

  void begin_frame() {
    frame_ = reader_.take().value();
    index_ = 0;
    const Block block = context_.ring.slots()[frame_->slot].first(frame_->length);
    bytes_ = staged_.empty() ? block.bytes() : std::span(staged_).first(block.size());
    if (!staged_.empty() && copy_unordered(bytes_, block) != Status::ok)
      throw Error(Status::failed, "the device failed to copy");
  }

  /// What cannot be sent is lost, as it might be on the way.
  void send_piece() {
    if (!frame_) begin_frame();
    const auto header = encode(Piece{.note = frame_->note,
                                     .topic = context_.terms.topic,
                                     .sequence = frame_->sequence,
                                     .length = frame_->length,
                                     .index = index_++,
                                     .stride = stride_});
    const std::span piece = bytes_.first(std::min<std::size_t>(bytes_.size(), stride_));
    (void)context_.endpoint.send({header, piece}, 0s);
    bytes_ = bytes_.subspan(piece.size());
    if (!bytes_.empty()) return;
    release(*std::exchange(frame_, std::nullopt));
    if (is_group() && (keep_ != context_.link.keep || counted_ != members_.size())) count_members();
  }

  const std::uint32_t stride_;
  const std::chrono::nanoseconds time_for_piece_;
  const std::optional<Timeout> member_timeout_;
  std::vector<std::byte> staged_;  // For slots on a device, so that it copies once for a frame.

  std::optional<Frame> frame_;
  std::span<std::byte> bytes_;  // What is left of it.
  std::uint32_t index_ = 0;
  os::Time next_batch_, next_heartbeat_;
  int farewells_ = 0;
  struct Member {
    os::Time gone_at;
    bool keeps_all;
  };
  std::map<std::uint64_t, Member> members_;
  Keep keep_ = context_.link.keep;  // From the next frame on.
  std::size_t counted_ = 0;
};

}  // namespace

std::unique_ptr<Forwarder> forward_as_datagrams(const Forwarder::Context& context, std::uint64_t bytes_per_second,
                                                std::optional<Timeout> member_timeout) {
  return std::make_unique<DatagramForwarder>(context, bytes_per_second, member_timeout);
}

}  // namespace hetcomm::detail::topic
