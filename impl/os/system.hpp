// Small services of the kernel, and its errors as ours.
#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <thread>

#include "os/fd.hpp"

namespace hetcomm::os {

/// Throws Error as "cannot <action>: <cause>", with the cure where one is known.
[[noreturn]] void throw_error(const std::string& action, int error = errno);

/// Takes ownership of what a system call returned, or throws.
Fd checked(int fd, const char* action);

/// The copy is closed on fork.
Fd duplicate(int fd);

/// How many more descriptors this process could open now, up to `most`. It finds out by copying `any`.
std::size_t count_free_descriptors(const Fd& any, std::size_t most);

/// Throws Error unless that many descriptors are free. Vendors' libraries take a lack of them for a missing device or
/// file, and may remember that for good.
void require_free_descriptors(std::size_t count, const std::string& action);

/// True for the errors that mean "not now".
inline bool would_block(int error) noexcept { return error == EAGAIN || error == EINTR; }

void fill_random(std::span<std::byte> bytes);

/// Unpredictable, and never zero.
std::uint64_t random_id();

/// Starts a thread that takes none of the application's signals.
std::thread start_thread(const char* name, std::function<void()> body);

/// Whether this thread has a real-time policy. It may then keep the library's thread from running at all.
bool is_real_time() noexcept;

/// Lets this thread take the CPU from a busy one as soon as it wakes. Linux does that from 6.12 on for a thread with
/// short time slices, and before 6.6 for any that mostly sleeps.
void ask_for_short_slices() noexcept;

/// A descriptor that any thread can make readable.
class Event {
 public:
  /// Throws Error.
  Event();
  /// Nothing, with errno set, where that would throw.
  static std::optional<Event> try_to_open() noexcept;

  [[nodiscard]] int fd() const noexcept { return fd_.get(); }
  /// Whether a fork has closed it. It then does nothing.
  [[nodiscard]] bool is_inherited() const noexcept { return fd_.is_inherited(); }
  void raise() const noexcept;
  void clear() const noexcept;

 private:
  explicit Event(Fd fd) noexcept : fd_(std::move(fd).closed_on_fork()) {}

  Fd fd_;
};

}  // namespace hetcomm::os
