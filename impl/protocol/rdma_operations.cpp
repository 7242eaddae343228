// The calls of ProtocolChannel that register memory, start accesses by RDMA, and wait for the adapter.
#include <thread>

#include "channel/stage.hpp"
#include "channel/window.hpp"
#include "protocol/protocol_channel.hpp"

namespace hetcomm::detail::protocol {
namespace {

using namespace std::chrono_literals;
using Kind = Operation::Kind;

// After this long without an access, a notice of withdrawal may be waiting.
constexpr auto access_pause = 100us;
// Each packet that is in the way of one takes a few rounds to set aside.
constexpr int rounds_to_reach_notices = 1024;
// Without an adapter, frames are so much slower than RDMA that, up to this much pinned memory, overlapping does not
// pay.
constexpr std::uint64_t longest_shadow = std::uint64_t{16} << 20;

}  // namespace

template <class Done>
bool ProtocolChannel::await(Done done) noexcept {
  for (unsigned idle = 0; verdict_ == Status::ok;) {
    if (done()) return true;
    if (progress()) continue;
    if (++idle < 1000) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(100us);
      check_liveness();
    }
  }
  return false;
}

void ProtocolChannel::prepare(Region& region) {
  if (is_offloaded()) registry_->add(region);
}

void ProtocolChannel::prepare(Operation& op) {
  const bool is_message = op.kind == Kind::send || op.kind == Kind::recv;
  if (rdma_ == nullptr || has_ended_ || !registry_->may_go_direct(op) || !(is_message || is_offloaded())) return;
  if (!is_offloaded() && op.stage != nullptr) {
    if (registry_->reaches_device(op) || op.size > longest_shadow || op.stage->is_forbidden()) return;
    op.stage->enlarge_shadow();
  }
  for (const Block& block : op.blocks) {
    if (Region* const region = Internals::region(block)) registry_->add(*region);
  }
  op.registered = registry_->covers(op.blocks);
}

bool ProtocolChannel::may_bypass(Operation& op) noexcept {
  return rdma_ != nullptr && verdict_ == Status::ok && registry_->reaches_device(op);
}

bool ProtocolChannel::reaches(AccessOperation& op) noexcept {
  return is_offloaded() && verdict_ == Status::ok && op.window->grant.server == Grant::Server::transport &&
         registry_->covers(op.blocks);
}

void ProtocolChannel::start_access(AccessOperation& op) noexcept {
  if (const os::Time now = is_offloaded() ? os::Time() : os::Clock::now(); now > next_pause_) {
    next_pause_ = now + access_pause;
    lifeline_.check_if_due();
    for (int round = 0; round < rounds_to_reach_notices; ++round) {
      const bool moved = progress();
      if (!reader_.want(control) && !moved) break;
    }
  }
  if (verdict_ != Status::ok) return op.finish(verdict_);
  initiator_->queue(op);
  initiator_->advance();
}

void ProtocolChannel::abandon(Operation& op) noexcept {
  if (op.kind != Kind::send) initiator_->forget(op);
  await([&] { return op.kind == Kind::send ? op.done() : !initiator_->is_with_adapter(op); });
}

bool ProtocolChannel::expose(Region& region, Grant& grant) {
  if (target_ && has_ended_) throw Error(verdict_, "the connection has ended");
  return target_ && target_->expose(region, grant);
}

void ProtocolChannel::withdraw(const Grant& grant) noexcept {
  const std::size_t word = offsetof(Mailbox, withdrawn) + RdmaGrant::of(grant).slot * sizeof(std::uint64_t);
  if (is_offloaded()) tell_mailbox(word, grant.key);
  target_->withdraw(grant);
  if (verdict_ == Status::ok) target_->notify(writer_);
}

std::unique_ptr<PeerMapping> ProtocolChannel::attach(const Grant& grant) {
  if (!initiator_) throw Error(Status::invalid_argument, "that token is damaged; pass on all of its bytes unchanged");
  RdmaGrant::check(grant);
  if (!has_ended_) initiator_->open();
  return nullptr;
}

std::unique_ptr<PeerMapping> ProtocolChannel::attach_for_devices(const Grant& grant) {
  if (initiator_) RdmaGrant::check(grant);
  return nullptr;
}

bool ProtocolChannel::cancel_receive(Operation& op) noexcept {
  if (is_offloaded() && Receiver::needs_recall(&op) &&
      tell_mailbox(offsetof(Mailbox, epoch), receiver_.begin_recall())) {
    receiver_.end_recall(initiator_->claimed());
  }
  // If it still needs one, its message is on its way, unless the sender saw the recall too and backed off.
  const bool is_held = rdma_ != nullptr && !(is_offloaded() && verdict_ != Status::ok) && Receiver::needs_recall(&op);
  if (op.done() || is_held) return false;
  const bool is_given_back = receiver_.cancel(op);
  if (receiver_.is_out_of_memory()) fail();
  note_news();
  return is_given_back;
}

bool ProtocolChannel::tell_mailbox(std::size_t offset, std::uint64_t value) noexcept {
  return await([&] { return initiator_->write_mailbox(offset, value); }) &&
         await([&] { return initiator_->confirm(); });
}

}  // namespace hetcomm::detail::protocol
