#include "core/access/client.hpp"

#include <algorithm>
#include <array>

#include "core/access/protocol.hpp"
#include "core/access/window.hpp"
#include "core/blocks.hpp"
#include "core/byte_queue.hpp"
#include "core/forwarding_channel.hpp"
#include "core/wire.hpp"
#include "os/socket.hpp"
#include "os/system.hpp"

namespace hetcomm::detail {
namespace {

using Kind = Operation::Kind;

/// The asking end of the stream. An operation finishes when its last chunk is answered, so it has then taken effect.
class Asker {
 public:
  explicit Asker(os::Fd stream) : stream_(std::move(stream)) {}

  [[nodiscard]] bool idle() const noexcept { return asked_ == answered_; }
  [[nodiscard]] bool writes_pending() const noexcept { return answered_ < last_write_; }
  [[nodiscard]] bool got_garbage() const noexcept { return got_garbage_; }

  /// Queues as many chunks of `op` as fit, counting them in `op.index`. True once the last is queued.
  bool ask(AccessOperation& op) noexcept {
    for (;;) {
      const std::uint64_t offset = op.index * access_chunk;
      const auto size = static_cast<std::uint32_t>(std::min<std::uint64_t>(op.size - offset, access_chunk));
      const std::size_t whole = AccessQuestion::wire_size + (op.kind == Kind::write ? size : 0);
      if (asked_ - answered_ == chunks_.size() || out_.room(whole).size() < whole) return false;
      if (op.index++ == 0) op.status = Status::ok;
      out_.append(
          encode(AccessQuestion{op.kind, size, op.window->grant.key, op.at + offset, op.size - offset, op.atomic}));
      const bool last = offset + size == op.size;
      chunks_[asked_++ % chunks_.size()] = {&op, offset, size, op.kind == Kind::read, last};
      if (op.kind == Kind::write) {
        gather(op.blocks, offset, out_.grow(size));
        last_write_ = asked_;
      }
      if (last) return true;
    }
  }

  bool write_out() noexcept {
    if (out_.empty() || broken_) return false;
    const ssize_t count = os::send_some(stream_.get(), out_.data());
    if (count > 0) out_.take(static_cast<std::size_t>(count));
    broken_ = count < 0 && !os::would_block(errno);
    return count > 0;
  }

  bool read_answers() noexcept {
    if (idle() || broken_) return false;
    const ssize_t count = os::receive_some(stream_.get(), in_.room(AccessAnswer::wire_size + access_chunk));
    if (count <= 0) {
      broken_ = count == 0 || !os::would_block(errno);
      return false;
    }
    in_.grow(static_cast<std::size_t>(count));
    while (take_answer()) {
    }
    return true;
  }

  /// A broken stream is not watched: the transport finds out what became of the peer.
  void arm(os::PollSet& set) const {
    if (!idle() && !broken_) set.watch(stream_.get(), POLLIN | (out_.empty() ? 0 : POLLOUT));
  }

  /// The answers to `op` will be dropped.
  void forget(const Operation& op) noexcept {
    for (std::uint64_t each = answered_; each != asked_; ++each) {
      if (Chunk& chunk = chunks_[each % chunks_.size()]; chunk.op == &op) chunk.op = nullptr;
    }
  }

  /// Finishes the operations that are queued whole.
  void end(Status status) noexcept {
    for (; !idle(); ++answered_) {
      if (const Chunk& chunk = chunks_[answered_ % chunks_.size()]; chunk.op != nullptr && chunk.last) {
        chunk.op->finish(status);
      }
    }
    broken_ = true;
  }

 private:
  struct Chunk {
    AccessOperation* op;
    std::uint64_t offset;
    std::uint32_t size;
    bool reads;
    bool last;
  };

  bool take_answer() noexcept {
    if (in_.size() < AccessAnswer::wire_size) return false;
    const auto answer = decode<AccessAnswer>(in_.data());
    const bool ok = answer.status == Status::ok;
    if (idle() || (!ok && answer.status != Status::invalid_argument && answer.status != Status::failed)) {
      got_garbage_ = true;
      return false;
    }
    const Chunk& chunk = chunks_[answered_ % chunks_.size()];
    const std::size_t whole = AccessAnswer::wire_size + (ok && chunk.reads ? chunk.size : 0);
    if (in_.size() < whole) return false;
    const auto payload = in_.take(whole).subspan(AccessAnswer::wire_size);
    ++answered_;
    if (AccessOperation* op = chunk.op) {
      scatter(op->blocks, chunk.offset, payload);
      op->previous = answer.previous;
      if (!ok) op->status = answer.status;
      if (chunk.last)
        op->status == Status::ok ? op->finish(Status::ok, op->size, Route::buffered) : op->finish(op->status);
    }
    return true;
  }

