#pragma once

#include <functional>
#include <memory>

namespace hetcomm::detail {

/// Calls a function, on the library's thread, when a peer's socket is shut or its process ends. It is for work that
/// makes no system call of its own, and needs no endpoint's lock.
class HangUpWatch {
 public:
  /// `process` is a pidfd, or negative. The function may be called twice. Throws Error.
  HangUpWatch(int socket, int process, std::function<void()> on_hang_up);
  HangUpWatch(const HangUpWatch&) = delete;
  HangUpWatch& operator=(const HangUpWatch&) = delete;
  /// On return the function is not running. The descriptors must still be open.
  ~HangUpWatch();

 private:
  class Set;
  class SharedSet;

  int socket_;
  int process_;
  std::function<void()> on_hang_up_;
  std::shared_ptr<SharedSet> shared_;
};

}  // namespace hetcomm::detail
