// Devices with memory of their own, which no runtime that runs without a GPU has. Their addresses fault, and their
// copies take place as late as they may: when somebody asks, and only after a while. Misuse aborts, with the reason.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#pragma GCC visibility push(default)

namespace hetcomm::simulator {

inline constexpr int device_count = 2;

[[noreturn]] void misuse(const char* what);

struct Allocation {
  enum class Type : std::uint8_t { device, managed, imported, pinned, reserved };
  std::span<std::byte> bytes;
  Type type = Type::device;
  int device = 0;
  std::byte* backing = nullptr;  ///< Where the bytes really are.
};

/// Not zeroed. Null if the devices are full.
void* allocate(int device, std::size_t size, Allocation::Type type = Allocation::Type::device);
/// Addresses with nothing behind them, until the caller maps something onto their `backing`.
void* reserve(std::size_t size);
/// Counts memory that the caller makes itself against the devices' capacity. False if they are full.
bool charge(std::size_t size);
void refund(std::size_t size);
/// Says which device a reserved range belongs to.
void assign(const void* pointer, int device);
/// False if pinning is refused.
bool pin(std::span<std::byte> bytes, int device = 0);
/// Undoes `allocate`, `reserve`, `open` or `pin`, whichever `type` says that it was.
void release(void* start, Allocation::Type type);
/// The one that holds `pointer`.
std::optional<Allocation> find(const void* pointer);

/// The file behind memory that `allocate` or `open` gave, and the way back from a copy of that. Null if it is no such.
int file_of(const void* start);
void* open_file(int file, int device);

using Handle = std::array<std::byte, 64>;
Handle make_handle(const void* start);
/// Null unless another process made the handle.
void* open(const Handle& handle, int device);

enum class Outcome : std::uint8_t { running, done, failed };

/// Copies and waits, in order. Each is known by a ticket, which is above zero. Any thread may use it.
class Stream {
 public:
  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  /// Zero if the copy is refused. With a null `from`, it clears a new allocation.
  std::uint64_t enqueue(void* to, const void* from, std::size_t size);
  /// Nothing later runs until the counter has reached `value`.
  void enqueue_wait(const std::uint64_t* counter, std::uint64_t value);
  Outcome test(std::uint64_t ticket);
  Outcome wait(std::uint64_t ticket);
  [[nodiscard]] std::uint64_t last_ticket();

 private:
  struct Command {
    void* to = nullptr;
    const void* from = nullptr;
    std::size_t size = 0;
    std::chrono::steady_clock::time_point due{};
    bool fails = false;
    const std::uint64_t* counter = nullptr;
    std::uint64_t value = 0;
  };
  Command& at(std::uint64_t ticket) { return commands_[ticket % commands_.size()]; }
  void push(const Command& command);
  /// Runs what it can up to that ticket.
  Outcome run_to(std::uint64_t ticket);
  void run(const Command& copy);

  std::mutex mutex_;
  std::vector<Command> commands_ = std::vector<Command>(128);
  std::uint64_t enqueued_ = 0;
  std::uint64_t run_ = 0;
  std::uint64_t failed_ = 0;  // The last that did.
};

// What a test may set and see. It is all for the whole process.

struct Conditions {
  std::size_t capacity = SIZE_MAX;
  std::chrono::microseconds delay{20};
  int copies_before_failure = -1;  ///< Only that one fails.
  const void* counted = nullptr;   ///< If given, only copies to or from the allocation that holds it count for that.
  bool fails_at_start = false;
  bool refuses_pinning = false;
};
void set_conditions(const Conditions& conditions);

struct Counts {
  std::size_t to_device = 0;  ///< Bytes.
  std::size_t from_device = 0;
  std::size_t between_devices = 0;
  std::size_t pageable = 0;      ///< Those of the first two whose host memory was not pinned.
  std::size_t most_at_once = 0;  ///< Copies between devices that one stream has held.
  std::size_t pins = 0;          ///< Calls that pinned memory.
  std::size_t pinned = 0;        ///< Bytes that are pinned now.
  std::size_t live = 0;          ///< Allocations of every type.
};
/// Since the last call, except for `pinned` and `live`.
Counts take_counts();

}  // namespace hetcomm::simulator

#pragma GCC visibility pop
