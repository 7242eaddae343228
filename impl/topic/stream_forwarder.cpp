// Each frame is one message, sent straight from its slot.
#include <unordered_map>

#include "topic/forwarder.hpp"

namespace hetcomm::detail::topic {
namespace {

/// Enough for short frames to share system calls.
constexpr std::uint32_t most_in_flight = 32;

/// A frame in the network's buffers is out of reach, and grows old there. So for `Keep::newest` there are only two.
constexpr std::uint32_t most_unconfirmed = 2;

/// The others are the numbers of slots.
constexpr std::uint32_t end_key = max_all_slots;

class StreamForwarder final : public Forwarder {
 public:
  explicit StreamForwarder(const Context& context) : Forwarder(context) {
    if (!context.ring.traits().is_real_time) return;
    for (std::uint32_t slot = 0; slot < context.terms.all_slots; ++slot) transfer_from(slot);
  }

  bool advance(os::Time /*now*/) override {
    const std::uint32_t before = sent_;
    while (has_room() && reader_.has_frame()) send(reader_.take().value());
    if (owes_end()) send_end();
    return sent_ != before;
  }

  void note_sent(std::uint32_t key) noexcept override {
    --in_flight_;
    if (key != end_key) release(transfers_.find(key)->second.frame);
  }

  void hear(std::span<const std::byte> /*bytes*/, std::uint32_t note) override { confirmed_ = note; }

  bool arm(os::PollSet& /*set*/) noexcept override { return (!has_room() || await_frame()) && !owes_end(); }

  [[nodiscard]] bool is_done() const noexcept override { return in_flight_ == 0 && has_told_end_; }

 private:
  /// One for each slot, which is never sent twice at once.
  struct Transfer {
    FrameHeader header{};
    Request request;
    Frame frame{};
  };

  [[nodiscard]] bool has_room() const noexcept {
    if (in_flight_ >= std::min(context_.link.max_held, most_in_flight)) return false;
    return context_.link.keep == Keep::all || sent_ - confirmed_ < most_unconfirmed || reader_.end() != Status::ok;
  }

  [[nodiscard]] bool owes_end() const noexcept {
    return !has_told_end_ && reader_.end() == Status::closed && has_taken_the_last();
  }

  /// The endpoint's close would tell it too, but that waits for the slowest subscriber.
  void send_end() {
    has_told_end_ = true;
    end_ = context_.endpoint.prepare_send({});
    context_.poller.add(end_, context_.first_key + end_key);
    note_start(end_.start());
  }

  void note_start(Status status) {
    if (status != Status::ok) throw Error(status, context_.endpoint.reason());
    ++in_flight_;
    ++sent_;
  }

  Transfer& transfer_from(std::uint32_t slot) {
    const auto [entry, is_new] = transfers_.try_emplace(slot);
    Transfer& transfer = entry->second;
    if (is_new) {
      transfer.request = context_.endpoint.prepare_send({transfer.header.sequence, context_.ring.slots()[slot]});
      // `publish` has waited for the device.
      if (context_.ring.slots()[slot].bytes().empty()) transfer.request.order_with(Stream());
      context_.poller.add(transfer.request, context_.first_key + slot);
    }
    return transfer;
  }

  void send(const Frame& frame) {
    Transfer& transfer = transfer_from(frame.slot);
    transfer.frame = frame;
    WireWriter{transfer.header.sequence}(frame.sequence);
    note_start(transfer.request.start_prefix(transfer.header.sequence.size() + frame.length, frame.note));
  }

  std::unordered_map<std::uint32_t, Transfer> transfers_;
  Request end_;
  bool has_told_end_ = false;
  std::uint32_t in_flight_ = 0;
  std::uint32_t sent_ = 0;  // These two wrap around.
  std::uint32_t confirmed_ = 0;
};

}  // namespace

std::unique_ptr<Forwarder> forward_as_messages(const Forwarder::Context& context) {
  return std::make_unique<StreamForwarder>(context);
}

}  // namespace hetcomm::detail::topic
