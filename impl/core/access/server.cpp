#include "core/access/server.hpp"

#include <algorithm>

#include "core/access/window.hpp"
#include "core/device.hpp"
#include "core/wire.hpp"
#include "os/race_detector.hpp"
#include "os/socket.hpp"
#include "os/system.hpp"

namespace hetcomm::detail {
namespace {

using Kind = Operation::Kind;

bool is_well_formed(const AccessQuestion& question) noexcept {
  if (question.size > access_chunk || question.size > question.extent) return false;
  if (question.kind == Kind::atomic) return question.size == sizeof(std::uint64_t);
  return question.kind == Kind::read || question.kind == Kind::write;
}

/// A device has no instruction for this that the host could use, so the word is loaded, changed and stored.
Status apply_on_device(const Block& word, const AtomicOp& op, std::uint64_t& previous) noexcept {
  if (reinterpret_cast<std::uintptr_t>(Internals::address(word)) % sizeof previous != 0)
    return Status::invalid_argument;
  Device& device = *device_of(word);
  const std::scoped_lock lock(device.atomics);
  std::uint64_t value = 0;
  if (!device.copy_now(Block::of(value), word)) return Status::failed;
  if (!apply_atomic(reinterpret_cast<std::byte*>(&value), op, previous)) return Status::invalid_argument;
  return value == previous || device.copy_now(word, Block::of(value)) ? Status::ok : Status::failed;
}

}  // namespace

AccessServer::AccessServer(os::Fd stream, Exposures& exposures, std::function<void()> on_garbage)
    : stream_(std::move(stream)),
      exposures_(exposures),
      on_garbage_(std::move(on_garbage)),
      thread_(os::start_thread("hetcomm-serve", [this] { run(); })) {}

AccessServer::~AccessServer() {
  stopping_.store(true, std::memory_order_relaxed);
  ::shutdown(stream_.get(), SHUT_RDWR);
  thread_.join();
}

void AccessServer::run() noexcept {
  while (!stopping_.load(std::memory_order_relaxed)) {
    if (in_.size() >= AccessQuestion::wire_size) {
      const auto question = decode<AccessQuestion>(in_.data());
      if (!is_well_formed(question)) return on_garbage_();
      const std::size_t whole = AccessQuestion::wire_size + (question.kind == Kind::write ? question.size : 0);
      if (in_.size() >= whole) {
        const std::size_t most = AccessAnswer::wire_size + question.size;
        if (out_.room(most).size() < most && !write_out()) return;
        answer(question, in_.take(whole).subspan(AccessQuestion::wire_size));
        continue;
      }
    }
    if (!write_out() || !read_more()) return;
  }
}

bool AccessServer::read_more() noexcept {
  os::wait_for(stream_.get(), POLLIN, os::never);
  const ssize_t count = os::receive_some(stream_.get(), in_.room(AccessQuestion::wire_size + access_chunk));
  if (count > 0) in_.grow(static_cast<std::size_t>(count));
  return count > 0 || (count < 0 && os::would_block(errno));
}

bool AccessServer::write_out() noexcept {
  while (!out_.empty()) {
    const ssize_t count = os::send_some(stream_.get(), out_.data());
    if (count >= 0) {
      out_.take(static_cast<std::size_t>(count));
    } else if (os::would_block(errno)) {
      os::wait_for(stream_.get(), POLLOUT, os::never);
    } else {
      return false;
    }
  }
  return true;
}

void AccessServer::answer(const AccessQuestion& question, std::span<const std::byte> payload) noexcept {
  exposures_.with(question.key, [&](const Exposures::Entry* entry) {
    if (entry == nullptr || !allows(entry->grant.access, needed_for(question.kind)) ||
        !is_inside(question.at, question.extent, entry->region->size())) {
      return out_.append(encode(AccessAnswer{Status::invalid_argument}));
    }
    if (entry->region->device()) {
      return answer_from_device(question, Internals::part(Internals::whole(*entry->region), question.at, question.size),
                                payload);
    }
    std::byte* const target = entry->region->address() + question.at;
    AccessAnswer answer;
    const os::OnBehalfOfPeer on_behalf;
    if (question.kind == Kind::write) std::ranges::copy(payload, target);
    if (question.kind == Kind::atomic && !apply_atomic(target, question.atomic, answer.previous)) {
      answer.status = Status::invalid_argument;
    }
    out_.append(encode(answer));
    if (question.kind == Kind::read && question.size != 0) out_.append({target, question.size});
  });
}

void AccessServer::answer_from_device(const AccessQuestion& question, const Block& target,
                                      std::span<const std::byte> payload) noexcept {
  AccessAnswer answer;
  const std::size_t read = question.kind == Kind::read ? question.size : 0;
  if (question.kind == Kind::atomic) {
    answer.status = apply_on_device(target, question.atomic, answer.previous);
  } else if (question.kind == Kind::write) {
    answer.status = copy(target, payload);
  } else {
    answer.status = copy(out_.room(AccessAnswer::wire_size + read).subspan(AccessAnswer::wire_size, read), target);
  }
  out_.append(encode(answer));
  if (answer.status == Status::ok) out_.grow(read);
}

}  // namespace hetcomm::detail
