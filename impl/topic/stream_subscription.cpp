// Receives what stream_forwarder.cpp sends.
#include <unordered_map>

#include "topic/network_subscription.hpp"

namespace hetcomm::detail::topic {
namespace {

/// A slot's number is the key of its receive.
constexpr std::uint64_t count_key = UINT64_MAX;

/// Short frames share system calls. For long ones, more receives would only take more of the cache.
std::uint32_t most_arriving(const Terms& terms) { return terms.size <= 64 << 10 ? 16 : 1; }

class StreamSubscription final : public NetworkSubscription {
 public:
  StreamSubscription(Endpoint endpoint, const Terms& terms, const SubscriberOptions& options)
      : NetworkSubscription(std::move(endpoint), terms, options, most_arriving(terms)),
        next_(terms.next),
        count_(endpoint_.prepare_send({})) {
    poller_.add(count_, count_key);
    for (std::uint32_t slot = 0; slot < slots_.count(); ++slot) transfer_to(slot);
  }

 private:
  struct Transfer {
    FrameHeader header{};
    Request request;
  };

  void handle(std::uint64_t key, const Result& result) override {
    if (key == count_key) return;  // If the publisher has gone, the receives say how.
    if (result && result.bytes == 0) return finish(Status::closed);
    if (result.status == Status::closed || result.status == Status::disconnected) {
      return finish(Status::disconnected,
                    "the publisher has died or fallen silent, or ended before this subscriber had taken its frames; "
                    "subscribe again");
    }
    if (!result && result.status != Status::truncated) throw Error(result.status, endpoint_.reason());
    const auto slot = static_cast<std::uint32_t>(key);
    const FrameHeader& header = transfers_.at(slot).header;
    std::uint64_t sequence = 0;
    WireReader{header.sequence}(sequence);
    if (!result || result.bytes < header.sequence.size() || sequence < next_)
      throw Error(Status::failed, "the publisher broke the protocol");
    next_ = sequence + 1;
    --arriving_;
    ++received_;
    enqueue({sequence, result.bytes - header.sequence.size(), slot, result.note, slot});
  }

  void resume() override {
    for (; arriving_ != most_arriving(terms()) && has_room(arriving_); ++arriving_) receive_into(take_slot());
    // It is `busy` while the last count is under way, whose end then brings this side here again.
    if (keep_ == Keep::newest && told_ != received_ && count_.start(received_) == Status::ok) told_ = received_;
  }

  Transfer& transfer_to(std::uint32_t slot) {
    const auto [entry, is_new] = transfers_.try_emplace(slot);
    Transfer& transfer = entry->second;
    if (is_new) {
      transfer.request = endpoint_.prepare_recv({transfer.header.sequence, slots_[slot]});
      // The end of the slot's last sample has waited for the device.
      if (slots_[slot].bytes().empty()) transfer.request.order_with(Stream());
      poller_.add(transfer.request, slot);
    }
    return transfer;
  }

  void receive_into(std::uint32_t slot) {
    if (const Status status = transfer_to(slot).request.start(); status != Status::ok)
      throw Error(status, endpoint_.reason());
  }

  std::unordered_map<std::uint32_t, Transfer> transfers_;
  std::uint64_t next_;
  std::uint32_t arriving_ = 0;
  std::uint32_t received_ = 0;  // These two wrap around.
  std::uint32_t told_ = 0;
  Request count_;
};

}  // namespace

std::shared_ptr<Subscription> read_messages(Endpoint endpoint, const Terms& terms, const SubscriberOptions& options) {
  const auto subscription = std::make_shared<StreamSubscription>(std::move(endpoint), terms, options);
  subscription->start();
  return subscription;
}

}  // namespace hetcomm::detail::topic
