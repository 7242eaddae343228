#include "transport/shm/control.hpp"

#include <array>

#include "base/wire.hpp"
#include "memory/device.hpp"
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
  enum class Kind : std::uint8_t { wake, share, forget, stream, share_device, forget_device, closed_device, missed };
  Kind kind = Kind::wake;
  std::uint64_t id = 0;
  // Only `share_device` goes on past here.
  std::uint64_t size = 0;
  DeviceHandle handle{};

  static constexpr std::size_t short_size = 9;
  static constexpr std::size_t wire_size = short_size + sizeof size + sizeof handle;
  void fields(auto& io) { io(kind, id, size, handle); }
};

bool Control::send(const Message& message, int file) const noexcept {
  const auto bytes = encode(message);
  const std::size_t size = message.kind == Message::Kind::share_device ? bytes.size() : Message::short_size;
  return os::send_with_files(socket_.get(), std::span(bytes).first(size), std::span(&file, file < 0 ? 0 : 1)) > 0;
}

// If the socket is full, the peer has reason enough to wake.
void Control::wake_peer() const noexcept { send({}); }

bool Control::share(Region& region) noexcept try {
  const os::SharedMemory* memory = region.shared();
  if (memory == nullptr) return false;
  if (ours_.contains(memory->id())) return true;
  forget_freed();
  if (ours_.size() >= max_shared) return false;
  ours_.emplace(memory->id(), OurMemory{region.weak_from_this()});
  if (send({Message::Kind::share, memory->id()}, memory->file())) return true;
  ours_.erase(memory->id());
  return false;
} catch (const std::bad_alloc&) {
  return false;
}

void Control::share_missed() noexcept {
  for (auto& [id, memory] : ours_) {
    if (const std::shared_ptr<Region> region = memory.was_missed ? memory.region.lock() : nullptr) {
      memory.was_missed = !send({Message::Kind::share, id}, region->shared()->file());
    }
  }
}

void Control::import_memory(std::uint64_t id, const os::Fd& file) noexcept try {
  if (!file) os::throw_error("take a descriptor from the peer", EMFILE);
  theirs_.emplace(id, os::SharedMemory::import(id, file));
} catch (const std::exception&) {
  has_missed_memory_ = true;
  send({Message::Kind::missed, id});
}

bool Control::offer_ring(const os::SharedMemory& ring) const noexcept {
  return send({Message::Kind::share, ring.id()}, ring.file());
}

void Control::forget_freed() noexcept {
  std::erase_if(ours_, [&](const auto& entry) {
    return entry.second.region.expired() && send({Message::Kind::forget, entry.first});
  });
  std::erase_if(our_device_memory_, [&](const auto& entry) {
    const auto& [region, id] = entry.second;
    return region.expired() && (id == 0 || send({Message::Kind::forget_device, id}));
  });
}

void Control::close_forgotten() noexcept {
  for (auto entry = their_device_memory_.begin(); entry != their_device_memory_.end();) {
    TheirDeviceMemory& memory = entry->second;
    // A Remote, or a copy that is still running, may hold it open.
    const bool closes = memory.forgotten && memory.opened.use_count() <= 1;
    if (closes) memory.opened.reset();
    entry = closes && send({Message::Kind::closed_device, entry->first}) ? their_device_memory_.erase(entry)
                                                                         : std::next(entry);
  }
}

std::uint64_t Control::share_device_memory(Region& region) noexcept try {
  const auto known = our_device_memory_.find(&region);
  if (known != our_device_memory_.end() && !known->second.region.expired()) return known->second.id;
  forget_freed();
  if (our_device_memory_.contains(&region) || allocations_.size() >= max_shared) return 0;
  std::uint64_t id = 0;
  if (std::optional<Exported> exported = region.export_to_process()) {
    id = ++device_ids_;
    allocations_.emplace(id, std::move(exported->allocation));
    if (!send({Message::Kind::share_device, id, region.size(), exported->handle})) {
      allocations_.erase(id);
      return 0;
    }
  }
  our_device_memory_.emplace(&region, OurDeviceMemory{region.weak_from_this(), id});
  return id;
} catch (const std::bad_alloc&) {
  return 0;
}

