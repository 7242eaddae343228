// The floor's messages: each of the bare ways to get bytes from one process's buffer into another's.
#pragma once

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <atomic>
#include <bit>
#include <cstring>

#include "contenders/posix.hpp"
#include "contenders/waiting.hpp"
#include "performance/stack.hpp"

namespace hetbench::bare {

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

enum class Copy : std::uint8_t {
  packed,  ///< Through the ring, with several messages in a cache line.
  ring,    ///< Through the ring, with each message in lines of its own.
  push,    ///< The sender copies into the receiver's buffer.
  pull,    ///< The receiver copies from the sender's.
  halves,  ///< Each copies one half, at the same time.
  chunks,  ///< They take chunks from opposite ends until they meet.
};

struct Method {
  Copy copy;
  Wait wait;
  bool prefetches = false;  ///< The sender takes a later message's lines from the other CPU before it needs them.
};

/// The longest messages that share a line, that fit in one, and that may go through the ring.
inline constexpr std::size_t packed_limit = 28, line_limit = 60, ring_limit = 8192;

/// One direction. Its ring has cells that each end in a sequence number. The receiver never marks a cell as free, and
/// there is no shared index: the suites' own windows keep both the ring and the buffers from being overwritten.
struct Direction {
  Direction(const Layout& given, Copy wanted)
      : layout(given),
        stride(layout.stride()),
        copy(feasible(wanted, layout.size)),
        cell_size(copy == Copy::packed ? std::bit_ceil(std::max<std::size_t>(layout.size + 4, 16))
                  : copy == Copy::ring ? (layout.size + 4 + 63) / 64 * 64
                                       : 64),
        // Enough that no one line's place in the cache decides the figure, and for two cells a message.
        cells(2 * std::max<std::size_t>(layout.slots, cell_size <= 64 ? 128 : 8)),
        messages_ahead(std::max<std::size_t>(2048 / (through_ring() ? cell_size : stride), 1)) {}

  /// A suite's other layouts, such as that of its acknowledgements, take the nearest way that suits their size.
  static Copy feasible(Copy wanted, std::size_t size) {
    if (wanted == Copy::packed && size <= packed_limit) return Copy::packed;
    if (size <= line_limit) return Copy::ring;
    return wanted == Copy::packed || (wanted == Copy::ring && size > ring_limit) ? Copy::push : wanted;
  }

  [[nodiscard]] bool through_ring() const { return copy <= Copy::ring; }
  /// Far from the cells, there is the flag that says that the receiver sleeps.
  [[nodiscard]] std::size_t ring_bytes() const { return cells * cell_size + 4096; }
  [[nodiscard]] std::byte* cell(const Allocation& ring) const { return ring.get() + (count & (cells - 1)) * cell_size; }
  [[nodiscard]] std::atomic<std::uint32_t>& sequence(std::byte* cell) const {
    return *reinterpret_cast<std::atomic<std::uint32_t>*>(cell + cell_size - 4);
  }
  [[nodiscard]] std::atomic<bool>& receiver_sleeps(const Allocation& ring) const {
    return *reinterpret_cast<std::atomic<bool>*>(ring.get() + ring_bytes() - 64);
  }

  /// Of a later message: its cell, and its buffer too unless it rides in the ring. Unless this is inlined, GCC takes
  /// it for a function with no effect, and drops the call.
  [[gnu::always_inline]] void prefetch_for_writing(const Allocation& ring, const Allocation& inboxes) const {
    const std::size_t later = count + messages_ahead;
    const std::byte* const later_cell = ring.get() + (later & (cells - 1)) * cell_size;
    for (std::size_t at = 0; at < cell_size; at += 64) __builtin_prefetch(later_cell + at, 1);
    if (through_ring()) return;
    const std::byte* const buffer = inboxes.get() + (later & (layout.slots - 1)) * stride;
    for (std::size_t at = 0; at < stride; at += 64) __builtin_prefetch(buffer + at, 1);
  }

  /// Copies bytes `begin` to `end` of a slot, a block at a time.
  void copy_range(std::byte* to, const std::byte* from, std::size_t begin, std::size_t end) const {
    if (layout.blocks == 1) return void(std::memcpy(to + begin, from + begin, end - begin));
    for (std::size_t block = 0; block < layout.blocks; ++block) {
      const auto [offset, size] = layout.piece(block);
      const std::size_t first = std::max(begin, offset);
      const std::size_t last = std::min(end, offset + size);
      if (first < last) std::memcpy(to + first, from + first, last - first);
    }
  }

  /// One side's part of a message that both copy. With chunks, `cell` counts those that either has taken.
  void copy_share(std::byte* to, const std::byte* from, std::byte* cell, bool is_sender) const {
    const std::size_t half = layout.size / 128 * 64;
    if (copy == Copy::halves) return copy_range(to, from, is_sender ? 0 : half, is_sender ? half : layout.size);
    const std::size_t chunk = std::clamp<std::size_t>(std::bit_floor(layout.size / 8), 4 << 10, 256 << 10);
    const std::size_t chunks = (layout.size + chunk - 1) / chunk;
    // Relaxed: this only divides the work. The sequence numbers order the data.
    for (std::size_t own = 0; chunks_taken(cell).fetch_add(1, std::memory_order_relaxed) < chunks; ++own) {
      const std::size_t begin = (is_sender ? own : chunks - 1 - own) * chunk;
      copy_range(to, from, begin, std::min(begin + chunk, layout.size));
    }
  }
  static std::atomic<std::uint32_t>& chunks_taken(std::byte* cell) {
    return *reinterpret_cast<std::atomic<std::uint32_t>*>(cell);
  }

