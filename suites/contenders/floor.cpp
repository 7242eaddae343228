// floor/shm: what the hardware allows, with no library in the way. It checks nothing and survives nothing.
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <array>
#include <atomic>

#include "contenders/adapter.hpp"
#include "contenders/posix.hpp"
#include "contenders/waiting.hpp"
#include "performance/suites.hpp"

namespace hetbench {
namespace {

/// Collective: each rank makes some memory, and maps the other's.
struct SharedPair {
  SharedPair(const Site& site, std::size_t own_size, std::size_t peer_size) {
    const Descriptor file(memfd_create("hetbench-floor", MFD_CLOEXEC), "memfd_create");
    checked(ftruncate(file.get(), static_cast<off_t>(mapped_size(own_size))), "ftruncate");
    own = map_file(file, own_size);
    const std::string path = site.swap("/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(file.get()));
    peer = map_file(Descriptor(open(path.c_str(), O_RDWR | O_CLOEXEC), "open"), peer_size);
    site.peers.barrier();
  }
  Allocation own, peer;
};

/// A copy that is one load and one store for a word, as it would be in a program that knew its sizes.
[[gnu::always_inline]] inline void copy_bytes(std::byte* to, const std::byte* from, std::size_t size) {
  if (size == 8) [[likely]] {
    std::memcpy(to, from, 8);
  } else {
    std::memcpy(to, from, size);
  }
}

/// The receiver never writes a line, and there is no shared index: the suites' own windows keep the ring from filling.
struct Ring {
  struct alignas(64) Line {
    std::array<std::byte, 56> payload;
    std::atomic<std::uint32_t> sequence;
  };
  /// Enough lines that no one line's place in the cache decides the figure.
  static constexpr std::uint32_t length = 256;
  std::array<Line, length> lines;
  alignas(4096) std::atomic<bool> receiver_sleeps;
};

struct Floor {
  explicit Floor(const Site& given) : site(given) {}
  const Site& site;
  class Link;
  class Window;
};

/// A message that fits rides in the line. A longer one is copied straight to the peer's slot, and the line announces
/// it.
class Floor::Link {
 public:
  Link(const Floor& floor, const Lanes& lanes)
      : out_(lanes.out),
        in_(lanes.in),
        wait_(floor.site.wait),
        rings_(floor.site, sizeof(Ring), sizeof(Ring)),
        inboxes_(floor.site, in_.bytes(), out_.bytes()),
        outboxes_(private_memory(out_.bytes())) {}

  std::byte* outboxes() { return outboxes_.get(); }
  std::byte* inboxes() { return inboxes_.own.get(); }
  [[nodiscard]] static bool lossy() { return false; }

  [[gnu::always_inline]] void start_send(std::size_t slot) {
    const std::byte* const source = outboxes_.get() + slot * out_stride_;
    if (fits(out_)) [[likely]] {
      copy_bytes(next_line().payload.data(), source, out_.size);
    } else {
      for (std::size_t block = 0; block < out_.blocks; ++block) {
        const auto [offset, size] = out_.piece(block);
        std::memcpy(next_peer_inbox() + offset, source + offset, size);
      }
    }
    send_claimed();
  }
  void wait_send(std::size_t /*slot*/) {}

  Bytes claim(std::size_t /*slot*/) {
    claimed_ = true;
    return {fits(out_) ? next_line().payload.data() : next_peer_inbox(), out_.size};
  }

  [[gnu::always_inline]] void send_claimed() {
    Ring::Line& line = next_line();
    // Release: pairs with the acquire in `wait_recv_for`.
    line.sequence.store(++sent_, std::memory_order_release);
    if (wait_ == Wait::spin) [[likely]] {
      return;
    }
    // Pairs with the store in `sleep_on`: either the receiver sees the message, or this sees that it sleeps.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (ring(rings_.peer).receiver_sleeps) syscall(SYS_futex, &line.sequence, FUTEX_WAKE, 1);
  }

  void post_recv(std::size_t /*slot*/) {}
  [[gnu::always_inline]] void wait_recv(std::size_t slot) { wait_recv_for(slot, no_limit); }

  [[gnu::always_inline]] bool wait_recv_for(std::size_t slot, nanoseconds limit) {
    Ring::Line& line = ring(rings_.own).lines[received_ % Ring::length];
    const std::uint32_t expected = received_ + 1;
    const auto arrived = [&] { return line.sequence.load(std::memory_order_acquire) == expected; };
    if (!await(wait_, limit, arrived, [&](nanoseconds longest) { sleep_on(line, expected, longest); })) return false;
    received_ = expected;
    if (fits(in_)) copy_bytes(inboxes() + slot * in_stride_, line.payload.data(), in_.size);
    return true;
  }

  void describe(Outcome& outcome) const {
    outcome.transport = "shm";
    outcome.route = fits(out_) ? "buffered" : "mapped";
    if (claimed_ && !fits(out_)) outcome.route = "in_place";
  }

 private:
  static Ring& ring(const Allocation& memory) { return *reinterpret_cast<Ring*>(memory.get()); }
  static bool fits(const Lane& lane) { return lane.size <= sizeof(Ring::Line::payload); }
  Ring::Line& next_line() { return ring(rings_.peer).lines[sent_ % Ring::length]; }
  std::byte* next_peer_inbox() { return inboxes_.peer.get() + (sent_ & (out_.slots - 1)) * out_stride_; }

  void sleep_on(Ring::Line& line, std::uint32_t expected, nanoseconds longest) {
    std::atomic<bool>& sleeps = ring(rings_.own).receiver_sleeps;
    sleeps = true;
    const timespec limit = to_timespec(longest);
    if (const std::uint32_t seen = line.sequence; seen != expected) {
      syscall(SYS_futex, &line.sequence, FUTEX_WAIT, seen, longest == no_limit ? nullptr : &limit);
    }
    sleeps = false;
  }

  Lane out_, in_;
  std::size_t out_stride_ = out_.stride(), in_stride_ = in_.stride();
  Wait wait_;
  SharedPair rings_, inboxes_;
  Allocation outboxes_;
  std::uint32_t sent_ = 0, received_ = 0;
  bool claimed_ = false;
};

class Floor::Window {
 public:
  Window(const Floor& floor, const Exposure& exposure)
      : peers_(floor.site.peers),
        bytes_(exposure.bytes),
        memory_(floor.site, bytes_ * exposure.targets, bytes_ * exposure.targets) {}

  std::byte* memory(std::size_t target) { return memory_.own.get() + target * bytes_; }
  void write(std::size_t target, std::size_t to, std::size_t from, std::size_t size) {
    copy_bytes(memory_.peer.get() + target * bytes_ + to, memory(0) + from, size);
  }
  static void flush() { std::atomic_thread_fence(std::memory_order_seq_cst); }
  void read(std::size_t offset, std::size_t size) { copy_bytes(memory(0) + offset, memory_.peer.get() + offset, size); }
  std::uint64_t fetch_add(std::size_t offset) {
    return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(memory_.peer.get() + offset)).fetch_add(1);
  }
  void meet() { peers_.barrier(); }
  static void describe(Outcome& outcome) {
    outcome.transport = "shm";
    outcome.route = "mapped";
  }

 private:
  Peers& peers_;
  std::size_t bytes_;
  SharedPair memory_;
};

Outcome run(const Site& site) {
  return site.slice.uses_device() ? run_raw_copies(site) : Suites::run_named<Floor>(site);
}

}  // namespace

extern const Adapter floor_adapter{[](const Place& /*place*/) { return std::string(); }, run};

}  // namespace hetbench
