#include "tests/devices/simulator.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <atomic>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "os/fd.hpp"
#include "os/race_detector.hpp"

namespace hetcomm::simulator {
namespace {

using Clock = std::chrono::steady_clock;
using Type = Allocation::Type;

struct Entry : Allocation {
  os::Fd file;
};

struct State {
  std::mutex mutex;
  std::map<const void*, Entry> entries;
  std::size_t used = 0;
  Conditions conditions;
  Counts counts;

  Entry* holder_of(const void* pointer) {
    auto next = entries.upper_bound(pointer);
    if (next == entries.begin()) return nullptr;
    Entry& entry = (--next)->second;
    return std::less<const void*>()(pointer, entry.bytes.data() + entry.bytes.size()) ? &entry : nullptr;
  }

  void* map(os::Fd file, std::size_t size, Type type, int device) {
    auto* const backing = static_cast<std::byte*>(
        file ? ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0)
             : ::mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    // The page after the end faults too, so that no allocation begins where another ends.
    auto* const start = static_cast<std::byte*>(
        ::mmap(nullptr, size + 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    if (backing == MAP_FAILED || start == MAP_FAILED) misuse("the simulator is out of address space");
    entries.emplace(start, Entry{{{start, size}, type, device, backing}, std::move(file)});
    return start;
  }
};

State& state() {
  static auto* const instance = new State;  // Never freed, like a driver.
  return *instance;
}

struct HandleFields {
  pid_t process;
  int file;
  ino_t inode;
};

/// One end of a copy.
struct End {
  End(const void* pointer, std::size_t size) : bytes(static_cast<std::byte*>(const_cast<void*>(pointer))) {
    const Entry* const entry = state().holder_of(pointer);
    if (entry == nullptr) return;
    const auto offset = static_cast<std::size_t>(bytes - entry->bytes.data());
    if (size > entry->bytes.size() - offset) misuse("a copy reaches past the end of an allocation");
    on_device = entry->type != Type::pinned;
    pageable = false;
    bytes = entry->backing + offset;
  }
  std::byte* bytes;
  bool on_device = false;
  bool pageable = true;
};

}  // namespace

void misuse(const char* what) {
  std::fprintf(stderr, "simulated device: %s\n", what);
  std::abort();
}

bool charge(std::size_t size) {
  const std::scoped_lock lock(state().mutex);
  constexpr std::size_t largest = std::size_t{16} << 30;
  if (size == 0 || size > largest || state().used + size > state().conditions.capacity) return false;
  state().used += size;
  return true;
}

void refund(std::size_t size) {
  const std::scoped_lock lock(state().mutex);
  state().used -= size;
}

void* allocate(int device, std::size_t size, Type type) {
  if (!charge(size)) return nullptr;
  os::Fd file(::memfd_create("simulated-device", MFD_CLOEXEC));
  if (!file || ::ftruncate(file.get(), static_cast<off_t>(size)) != 0) {
    refund(size);
    return nullptr;
  }
  const std::scoped_lock lock(state().mutex);
  void* const start = state().map(std::move(file), size, type, device);
  *state().holder_of(start)->backing = std::byte{0xee};
  return start;
}

void* reserve(std::size_t size) {
  const std::scoped_lock lock(state().mutex);
  return state().map({}, size, Type::reserved, 0);
}

void assign(const void* pointer, int device) {
  const std::scoped_lock lock(state().mutex);
  state().holder_of(pointer)->device = device;
}

bool pin(std::span<std::byte> bytes, int device) {
  const std::scoped_lock lock(state().mutex);
  if (state().holder_of(bytes.data()) != nullptr || state().holder_of(&bytes.back()) != nullptr) {
    misuse("memory was pinned twice, or unmapped while it was pinned");
  }
  if (state().conditions.refuses_pinning) return false;
  ++state().counts.pins;
  state().entries.emplace(bytes.data(), Entry{{bytes, Type::pinned, device, bytes.data()}, {}});
  return true;
}

void release(void* start, Type type) {
  const std::scoped_lock lock(state().mutex);
  const auto node = state().entries.extract(start);
  if (!node || node.mapped().type != type) misuse("memory was released twice, or by the wrong call");
  if (type == Type::pinned) return;
  const std::size_t size = node.mapped().bytes.size();
  ::munmap(node.mapped().backing, size);
  ::munmap(start, size + 1);
  if (type == Type::device || type == Type::managed) state().used -= size;
}

std::optional<Allocation> find(const void* pointer) {
  const std::scoped_lock lock(state().mutex);
  const Entry* const entry = state().holder_of(pointer);
  return entry != nullptr ? std::optional<Allocation>(*entry) : std::nullopt;
}

int file_of(const void* start) {
  const std::scoped_lock lock(state().mutex);
  return state().entries.at(start).file.get();
}

void* open_file(int file, int device) {
  os::Fd copy(::fcntl(file, F_DUPFD_CLOEXEC, 0));
  struct stat status{};
  if (!copy || ::fstat(copy.get(), &status) != 0 || status.st_size == 0) return nullptr;
  const std::scoped_lock lock(state().mutex);
  return state().map(std::move(copy), static_cast<std::size_t>(status.st_size), Type::imported, device);
}

Handle make_handle(const void* start) {
  const std::scoped_lock lock(state().mutex);
  const auto found = state().entries.find(start);
  struct stat status{};
  if (found == state().entries.end() || found->second.type != Type::device ||
      ::fstat(found->second.file.get(), &status) != 0) {
    misuse("a handle can be made only for the start of device memory that this process allocated");
  }
  const HandleFields fields{::getpid(), found->second.file.get(), status.st_ino};
  Handle handle{};
  std::memcpy(handle.data(), &fields, sizeof fields);
  return handle;
}

void* open(const Handle& handle, int device) {
  HandleFields fields{};
  std::memcpy(&fields, handle.data(), sizeof fields);
  const std::string path = "/proc/" + std::to_string(fields.process) + "/fd/" + std::to_string(fields.file);
  os::Fd file(fields.process != ::getpid() ? ::open(path.c_str(), O_RDWR | O_CLOEXEC) : -1);
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0 || status.st_ino != fields.inode) return nullptr;
  return open_file(file.get(), device);
}

Stream::~Stream() {
  if (run_ != enqueued_) misuse("a stream was destroyed while a copy was running");
}

void Stream::push(const Command& command) {
  if (enqueued_ - run_ == commands_.size()) {
    std::vector<Command> more(2 * commands_.size());
    for (std::uint64_t ticket = run_ + 1; ticket <= enqueued_; ++ticket) more[ticket % more.size()] = at(ticket);
    commands_ = std::move(more);
  }
  at(++enqueued_) = command;
}

void Stream::enqueue_wait(const std::uint64_t* counter, std::uint64_t value) {
  const std::scoped_lock lock(mutex_);
  push({.counter = counter, .value = value});
}

std::uint64_t Stream::enqueue(void* to, const void* from, std::size_t size) {
  const std::scoped_lock own(mutex_);
  const std::scoped_lock lock(state().mutex);
  Conditions& conditions = state().conditions;
  const Entry* const counted = state().holder_of(conditions.counted);
  const bool counts = from != nullptr && conditions.copies_before_failure >= 0 &&
                      (counted == nullptr || counted == state().holder_of(to) || counted == state().holder_of(from));
  const bool fails = counts && conditions.copies_before_failure == 0;
  if (counts) --conditions.copies_before_failure;
  if (fails && conditions.fails_at_start) return 0;
  push({to, from, size, Clock::now() + conditions.delay, fails});
  if (End(to, size).on_device && End(from, size).on_device) {
    state().counts.most_at_once = std::max<std::size_t>(state().counts.most_at_once, enqueued_ - run_);
  }
  return enqueued_;
}

void Stream::run(const Command& copy) {
  if (copy.fails) failed_ = run_;
  std::unique_lock lock(state().mutex);
  const End to(copy.to, copy.size);
  const End from(copy.from, copy.size);
  if (copy.from != nullptr) {
    Counts& counts = state().counts;
    (!to.on_device ? counts.from_device : from.on_device ? counts.between_devices : counts.to_device) += copy.size;
    if (to.pageable || from.pageable) counts.pageable += copy.size;
  }
  lock.unlock();
  // A copy that the peer has withdrawn may race with the peer's next use of its memory, and is thrown away.
  const os::OnBehalfOfPeer as_an_engine_would;
  if (copy.from == nullptr) {
    // New memory is sparse, and all zeros but for the mark that `allocate` leaves.
    *to.bytes = std::byte{0};
  } else {
    std::memmove(to.bytes, from.bytes, copy.fails ? copy.size / 2 : copy.size);
  }
}

Outcome Stream::run_to(std::uint64_t ticket) {
  while (run_ < ticket) {
    const Command& next = at(run_ + 1);
    if (next.counter != nullptr && std::atomic_ref(*const_cast<std::uint64_t*>(next.counter)).load() < next.value) {
      return Outcome::running;
    }
    ++run_;
    if (next.counter == nullptr) run(next);
  }
  return ticket != 0 && ticket == failed_ ? Outcome::failed : Outcome::done;
}

Outcome Stream::test(std::uint64_t ticket) {
  const std::scoped_lock lock(mutex_);
  std::uint64_t last_copy = ticket;
  while (last_copy > run_ && at(last_copy).counter != nullptr) --last_copy;
  return last_copy > run_ && Clock::now() < at(last_copy).due ? Outcome::running : run_to(ticket);
}

Outcome Stream::wait(std::uint64_t ticket) {
  for (;; std::this_thread::sleep_for(std::chrono::microseconds(100))) {
    const std::scoped_lock lock(mutex_);
    if (const Outcome outcome = run_to(ticket); outcome != Outcome::running) return outcome;
  }
}

std::uint64_t Stream::last_ticket() {
  const std::scoped_lock lock(mutex_);
  return enqueued_;
}

void set_conditions(const Conditions& conditions) {
  const std::scoped_lock lock(state().mutex);
  state().conditions = conditions;
}

Counts take_counts() {
  const std::scoped_lock lock(state().mutex);
  state().counts.live = state().entries.size();
  for (const auto& [start, entry] : state().entries) {
    if (entry.type == Type::pinned) state().counts.pinned += entry.bytes.size();
  }
  return std::exchange(state().counts, {});
}

}  // namespace hetcomm::simulator
