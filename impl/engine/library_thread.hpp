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

 private:
  class Runner;
  struct Shared;
  static Shared& shared();

  Runner* runner_;
};

}  // namespace hetcomm::detail
