#include "transport/verbs/plain_channel.hpp"

#include "base/blocks.hpp"
#include "base/ring.hpp"

namespace hetcomm::detail::verbs {
namespace {

// Slots are posted again in batches, so there are that many more of them than the application may count on.
constexpr std::uint32_t batch = 16;

class PlainChannel final : public Channel {
 public:
  PlainChannel(std::shared_ptr<PlainQueues> owned, std::optional<Lifeline> lifeline)
      : Channel({.polls_per_check = 16}),
        owned_(std::move(owned)),
        queues_(owned_->queues),
        lifeline_(std::move(lifeline)),
        arrivals_(queues_.pair().limits().max_recv_wr),
        can_send_(queues_.pair().type() != IBV_QPT_UD || queues_.pair().blank().wr.ud.ah != nullptr) {}

  void amend(Capabilities& capabilities) const override {
    capabilities.max_message = owned_->longest;
    if (lifeline_) capabilities.transport = "verbs-" + name_of(queues_.pair().type());
  }

  void start_send(Operation& op) noexcept override {
    if (ended_ != Status::ok) return op.finish(ended_);
    if (!can_send_) return op.finish(Status::invalid_argument);
    sends_.push(op);
    if (!post_sends()) progress();
    if (lifeline_) {
      lifeline_->check_if_due();
      if (is_troubled()) wind_down();
    }
  }

  void start_recv(Operation& op) noexcept override {
    receives_.push(op);
    deliver();
    if (ended_ != Status::ok) receives_.finish_all(ended_);
  }

  Result peek() noexcept override {
    if (arrivals_.empty()) return {ended_ != Status::ok ? ended_ : Status::timed_out};
    return {Status::ok, Route::none, arrivals_.front().immediate, arrivals_.front().size};
  }

  bool cancel(Operation& op) noexcept override {
    return (op.kind == Operation::Kind::send ? sends_ : receives_).remove(op);
  }

  bool progress() noexcept override {
    if (ended_ != Status::ok) return false;
    const bool moved = take_completions();
    if (moved) post_sends();
    if (!is_troubled()) return moved;
    wind_down();
    return true;
  }

  void acknowledge(std::uint64_t delivered) noexcept override {
    if (lifeline_) lifeline_->acknowledge(delivered);
  }

  void check_liveness() noexcept override {
    if (ended_ != Status::ok) return;
    if (lifeline_) lifeline_->check_liveness();
    queues_.fail(queues_.pair().take_events());
    if (is_troubled()) wind_down();
  }

  bool arm(os::PollSet& set, bool /*peeking*/) noexcept override {
    if (ended_ != Status::ok) return true;
    queues_.pair().arm(set);
    if (lifeline_) lifeline_->arm(set);
    return !progress();
  }
  void disarm() noexcept override { queues_.pair().disarm(); }

  Status status() noexcept override { return ended_; }
  Report report() noexcept override {
    if (!lifeline_) return {own_tally_};
    while (arrivals_.empty() && progress()) {
    }
    if (arrivals_.empty() && ended_ != Status::cancelled) lifeline_->count_lost();
    return lifeline_->report();
  }
  // A third party's reliable sends wait for free slots, and it may be closing too.
  void stop_receiving() noexcept override {
    if (lifeline_ || !receives_.empty()) return;
    while (!arrivals_.empty()) queues_.release(arrivals_.pop().slot);
    queues_.replenish();
  }
  bool drained() noexcept override {
    return ended_ != Status::ok || (sends_.empty() && queues_.completed() == queues_.added());
  }

  void say_goodbye() noexcept override {
    if (lifeline_) lifeline_->say_goodbye();
  }
  void hang_up() noexcept override {
    if (lifeline_) lifeline_->hang_up();
  }

  void end(Status status) noexcept override {
    ended_ = status;
    queues_.fail(status);
    owned_->attachment.reset();
    queues_.pair().destroy();
    sends_.finish_all(status);
    receives_.finish_all(status);
  }

 private:
  Stats& tally() noexcept { return lifeline_ ? lifeline_->tally() : own_tally_; }

  bool post_sends() noexcept {
    const Ticket before = queues_.added();
    while (!sends_.empty() && queues_.can_copy(sends_.front().size)) {
      Operation& op = sends_.pop();
      // Each is signalled: `close` must learn when the last has left, and no request can follow that the peer would not
      // see.
      queues_.add(op.note != 0 ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND, true).imm_data = htobe32(op.note);
      gather(op.blocks, 0, queues_.copy(op.size));
      ++tally().sent;
      op.finish(Status::ok, op.size, Route::buffered);
    }
    queues_.ring();
    return queues_.added() != before;
  }

  bool take_completions() noexcept {
    if (!queues_.poll([this](const Arrival& arrival) { arrivals_.push(arrival); })) return false;
    deliver();
    return true;
  }

  void deliver() noexcept {
    while (!arrivals_.empty() && !receives_.empty()) {
      const Arrival arrival = arrivals_.pop();
      Operation& op = receives_.pop();
      op.make_room(arrival.size);
      scatter(op.blocks, 0, queues_.bytes(arrival).first(std::min<std::uint64_t>(arrival.size, op.size)));
      op.number = tally().received++;
      op.deliver(arrival.size, arrival.immediate, Route::buffered);
      queues_.release(arrival.slot);
    }
    if (queues_.released() >= batch) queues_.replenish();
  }

  [[nodiscard]] Status verdict() const noexcept { return lifeline_ ? lifeline_->verdict() : Status::ok; }
  [[nodiscard]] bool is_troubled() const noexcept { return queues_.fault() != Status::ok || verdict() != Status::ok; }

  /// Ends the connection. Messages that have come stay in their slots, for later receives (R8).
  void wind_down() noexcept {
    const Status status = verdict() != Status::ok ? verdict() : queues_.fault();
    queues_.fail(status);
    while (take_completions()) {
    }
    if (verdict() == Status::ok) hang_up();
    end(status);
  }

  std::shared_ptr<PlainQueues> owned_;
  WorkQueues& queues_;
  std::optional<Lifeline> lifeline_;
  Stats own_tally_;  // Where there is no lifeline to keep it.
  Ring<Arrival> arrivals_;
  OperationQueue sends_;
  OperationQueue receives_;
  bool can_send_;
  Status ended_ = Status::ok;
};

}  // namespace

PlainQueues::PlainQueues(const Port& port, const Settings& settings, ibv_qp_type type, const Options& options,
                         std::optional<std::uint32_t> key)
    : longest(type == IBV_QPT_UD ? bytes_of(port.mtu) : std::min(settings.message, port.attributes.max_msg_sz)),
      // A datagram longer than its slot would stop the queue pair, so there is room for any that the port can carry.
      queues(QueuePair(port, settings, type, options.depth + batch, key),
             type == IBV_QPT_UD ? bytes_of(port.attributes.active_mtu) : longest) {}

std::unique_ptr<Channel> make_plain_channel(std::shared_ptr<PlainQueues> queues, std::optional<Lifeline> lifeline) {
  return std::make_unique<PlainChannel>(std::move(queues), std::move(lifeline));
}

}  // namespace hetcomm::detail::verbs
