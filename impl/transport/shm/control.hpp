#pragma once

#include <memory>
#include <unordered_map>

#include "engine/hang_up_watch.hpp"
#include "memory/region.hpp"
#include "os/fd.hpp"
#include "os/poll.hpp"
#include "os/shared_memory.hpp"
#include "os/socket.hpp"

namespace hetcomm::detail::shm {

/// The socket beside the shared memory. It wakes a sleeper, brings the peer's buffers, and shows the peer's death.
class Control {
 public:
  /// `process` is a pidfd of the peer, if there is one: a forked child may keep the socket open after the peer dies.
  Control(os::Fd socket, os::Fd process) : socket_(std::move(socket)), process_(std::move(process)) {
    files_.reserve(os::max_passed_files);
  }

  /// `ok`, `disconnected`, or `failed` if the peer sent nonsense.
  [[nodiscard]] Status status() const noexcept { return status_; }

  /// Any thread may call this.
  void wake_peer() const noexcept;

  /// Throws Error. The peer's `hang_up` counts too.
  [[nodiscard]] std::unique_ptr<HangUpWatch> watch(std::function<void()> on_hang_up) const {
    return std::make_unique<HangUpWatch>(socket_.get(), process_.get(), std::move(on_hang_up));
  }
  void hang_up() const noexcept { ::shutdown(socket_.get(), SHUT_WR); }

  /// Lets the peer map `region`, unless it already can. False if it cannot be done now.
  bool share(Region& region) noexcept;
  [[nodiscard]] bool has_shared(const Region& region) const noexcept { return ours_.contains(region.shared()->id()); }
  /// All of the peer's that is mapped here, by id.
  [[nodiscard]] const auto& mapped() const noexcept { return theirs_; }

  /// The peer's memory of that id, or null. It stays mapped until the next `read` or `check_liveness`, or while a copy
  /// is held.
  [[nodiscard]] const std::shared_ptr<os::SharedMemory>* find(std::uint64_t id) const noexcept;

  /// Whether this process has ever lacked the descriptor or the memory to map one. The peer then shares it again.
  [[nodiscard]] bool has_missed_memory() const noexcept { return has_missed_memory_; }

  /// The same after a `read`, if it is not known yet.
  [[nodiscard]] std::shared_ptr<os::SharedMemory> find_or_read(std::uint64_t id) noexcept;

  /// Lets the peer map a wide ring. A connection can do without, so one that the peer misses is not shared again.
  [[nodiscard]] bool offer_ring(const os::SharedMemory& ring) const noexcept;

  /// Lets the peer open `region`, which is on a device, unless it already can. Returns its id; or 0 if that cannot be.
  std::uint64_t share_device_memory(Region& region) noexcept;
  /// The peer's device memory of that id, as `device` or an earlier one of its runtime opened it; or null.
  std::shared_ptr<Region> open_device_memory(std::uint64_t id, Device& device) noexcept;

  /// Takes in what the peer has sent.
  void read() noexcept;
  /// The same, but throws Error first if this process has no descriptor for what may have been sent.
  void read_or_throw();
  /// Also checks whether the peer lives, and tells it to unmap the buffers that have been freed.
  void check_liveness() noexcept;
  void arm(os::PollSet& set) const;

  /// Makes a stream, and sends the peer one end of it; and picks up that end. Both throw Error.
  os::Fd open_stream();
  os::Fd take_stream();

 private:
  struct Message;
  struct OurMemory {
    std::weak_ptr<Region> region;
    bool was_missed = false;
  };
  struct OurDeviceMemory {
    std::weak_ptr<Region> region;
    std::uint64_t id = 0;  // Zero if it cannot be exported.
  };
  struct TheirDeviceMemory {
    DeviceHandle handle;
    std::uint64_t size;
    std::vector<os::Fd> files;  // Until it is opened.
    std::shared_ptr<Region> opened{};
    std::weak_ptr<const void> is_open{};  // Expires once the runtime has closed it.
    std::string_view refused_by{};        // The runtime that could not open it.
    bool forgotten = false;               // Its owner waits to hear that it is closed.
  };

  bool send(const Message& message, int file = -1) const noexcept;
  void take_in(const Message& message, os::Fd file);
  void import_memory(std::uint64_t id, const os::Fd& file) noexcept;
  void share_missed() noexcept;
  void forget_freed() noexcept;
  void close_forgotten() noexcept;
  bool send_device_memory(std::uint64_t id, std::uint64_t size, const Exported& exported) const noexcept;
  void take_device_file(std::uint64_t id, os::Fd file);

  os::Fd socket_;
  os::Fd process_;
  os::Fd stream_;
  Status status_ = Status::ok;
  bool has_missed_memory_ = false;
  bool has_missed_stream_ = false;
  std::vector<os::Fd> files_;  // Those of the message being read.
  os::Time next_sweep_;
  std::unordered_map<std::uint64_t, OurMemory> ours_;
  std::unordered_map<std::uint64_t, std::shared_ptr<os::SharedMemory>> theirs_;
  std::unordered_map<const Region*, OurDeviceMemory> our_device_memory_;
  std::unordered_map<std::uint64_t, TheirDeviceMemory> their_device_memory_;
  // Freeing device memory that another process has open is undefined, so each is kept until the peer has closed it.
  std::unordered_map<std::uint64_t, std::shared_ptr<const void>> allocations_;
  std::uint64_t device_ids_ = 0;
  std::uint64_t device_files_for_ = 0;
  std::vector<os::Fd> device_files_;  // They come ahead of the handle of that id.
  std::size_t unopened_files_ = 0;    // In `their_device_memory_`.
  bool is_closing_ = false;           // Some of that is forgotten, and its owner has yet to be told that it is closed.
};

}  // namespace hetcomm::detail::shm
