#pragma once

#include <unistd.h>

#include <utility>

#include "os/fork.hpp"

namespace hetcomm::os {

/// Owns a file descriptor.
class Fd {
 public:
  Fd() noexcept = default;
  explicit Fd(int fd) noexcept : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)), mark_(other.mark_) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(fd_, other.fd_);
    std::swap(mark_, other.mark_);
    return *this;
  }
  ~Fd() {
    if (fd_ >= 0 && mark_.remove()) ::close(fd_);
  }

  /// For a part of a connection: a child that kept it open would hide this process's death from the peer.
  /// Call it at most once.
  Fd closed_on_fork() && noexcept {
    mark_ = ForkMark(fd_);
    return std::move(*this);
  }
  /// Whether a fork has closed it since.
  [[nodiscard]] bool is_inherited() const noexcept { return fd_ >= 0 && mark_.is_inherited(); }

  [[nodiscard]] int get() const noexcept { return fd_; }
  explicit operator bool() const noexcept { return fd_ >= 0; }

 private:
  int fd_ = -1;
  ForkMark mark_;
};

}  // namespace hetcomm::os
