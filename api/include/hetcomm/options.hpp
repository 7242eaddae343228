// What an endpoint is asked to be, and what it turned out to be.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <hetcomm/buffer.hpp>
#include <hetcomm/result.hpp>
#include <hetcomm/timeout.hpp>

namespace hetcomm {

enum class Delivery : std::uint8_t {
  natural,     ///< Reliable where the address allows it, and otherwise unreliable.
  reliable,    ///< Every message arrives, in order.
  unreliable,  ///< A send never waits for the receiver; a message arrives whole or not at all.
};

enum class Waiting : std::uint8_t {
  adaptive,  ///< Spin for some microseconds, then sleep.
  spin,      ///< Never sleep: the lowest latency, for a thread that has a CPU to itself.
  sleep,     ///< Sleep at once.
};

enum class Progress : std::uint8_t {
  on_call,  ///< Started requests advance during calls on their endpoint.
  thread,   ///< A library thread advances them as well, while the application computes (R10).
};

/// How a side's packets are marked, for the queues of its host and of the network.
/// Linux's `pfifo_fast`, `prio`, `cake` and `fq` from 6.7 heed the marks, as does Wi-Fi. `fq_codel` does not.
enum class Priority : std::uint8_t {
  normal,  ///< They are not marked.
  urgent,  ///< They may overtake others: DSCP EF.
  bulk,    ///< Others may overtake them: DSCP CS1.
};

/// What the peer may do to a buffer. Atomics need `read_write`.
enum class Access : std::uint8_t { none = 0, read = 1, write = 2, read_write = 3 };

enum class Feature : std::uint8_t {
  reliable,        ///< `Delivery::reliable` can be had on this transport.
  unreliable,      ///< `Delivery::unreliable` can.
  multicast,       ///< A send reaches every member of a group.
  messages,        ///< Message boundaries are kept.
  notes,           ///< A message carries its note. Without this, a note other than 0 is `unsupported`.
  peer_detection,  ///< A peer that closes, dies or goes silent is reported (R8).
  zero_copy,       ///< `claim` can return the peer's memory (R12).
  one_sided,       ///< Read, write and flush (R9).
  atomics,         ///< One-sided add, swap and compare-and-swap.
  direct_access,   ///< `Remote::direct` shows buffers that came from `Buffer::allocate`.
  unstaged,        ///< Device memory can move without staging. If required, a staged transfer is `unsupported`.
  realtime,        ///< `Options::realtime` can be had.
};

enum class Support : std::uint8_t { absent, emulated, native };

/// A buffer made ready when the endpoint is created. The peer reaches the i-th one as `remote(i)`.
struct ListedBuffer {
  Buffer buffer;
  Access access = Access::none;
};

/// Only `delivery` and `secret` must be the same on both sides.
struct Options {
  std::vector<ListedBuffer> buffers{};  ///< At most 256.
  Delivery delivery = Delivery::natural;
  Waiting waiting = Waiting::adaptive;
  Progress progress = Progress::on_call;
  std::uint32_t depth = 128;                        ///< The most requests started and not yet waited for: 1 to 4096.
  Timeout peer_timeout = std::chrono::seconds(10);  ///< A silent link is reported within this. At least 500 ms.
  std::vector<Feature> require{};                   ///< Set-up fails with `unsupported` if one is absent.
  std::string secret{};                             ///< Admits only peers that have it. Only `tls` encrypts.
  bool any_user = false;          ///< `shm`: talk to other users' processes too. Set it on both sides.
  bool partial_receives = false;  ///< `tcp+raw`: a receive returns what has come (R11).
  /// On a network, a short send in a burst is `ok` once the library has it, which is faster. `close` and `flush` wait
  /// for it to leave, and a crash may lose it.
  bool coalesce = false;
  /// Set-up does all that a transfer would do on first use, or fails. No transfer then allocates, takes a page fault in
  /// the library, opens a descriptor or starts a thread (R23).
  /// One side may set it alone. It touches 2 to 3 MiB an endpoint, up to 50 MiB more for emulated one-sided access, and
  /// 128 KiB of this thread's stack. No send is then held back for a burst unless `coalesce` is set, started requests
  /// advance only in calls, `claim` returns only listed buffers, and `auto` takes `shm` or `tcp`.
  bool realtime = false;
  Priority priority = Priority::normal;  ///< On TCP and UDP.
  bool is_for_topic = false;             ///< The library's own: a topic's endpoints admit no others.
};

struct Capabilities {
  std::string transport;                   ///< The one in use: "shm", never "auto".
  Delivery delivery = Delivery::reliable;  ///< The one in force: never `natural`.
  std::uint64_t max_message = 0;           ///< A longer send is `invalid_argument`.
  std::array<Support, 32> features{};      ///< Indexed by Feature.

  [[nodiscard]] Support support(Feature feature) const { return features.at(static_cast<std::size_t>(feature)); }
  [[nodiscard]] bool has(Feature feature) const { return support(feature) != Support::absent; }
};

struct ThreadOptions {
  int cpu = -1;      ///< The one CPU to run on. With -1, that does not change.
  int priority = 0;  ///< 1 to 99 for `SCHED_FIFO`, or 0 for the normal policy.
};

/// Starts the library's one thread with these, or changes them, and keeps it until the process ends. Otherwise it
/// inherits them from the thread that first needs it. Throws Error.
HETCOMM_API void configure_library_thread(const ThreadOptions& options);

/// The enumerator's name.
HETCOMM_API std::string_view to_string(Delivery delivery) noexcept;
HETCOMM_API std::string_view to_string(Feature feature) noexcept;
HETCOMM_API std::string_view to_string(Priority priority) noexcept;
HETCOMM_API std::string_view to_string(Support support) noexcept;

}  // namespace hetcomm
