// What the suite is made of: checks, transports and memory kinds, and the cases that their product gives.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <hetcomm/hetcomm.hpp>

namespace hetcomm::conformance {

/// Who can be at the other end of a transport. A check names those that it applies to as a mask.
enum Reach : unsigned {
  threads = 1,
  local_processes = 2,
  network = 4,
  raw_stream = 8,
  raw_datagrams = 16,
  raw_multicast = 32,
  automatic = 64,        ///< Chooses a transport for each peer.
  plain_tcp = 128,       ///< The one networked transport that stands for the kernel's sockets.
  kernel_sockets = 256,  ///< A system call carries its messages, so a burst shares one.
  encrypted = 512,
  processes = local_processes | network,
  library_peers = threads | processes,
};

struct Transport {
  std::string label;    ///< Unique: "tcp6".
  std::string via;      ///< As `--via` names it: "hetcomm/tcp".
  std::string address;  ///< To listen on. A `*` stands for a name that is not in use.
  unsigned reach = threads;
  std::string resolves_to;  ///< What `Capabilities::transport` must say between processes of one host.
};

/// Memory of one kind, with whatever must outlive the buffer.
struct Allocation {
  std::shared_ptr<void> owner;
  Buffer buffer;
};

/// The suite touches message memory only through these, because device memory has no pointer.
struct MemoryKind {
  std::string name;
  std::function<Allocation(std::size_t size)> allocate_zeroed;
  void (*store)(Block to, std::span<const std::byte> from) = nullptr;
  void (*load)(Block from, std::span<std::byte> to) = nullptr;
  bool shareable = false;  ///< A peer that can map memory at all must be able to map this.
  bool named = false;      ///< It is from device_kinds.hpp, so either end may be on a device.
};

enum class Tier : std::uint8_t { quick, slow, soak };

/// Where a check runs. With a feature in `needs` declared absent, it is `unsupported`.
struct Scope {
  unsigned reach = library_peers;
  std::vector<Delivery> deliveries{Delivery::natural};
  std::vector<Feature> needs{};
  bool every_memory = true;
  bool every_waiting = false;
  Tier tier = Tier::quick;

  [[nodiscard]] Scope on(unsigned mask) const;
  [[nodiscard]] Scope with(Feature feature) const;
  [[nodiscard]] Scope in(Tier other) const;
  /// The kind of memory plays no part, so one run stands for all.
  [[nodiscard]] Scope any_memory() const;
  /// Runs spinning, sleeping and with a progress thread as well.
  [[nodiscard]] Scope all_waits() const;
};

Scope natural();
Scope reliable();
Scope unreliable();
Scope both_deliveries();
Scope one_sided();

struct Check {
  std::string rule;
  std::string name;
  Scope scope;
  void (*body)() = nullptr;
};

/// One run of a check. Its name is "R3.Prefix/tcp6/heap/reliable/spin".
struct Case {
  std::string name;
  const Check* check = nullptr;
  const Transport* transport = nullptr;
  const MemoryKind* memory = nullptr;
  Delivery delivery = Delivery::natural;
  Waiting waiting = Waiting::adaptive;
  Progress progress = Progress::on_call;
};

/// What the command line may change.
struct Settings {
  std::uint64_t seed = 1;
  std::chrono::milliseconds soak_time = std::chrono::seconds(10);
  std::uint64_t soak_kills = UINT64_MAX;
  bool need_tools = false;  ///< A missing program fails its cases, which would otherwise be not available.
};

/// For static initialisers, hence the result.
bool add_check(Check check);
bool add_transport(Transport transport);
bool add_memory_kind(MemoryKind kind);

/// Null if it has not been added.
const MemoryKind* find_memory_kind(std::string_view name);

/// The two kinds that are always there: from `Buffer::allocate`, and the caller's own.
inline const MemoryKind& host_memory() { return *find_memory_kind("host"); }
inline const MemoryKind& heap_memory() { return *find_memory_kind("heap"); }

/// Every case, or those of the one check that `case_name` belongs to.
std::vector<Case> cases(std::string_view case_name = {});

/// Process-wide, like GoogleTest's current test.
Case& current();
Settings& settings();

/// Whether this thread is the other side of a check.
bool& plays_peer();

/// The current case's delivery and way of waiting.
Options options();
/// These, with a secret if the transport cannot do without one.
Options usable(Options chosen);

}  // namespace hetcomm::conformance

/// Defines a check of `rule`, which becomes one GoogleTest test for each case in `scope`.
#define CONFORMANCE(rule, name, scope)                                                                            \
  void check_##rule##_##name();                                                                                   \
  [[maybe_unused]] const bool added_##rule##_##name = add_check({#rule, #name, (scope), &check_##rule##_##name}); \
  void check_##rule##_##name()
