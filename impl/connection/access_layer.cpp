#include "connection/access_layer.hpp"

#include "access/initiator.hpp"
#include "channel/window.hpp"
#include "connection/forwarding_channel.hpp"

namespace hetcomm::detail {
namespace {

using Kind = Operation::Kind;

// The stream also ends when the peer does, which the transport has this long to report.
constexpr std::chrono::milliseconds verdict_patience{250};

// Sends, and atomics that do not travel on the stream, are held here until earlier writes have taken effect
// (R5). Any call that can finish a receive is news to the Initiator, since the message may tell of a withdrawal.
class AccessClient final : public ForwardingChannel {
 public:
  using ForwardingChannel::ForwardingChannel;

  std::unique_ptr<PeerMapping> attach(const Grant& grant) override {
    if (grant.server == Grant::Server::transport) return inner().attach(grant);
    if (!initiator_) initiator_ = std::make_unique<Initiator>(open_asking_conduit(inner().take_asking_stream()));
    return nullptr;
  }

  void start_send(Operation& op) noexcept override {
    note_news();
    if (held_.empty() && !writes_pending()) return inner().start_send(op);
    held_.push(op);
    release_held();
  }

  void start_recv(Operation& op) noexcept override {
    note_news();
    inner().start_recv(op);
  }

  void start_access(AccessOperation& op) noexcept override {
    const bool must_wait = op.kind == Kind::atomic && (!held_.empty() || writes_pending());
    if (is_the_transports(op) && !must_wait) return inner().start_access(op);
    op.index = 0;
    held_.push(op);
    release_held();
  }

  bool cancel(Operation& op) noexcept override {
    note_news();
    if (op.kind == Kind::recv) return inner().cancel(op);
    if (op.kind == Kind::send || is_the_transports(op)) return held_.remove(op) || inner().cancel(op);
    return op.index == 0 && held_.remove(op);
  }

  void abandon(Operation& op) noexcept override {
    if (op.kind == Kind::send || is_the_transports(op)) return inner().abandon(op);
    held_.remove(op);
    initiator_->forget(op);
  }

  bool relocate(Operation& op, std::span<const Block> copy) noexcept override {
    const bool is_inner = (op.kind == Kind::send || is_the_transports(op)) && !held_.contains(op);
    return is_inner ? inner().relocate(op, copy) : Channel::relocate(op, copy);  // NOLINT(*-parent-virtual-call)
  }

  Block claim(Block own) noexcept override {
    for (const Operation* op = held_.empty() ? nullptr : &held_.front(); op != nullptr; op = op->next) {
      if (op->kind == Kind::send) return own;  // The peer's next receive is for that one.
    }
    return inner().claim(own);
  }

  bool progress() noexcept override {
    bool moved = inner().progress();
    if (moved) note_news();
    if (idle()) return moved;
    if (initiator_) {
      moved |= initiator_->read_answers();
      if (initiator_->got_garbage()) {
        inner().hang_up();
        inner().end(Status::failed);
      }
      if (initiator_->has_ended()) await_verdict();
      if (const Status status = inner().status(); status != Status::ok && (!moved || initiator_->got_garbage())) {
        initiator_->end(status);
        held_.finish_all(status);
        return true;
      }
    }
    moved |= release_held();
    // Whoever waits may be waiting for the posted writes. One that is being posted is left to go on.
    return moved || (initiator_ && held_.empty() && initiator_->confirm());
  }

  bool arm(os::PollSet& set) noexcept override {
    const bool initiator_rests = !initiator_ || (!(held_.empty() && initiator_->confirm()) && initiator_->arm(set));
    const bool inner_rests = inner().arm(set);
    if (!inner_rests) note_news();
    if (!idle() && initiator_ && initiator_->has_ended()) set.wake_by(await_verdict());
    return initiator_rests && inner_rests && (idle() || inner().status() == Status::ok);
  }

