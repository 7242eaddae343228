#include "transport/shm/control.hpp"

#include <array>

#include "core/wire.hpp"
#include "os/socket.hpp"
#include "os/system.hpp"

namespace hetcomm::detail::shm {
namespace {

// Each mapping costs an entry in the kernel's limited table of them.
constexpr std::size_t max_shared = 8192;
// More than the socket can hold, so one call reads all that an honest peer has sent, and is not held by another.
constexpr int messages_per_read = 4096;

}  // namespace

struct Control::Message {
  enum class Kind : std::uint8_t { wake, share, forget, stream };
  Kind kind = Kind::wake;
  std::uint64_t id = 0;

  static constexpr std::size_t wire_size = 9;
  void fields(auto& io) { io(kind, id); }
};

bool Control::send(const Message& message, int file) const noexcept {
  return os::send_with_files(socket_.get(), encode(message), std::span(&file, file < 0 ? 0 : 1)) > 0;
}

// If the socket is full, the peer has reason enough to wake.
void Control::wake_peer() const noexcept { send({}); }

bool Control::share(Region& region) noexcept {
  const os::SharedMemory* memory = region.shared();
  if (memory == nullptr) return false;
  if (ours_.contains(memory->id())) return true;
  forget_freed();
  if (ours_.size() >= max_shared || !send({Message::Kind::share, memory->id()}, memory->file())) return false;
  ours_.emplace(memory->id(), region.weak_from_this());
  return true;
}

void Control::forget_freed() noexcept {
  std::erase_if(
      ours_, [&](const auto& entry) { return entry.second.expired() && send({Message::Kind::forget, entry.first}); });
}

const std::shared_ptr<os::SharedMemory>* Control::find(std::uint64_t id) const noexcept {
  const auto found = theirs_.find(id);
  return found != theirs_.end() ? &found->second : nullptr;
}

void Control::read() noexcept try {
  for (int count = 0; count < messages_per_read && status_ != Status::failed; ++count) {
    std::array<std::byte, Message::wire_size> bytes{};
    std::vector<os::Fd> files;
    const ssize_t size = os::receive_with_files(socket_.get(), bytes, files);
    if (size < 0 && os::would_block(errno)) return;
    // A peer that left without reading shows first as a reset; what it had sent is still there after that.
    if (size < 0 && errno == ECONNRESET) continue;
    if (size <= 0) {
      status_ = Status::disconnected;
      return;
    }
    take_in(decode<Message>(bytes), files.empty() ? os::Fd() : std::move(files.front()));
  }
} catch (const std::exception&) {
  status_ = Status::failed;
}

void Control::take_in(const Message& message, os::Fd file) {
  switch (message.kind) {
    case Message::Kind::wake:
      return;
    case Message::Kind::share:
      if (theirs_.size() >= max_shared) break;
      theirs_.emplace(message.id, os::SharedMemory::import(message.id, file));
      return;
    case Message::Kind::forget:
      theirs_.erase(message.id);
      return;
    case Message::Kind::stream:
      stream_ = std::move(file);
      return;
  }
  status_ = Status::failed;
}

void Control::tend() noexcept {
  if (status_ != Status::ok) return;
  std::array<pollfd, 2> watches{{{socket_.get(), POLLIN, 0}, {process_.get(), POLLIN, 0}}};
  if (os::poll_until(watches, {})) {
    read();
    if (watches[1].revents != 0 && status_ == Status::ok) status_ = Status::disconnected;
  }
  if (const os::Time now = os::Clock::now(); now >= next_sweep_) {
    next_sweep_ = now + std::chrono::milliseconds(100);
    forget_freed();
  }
}

void Control::arm(os::PollSet& set) const {
  if (status_ != Status::ok) return;
  set.watch(socket_.get(), POLLIN);
  set.watch(process_.get(), POLLIN);
}

os::Fd Control::open_stream() {
  auto [ours, theirs] = os::socket_pair(SOCK_STREAM);
  // A peer that is gone will ask for nothing.
  if (!send({Message::Kind::stream}, theirs.get()) && errno != EPIPE && errno != ECONNRESET) {
    if (os::would_block(errno)) {
      throw Error(Status::busy, "the peer has yet to take in the buffers shared so far; let it attach one, then retry");
    }
    os::throw_error("pass a socket to the peer");
  }
  return std::move(ours);
}

os::Fd Control::take_stream() {
  read();
  if (!stream_) throw Error(Status::invalid_argument, "the peer has exposed no such buffer");
  return std::move(stream_);
}

}  // namespace hetcomm::detail::shm
