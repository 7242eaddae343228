#include "transport/shm/control.hpp"

#include <array>

#include "base/wire.hpp"
#include "memory/device.hpp"
#include "os/release_thread.hpp"
#include "os/socket.hpp"
#include "os/system.hpp"

namespace hetcomm::detail::shm {
namespace {

// Each mapping costs an entry in the kernel's limited table of them.
constexpr std::size_t max_shared = 8192;
// More than the socket can hold, so one call reads all that an honest peer has sent, and is not held by another.
constexpr int messages_per_read = 4096;
// A device's memory is opened at its first message, or never. Beyond this many descriptors for such, it is staged.
constexpr std::size_t max_unopened_files = 2 * max_exported_files;

/// The same memory, which is unpinned on the release thread if a device has pinned it by then.
std::shared_ptr<os::SharedMemory> unpinned_later(std::shared_ptr<os::SharedMemory> memory) {
  os::SharedMemory* const pointer = memory.get();
  return {pointer, [memory = std::move(memory)](const os::SharedMemory* same) mutable {
            same->has_attachments() ? release_later(std::move(memory)) : memory.reset();
          }};
}

}  // namespace

struct Control::Message {
  enum class Kind : std::uint8_t {
    wake,
    share,
    forget,
    stream,
    share_device,
    forget_device,
    closed_device,
    missed,
    device_file
  };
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
  theirs_.emplace(id, unpinned_later(os::SharedMemory::import(id, file)));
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
  if (!is_closing_) return;
  // A Remote, or a copy that is still running, may hold it open.
  std::erase_if(their_device_memory_, [&](const auto& entry) {
    return entry.second.forgotten && entry.second.is_open.expired() &&
           send({Message::Kind::closed_device, entry.first});
  });
  is_closing_ = std::ranges::any_of(their_device_memory_, [](const auto& entry) { return entry.second.forgotten; });
}

bool Control::send_device_memory(std::uint64_t id, std::uint64_t size, const Exported& exported) const noexcept {
  const auto send_file = [&](const os::Fd& file) { return send({Message::Kind::device_file, id}, file.get()); };
  return std::ranges::all_of(exported.files, send_file) &&
         send({Message::Kind::share_device, id, size, exported.handle});
}

void Control::take_device_file(std::uint64_t id, os::Fd file) {
  if (std::exchange(device_files_for_, id) != id) device_files_.clear();
  // If one is missing, the device refuses the rest.
  if (file && unopened_files_ + device_files_.size() < max_unopened_files) device_files_.push_back(std::move(file));
}

std::uint64_t Control::share_device_memory(Region& region) noexcept try {
  const auto known = our_device_memory_.find(&region);
  if (known != our_device_memory_.end() && !known->second.region.expired()) return known->second.id;
  forget_freed();
  if (our_device_memory_.contains(&region) || allocations_.size() >= max_shared) return 0;
  std::uint64_t id = 0;
  if (std::optional<Exported> exported = region.export_to_process()) {
    id = ++device_ids_;
    allocations_.emplace(id, released_later(std::move(exported->allocation)));
    if (!send_device_memory(id, region.size(), *exported)) {
      allocations_.erase(id);
      return 0;
    }
  }
  our_device_memory_.emplace(&region, OurDeviceMemory{region.weak_from_this(), id});
  return id;
} catch (const std::bad_alloc&) {
  return 0;
}

std::shared_ptr<Region> Control::open_device_memory(std::uint64_t id, Device& device) noexcept try {
  if (!their_device_memory_.contains(id)) read();
  const auto found = their_device_memory_.find(id);
  if (found == their_device_memory_.end() || found->second.forgotten) return nullptr;
  TheirDeviceMemory& memory = found->second;
  if (memory.opened || memory.refused_by == device.runtime()) return memory.opened;
  struct Opened {
    std::shared_ptr<const void> is_open = std::make_shared<char>();
    std::shared_ptr<Region> region;  // It is destroyed first.
  };
  const auto opened = std::make_shared<Opened>();
  opened->region = device.import(memory.handle, memory.files, memory.size);
  if (!opened->region) {
    memory.refused_by = device.runtime();
    return nullptr;
  }
  memory.is_open = opened->is_open;
  memory.opened = released_later(std::shared_ptr<Region>(opened, opened->region.get()));
  unopened_files_ -= std::exchange(memory.files, {}).size();
  return memory.opened;
} catch (const std::bad_alloc&) {
  return nullptr;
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
    case Message::Kind::device_file:
      return take_device_file(message.id, std::move(file));
    case Message::Kind::share_device: {
      if (their_device_memory_.size() >= max_shared) break;
      if (device_files_for_ != message.id) device_files_.clear();
      const auto [entry, is_new] = their_device_memory_.emplace(
          message.id, TheirDeviceMemory{message.handle, message.size, std::exchange(device_files_, {})});
      if (is_new) unopened_files_ += entry->second.files.size();
      return;
    }
    case Message::Kind::forget_device:
      if (const auto found = their_device_memory_.find(message.id); found != their_device_memory_.end()) {
        found->second.forgotten = is_closing_ = true;
        found->second.opened.reset();
        unopened_files_ -= std::exchange(found->second.files, {}).size();
      }
      return close_forgotten();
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
  if (is_closing_) set.wake_by(next_sweep_);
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