std::shared_ptr<Region> Control::open_device_memory(std::uint64_t id, Device& device) noexcept {
  if (!their_device_memory_.contains(id)) read();
  const auto found = their_device_memory_.find(id);
  if (found == their_device_memory_.end() || found->second.forgotten) return nullptr;
  TheirDeviceMemory& memory = found->second;
  if (!memory.opened && memory.refused_by != device.runtime()) {
    memory.opened = device.import(memory.handle, memory.size);
    if (!memory.opened) memory.refused_by = device.runtime();
  }
  return memory.opened;
}

std::shared_ptr<os::SharedMemory> Control::find_or_read(std::uint64_t id) noexcept {
  if (!theirs_.contains(id)) read();
  const auto* const memory = find(id);
  return memory != nullptr ? *memory : nullptr;
}

const std::shared_ptr<os::SharedMemory>* Control::find(std::uint64_t id) const noexcept {
  const auto found = theirs_.find(id);
  return found != theirs_.end() ? &found->second : nullptr;
}

void Control::read() noexcept try {
  for (int count = 0; count < messages_per_read && status_ != Status::failed; ++count) {
    std::array<std::byte, Message::wire_size> bytes{};
    const ssize_t size = os::receive_with_files(socket_.get(), bytes, files_);
    if (size < 0 && os::would_block(errno)) return;
    // A peer that left without reading shows first as a reset; what it had sent is still there after that.
    if (size < 0 && errno == ECONNRESET) continue;
    if (size <= 0) {
      status_ = Status::disconnected;
      return;
    }
    os::Fd file = files_.empty() ? os::Fd() : std::move(files_.front());
    files_.clear();
    take_in(decode<Message>(bytes), std::move(file));
  }
} catch (const std::bad_alloc&) {
  read();  // Only a device's memory has been missed, and its messages are staged instead.
}

void Control::take_in(const Message& message, os::Fd file) {
  switch (message.kind) {
    case Message::Kind::wake:
      return;
    case Message::Kind::share:
      if (theirs_.size() > max_shared) break;  // A wide ring comes on top of the buffers.
      return import_memory(message.id, file);
    case Message::Kind::missed:
      if (const auto found = ours_.find(message.id); found != ours_.end()) found->second.was_missed = true;
      return;
    case Message::Kind::forget:
      theirs_.erase(message.id);
      return;
    case Message::Kind::stream:
      stream_ = std::move(file);
      has_missed_stream_ = !stream_;
      return;
    case Message::Kind::share_device:
      if (their_device_memory_.size() >= max_shared) break;
      their_device_memory_.emplace(message.id, TheirDeviceMemory{message.handle, message.size});
      return;
    case Message::Kind::forget_device:
      if (const auto found = their_device_memory_.find(message.id); found != their_device_memory_.end()) {
        found->second.forgotten = true;
      }
      close_forgotten();
      return;
    case Message::Kind::closed_device:
      allocations_.erase(message.id);
      return;
  }
  status_ = Status::failed;
}

void Control::check_liveness() noexcept {
  if (status_ != Status::ok) return;
  std::array<pollfd, 2> watches{{{socket_.get(), POLLIN, 0}, {process_.get(), POLLIN, 0}}};
  if (os::poll_until(watches, {})) {
    read();
    if (watches[1].revents != 0 && status_ == Status::ok) status_ = Status::disconnected;
  }
  if (const os::Time now = os::Clock::now(); now >= next_sweep_) {
    next_sweep_ = now + std::chrono::milliseconds(100);
    forget_freed();
    close_forgotten();
    share_missed();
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

void Control::read_or_throw() {
  if (os::count_free_descriptors(socket_, 1) == 0) os::throw_error("take a descriptor from the peer", EMFILE);
  read();
}

os::Fd Control::take_stream() {
  read_or_throw();
  if (has_missed_stream_) os::throw_error("take a descriptor from the peer", EMFILE);
  if (!stream_) throw Error(Status::invalid_argument, "the peer has exposed no such buffer");
  return std::move(stream_);
}

}  // namespace hetcomm::detail::shm