  void disarm() noexcept override {
    if (initiator_) initiator_->disarm();
    inner().disarm();
  }

  bool flushed() noexcept override {
    note_news();  // After a flush, the two applications may well agree on a withdrawal by other means.
    return idle() && inner().flushed();
  }
  Report report() noexcept override {
    Report report = inner().report();
    report.writes_lost = report.writes_lost || (initiator_ && initiator_->has_lost_writes());
    if (was_cut_) report.reason = "the connection for one-sided access was cut; connect again";
    return report;
  }
  bool take_refusal() noexcept override { return initiator_ && initiator_->take_refusal(); }
  bool drained() noexcept override { return idle() && inner().drained(); }

  void end(Status status) noexcept override {
    if (initiator_) initiator_->end(status);
    held_.finish_all(status);
    inner().end(status);
  }

 private:
  /// An access that the transport carries out, and keeps in order, itself.
  static bool is_the_transports(const Operation& op) noexcept {
    if (op.kind == Kind::send || op.kind == Kind::recv) return false;
    const Window& window = *static_cast<const AccessOperation&>(op).window;
    return window.grant.server == Grant::Server::transport && !window.mapping;
  }

  [[nodiscard]] bool idle() const noexcept { return held_.empty() && (!initiator_ || initiator_->idle()); }
  [[nodiscard]] bool writes_pending() const noexcept { return initiator_ && initiator_->writes_pending(); }

  /// Ends the whole connection if only the stream has ended. Returns when that is due.
  os::Time await_verdict() noexcept {
    if (give_up_ == os::never) give_up_ = os::deadline_after(verdict_patience);
    if (inner().status() == Status::ok && os::Clock::now() >= give_up_) {
      inner().check_liveness();
      was_cut_ = inner().status() == Status::ok;
      if (was_cut_) inner().hang_up();
      inner().check_liveness();
      if (inner().status() == Status::ok) inner().end(Status::disconnected);
    }
    return give_up_;
  }

  void note_news() noexcept {
    if (initiator_) initiator_->note_news();
  }

  bool release_held() noexcept {
    bool moved = false;
    for (; !held_.empty(); moved = true) {
      Operation& op = held_.front();
      auto* const access = op.kind == Kind::send ? nullptr : static_cast<AccessOperation*>(&op);
      if (access != nullptr && !access->window->mapping && !is_the_transports(op)) {
        const std::uint64_t chunks = op.index;
        if (!ask_first(*access)) return moved || op.index != chunks;
        continue;
      }
      if (writes_pending()) return initiator_->confirm() || moved;
      held_.pop();
      if (access == nullptr) {
        inner().start_send(op);
      } else {
        access->window->mapping ? access_mapped(*access, inner()) : inner().start_access(*access);
      }
    }
    return moved;
  }

  /// True if `op`, the first that is held, has left the queue.
  bool ask_first(AccessOperation& op) noexcept {
    if (op.kind == Kind::atomic && !inner().flushed()) return false;  // The transport's own writes come first.
    // Posted writes never wait, so a program that only writes would not otherwise learn that the peer is gone (R8).
    if (const os::Time now = os::rough_now(); std::exchange(tended_, now) != now) inner().check_liveness();
    if (const Status status = inner().status(); status != Status::ok && op.index == 0) {
      held_.pop().finish(status);
      return true;
    }
    const Initiator::Outcome outcome = initiator_->ask(op);
    if (outcome == Initiator::Outcome::no_room) return false;
    held_.pop();
    if (outcome == Initiator::Outcome::posted) op.finish(Status::ok, op.size, Route::buffered);
    return true;
  }

  std::unique_ptr<Initiator> initiator_;
  OperationQueue held_;
  os::Time tended_;
  os::Time give_up_ = os::never;
  bool was_cut_ = false;
};

}  // namespace

void add_software_access(std::unique_ptr<Channel>& channel) {
  channel = std::make_unique<AccessClient>(std::move(channel));
}

}  // namespace hetcomm::detail
