// Freeing, closing or unpinning a device's memory may wait for every running kernel, as cudaFree does. So what the
// library lets go of inside a call is destroyed on another thread, which exists only while it has that to do.
#pragma once

#include <memory>
#include <utility>

#include "os/poll.hpp"

namespace hetcomm::detail {

/// Drops the reference on that thread; or here, if there can be no thread.
void release_later(std::shared_ptr<const void> object) noexcept;

/// For a module's copy of this code: `release_later` then calls the library's, so that the process has one such thread.
void forward_releases(decltype(&release_later) to) noexcept;

/// Points to the same object. Its last copy calls `release_later`. Throws `std::bad_alloc`.
template <class T>
std::shared_ptr<T> released_later(std::shared_ptr<T> object) {
  T* const pointer = object.get();
  if (pointer == nullptr) return nullptr;
  return {pointer, [object = std::move(object)](T* /*same*/) mutable { release_later(std::move(object)); }};
}

/// Waits until all has been released, or the deadline, but not through a pause. False if there was nothing to wait for.
bool await_releases(os::Time deadline) noexcept;

/// While one of these exists, `await_releases` does not wait in its thread.
class UnawaitedReleases {
 public:
  UnawaitedReleases() noexcept;
  UnawaitedReleases(const UnawaitedReleases&) = delete;
  UnawaitedReleases& operator=(const UnawaitedReleases&) = delete;
  ~UnawaitedReleases();
};

/// No release begins while one of these is on. It would wait for a stream that a request holds, and a runtime that
/// waits may keep out the very copies that would end the request.
class ReleasePause {
 public:
  /// Throws Error.
  ReleasePause();
  ReleasePause(const ReleasePause&) = delete;
  ReleasePause& operator=(const ReleasePause&) = delete;
  ~ReleasePause() { set(false); }

  void set(bool on) noexcept;

 private:
  bool is_on_ = false;
};

}  // namespace hetcomm::detail