  os::Fd stream_;
  ByteQueue out_{access_queue_bytes};
  ByteQueue in_{access_queue_bytes};
  std::array<Chunk, 512> chunks_{};
  std::uint64_t asked_ = 0;
  std::uint64_t answered_ = 0;
  std::uint64_t last_write_ = 0;  // The value of `asked_` after the latest chunk of a write.
  bool broken_ = false;
  bool got_garbage_ = false;
};

// Sends, and atomics that do not travel on the stream, are held here until earlier writes are answered (R5).
class AccessClient final : public ForwardingChannel {
 public:
  using ForwardingChannel::ForwardingChannel;

  std::unique_ptr<PeerMapping> attach(const Grant& grant) override {
    if (grant.server == Grant::Server::transport) return inner().attach(grant);
    if (!asker_) asker_ = std::make_unique<Asker>(inner().take_asking_stream());
    return nullptr;
  }

  void start_send(Operation& op) noexcept override {
    if (held_.empty() && !writes_pending()) return inner().start_send(op);
    held_.push(op);
  }

  bool follows(Operation& op) noexcept override { return held_.empty() && !writes_pending() && inner().follows(op); }

  void start_access(AccessOperation& op) noexcept override {
    const bool must_wait = op.kind == Kind::atomic && (!held_.empty() || writes_pending());
    if (is_the_transports(op) && !must_wait) return inner().start_access(op);
    op.index = 0;
    held_.push(op);
    release_held();
    if (asker_) asker_->write_out();
  }

  bool cancel(Operation& op) noexcept override {
    if (op.kind == Kind::recv) return inner().cancel(op);
    if (op.kind == Kind::send || is_the_transports(op)) return held_.remove(op) || inner().cancel(op);
    return op.index == 0 && held_.remove(op);
  }

  void abandon(Operation& op) noexcept override {
    if (op.kind == Kind::send || op.kind == Kind::recv || is_the_transports(op)) return inner().abandon(op);
    held_.remove(op);
    asker_->forget(op);
  }

  Block claim(Block own) noexcept override {
    for (const Operation* op = held_.empty() ? nullptr : &held_.front(); op != nullptr; op = op->next) {
      if (op->kind == Kind::send) return own;  // The peer's next receive is for that one.
    }
    return inner().claim(own);
  }

  bool progress() noexcept override {
    bool moved = inner().progress();
    if (idle()) return moved;
    if (asker_) {
      moved |= asker_->read_answers();
      if (asker_->got_garbage()) {
        inner().hang_up();
        inner().end(Status::failed);
      }
      if (const Status status = inner().status(); status != Status::ok && (!moved || asker_->got_garbage())) {
        asker_->end(status);
        held_.finish_all(status);
        return true;
      }
    }
    moved |= release_held();
    return (asker_ && asker_->write_out()) || moved;
  }

  bool arm(os::PollSet& set) noexcept override {
    if (asker_) asker_->arm(set);
    return inner().arm(set) && (idle() || inner().status() == Status::ok);
  }

  bool flushed() noexcept override { return idle() && inner().flushed(); }
  bool drained() noexcept override { return idle() && inner().drained(); }

  void end(Status status) noexcept override {
    if (asker_) asker_->end(status);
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

  [[nodiscard]] bool idle() const noexcept { return held_.empty() && (!asker_ || asker_->idle()); }
  [[nodiscard]] bool writes_pending() const noexcept { return asker_ && asker_->writes_pending(); }

  bool release_held() noexcept {
    bool moved = false;
    for (; !held_.empty(); moved = true) {
      Operation& op = held_.front();
      auto* const access = op.kind == Kind::send ? nullptr : static_cast<AccessOperation*>(&op);
      if (access != nullptr && !access->window->mapping && !is_the_transports(op)) {
        if (op.kind == Kind::atomic && !inner().flushed()) break;  // The transport's own writes come first.
        if (const Status status = inner().status(); status != Status::ok && op.index == 0) {
          held_.pop().finish(status);
        } else if (asker_->ask(*access)) {
          held_.pop();
        } else {
          break;
        }
        continue;
      }
      if (writes_pending()) break;
      held_.pop();
      if (access == nullptr) {
        inner().start_send(op);
      } else {
        access->window->mapping ? access_mapped(*access, inner()) : inner().start_access(*access);
      }
    }
    return moved;
  }

  std::unique_ptr<Asker> asker_;
  OperationQueue held_;
};

}  // namespace

void add_software_access(std::unique_ptr<Channel>& channel) {
  channel = std::make_unique<AccessClient>(std::move(channel));
}

}  // namespace hetcomm::detail
