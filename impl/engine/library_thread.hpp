#pragma once

#include "engine/engine.hpp"

namespace hetcomm::detail {

/// The library's one thread, which runs an engine for all that must go on while the application makes no call. It
/// exists for as long as the process has one of these objects.
///
/// The last one waits for the thread as it is destroyed. So that must not happen on the thread, nor under the lock of a
/// source that the engine watches.
class LibraryThread {
 public:
  /// Throws Error.
  LibraryThread();
  LibraryThread(const LibraryThread&) = delete;
  LibraryThread& operator=(const LibraryThread&) = delete;
  ~LibraryThread();

  [[nodiscard]] Engine& engine() const noexcept;

  /// See `configure_library_thread`.
  static void configure(const ThreadOptions& options);

  /// Returns once the thread, if there is one, has started and faulted in its stack. Hold no lock that it may want.
  static void warm_up() noexcept;

 private:
  class Runner;
  struct Shared;
  static Shared& shared();
  /// It needs the lock of `shared`.
  explicit LibraryThread(Runner& runner) noexcept;

  Runner* runner_;
};

}  // namespace hetcomm::detail