  Layout layout;
  std::size_t stride;
  Copy copy;
  std::size_t cell_size, cells, messages_ahead;
  std::uint32_t count = 0;  ///< Of the cells that this side has passed.
};

class Connection {
 public:
  Connection(const Site& site, const Layouts& layouts, Method method)
      : out_(layouts.out, method.copy),
        in_(layouts.in, method.copy),
        wait_(method.wait),
        prefetches_(method.prefetches),
        rings_(site, in_.ring_bytes(), out_.ring_bytes()),
        inboxes_(site, layouts.in.bytes(), layouts.out.bytes()),
        outboxes_(site, layouts.out.bytes(), layouts.in.bytes()) {}

  [[nodiscard]] std::byte* outboxes() const { return outboxes_.own.get(); }
  [[nodiscard]] std::byte* inboxes() const { return inboxes_.own.get(); }
  [[nodiscard]] static bool lossy() { return false; }

  [[gnu::always_inline]] void start_send(std::size_t slot) {
    const std::byte* const source = outboxes() + slot * out_.stride;
    if (out_.through_ring()) [[likely]] {
      copy_bytes(out_.cell(rings_.peer), source, out_.layout.size);
    } else {
      send_past_ring(source);
    }
    publish();
    if (prefetches_) out_.prefetch_for_writing(rings_.peer, inboxes_.peer);
  }
  void wait_send(std::size_t /*slot*/) {}

  /// Only for the ways in which the receiver copies nothing from the sender's buffer.
  Bytes claim(std::size_t /*slot*/) {
    claimed_ = true;
    return {out_.through_ring() ? out_.cell(rings_.peer) : next_peer_inbox(), out_.layout.size};
  }
  [[gnu::always_inline]] void send_claimed() { publish(); }

  void post_recv(std::size_t /*slot*/) {}
  [[gnu::always_inline]] void wait_recv(std::size_t slot) { wait_recv_for(slot, no_limit); }

  [[gnu::always_inline]] bool wait_recv_for(std::size_t slot, nanoseconds limit) {
    std::byte* const cell = in_.cell(rings_.own);
    if (!await_cell(cell, limit)) return false;
    if (in_.through_ring()) [[likely]] {
      copy_bytes(inboxes() + slot * in_.stride, cell, in_.layout.size);
    } else if (in_.copy != Copy::push) {
      receive_past_ring(slot * in_.stride, cell);
    }
    return true;
  }

  void describe(Outcome& outcome) const {
    outcome.route = out_.through_ring() ? "buffered" : claimed_ ? "in_place" : "mapped";
  }

 private:
  std::byte* next_peer_inbox() { return inboxes_.peer.get() + (peer_slot_++ & (out_.layout.slots - 1)) * out_.stride; }

  /// Where both sides copy, a first cell says that the receiver may start, and a second that the sender has finished.
  [[gnu::noinline]] void send_past_ring(const std::byte* source) {
    if (out_.copy == Copy::pull) return;
    if (out_.copy == Copy::push) return out_.copy_range(next_peer_inbox(), source, 0, out_.layout.size);
    std::byte* const cell = out_.cell(rings_.peer);
    Direction::chunks_taken(cell).store(0, std::memory_order_relaxed);  // `publish` releases it.
    publish();
    out_.copy_share(next_peer_inbox(), source, cell, true);
  }

  [[gnu::noinline]] void receive_past_ring(std::size_t offset, std::byte* cell) {
    const std::byte* const source = outboxes_.peer.get() + offset;
    if (in_.copy == Copy::pull) return in_.copy_range(inboxes() + offset, source, 0, in_.layout.size);
    in_.copy_share(inboxes() + offset, source, cell, false);
    await_cell(in_.cell(rings_.own), no_limit);
  }

  [[gnu::always_inline]] void publish() {
    std::atomic<std::uint32_t>& sequence = out_.sequence(out_.cell(rings_.peer));
    // Release: pairs with the acquire in `await_cell`.
    sequence.store(++out_.count, std::memory_order_release);
    if (wait_ == Wait::spin) [[likely]] {
      return;
    }
    // Pairs with the store in `sleep_on`: either the receiver sees the message, or this sees that it sleeps.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (out_.receiver_sleeps(rings_.peer)) syscall(SYS_futex, &sequence, FUTEX_WAKE, 1);
  }

  [[gnu::always_inline]] bool await_cell(std::byte* cell, nanoseconds limit) {
    std::atomic<std::uint32_t>& sequence = in_.sequence(cell);
    const std::uint32_t expected = in_.count + 1;
    const auto arrived = [&] { return sequence.load(std::memory_order_acquire) == expected; };
    if (!await(wait_, limit, arrived, [&](nanoseconds longest) { sleep_on(sequence, expected, longest); }))
      return false;
    in_.count = expected;
    return true;
  }

  void sleep_on(std::atomic<std::uint32_t>& sequence, std::uint32_t expected, nanoseconds longest) const {
    std::atomic<bool>& sleeps = in_.receiver_sleeps(rings_.own);
    sleeps = true;
    const timespec limit = to_timespec(longest);
    if (const std::uint32_t seen = sequence; seen != expected) {
      syscall(SYS_futex, &sequence, FUTEX_WAIT, seen, longest == no_limit ? nullptr : &limit);
    }
    sleeps = false;
  }

  Direction out_, in_;
  Wait wait_;
  bool prefetches_;
  SharedPair rings_, inboxes_, outboxes_;
  std::size_t peer_slot_ = 0;
  bool claimed_ = false;
};

}  // namespace hetbench::bare
