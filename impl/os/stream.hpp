#pragma once

#include <memory>
#include <string>

#include "os/socket.hpp"

namespace hetcomm::os {

/// An encrypted session on a stream socket, which it does not own. It never waits, and shakes hands during its first
/// calls. Those that move bytes return as the system calls do, with EBADMSG once there is a `failure`.
class Cipher {
 public:
  struct Failure {
    bool is_foreign = false;  ///< The peer speaks something else.
    std::string text;         ///< With the cure.
  };

  virtual ~Cipher() = default;

  /// It keeps what it has encrypted and the socket has no room for, and takes no more until that has left.
  virtual ssize_t send(std::span<iovec> pieces, int flags) noexcept = 0;
  /// False if some is still kept.
  virtual bool flush() noexcept = 0;
  /// How many of the last bytes that `send` took have not wholly reached the kernel.
  [[nodiscard]] virtual std::size_t unsent() const noexcept = 0;

  virtual ssize_t receive(std::span<iovec> pieces, int flags) noexcept = 0;
  /// Whether `receive` may find bytes though the socket has none.
  [[nodiscard]] virtual bool has_buffered() const noexcept = 0;

  /// One bit that a connector may set before its first call, and that its peer has from the first bytes on.
  virtual void mark() noexcept = 0;
  [[nodiscard]] virtual bool is_marked() const noexcept = 0;

  /// The events to poll for, given those of its user.
  [[nodiscard]] virtual short events(short wanted) const noexcept = 0;
  /// Null if there is none.
  [[nodiscard]] virtual const Failure* failure() const noexcept = 0;
};

/// A connected stream socket, and its cipher if it has one. The calls mean what they do there.
struct Stream {
  Stream() noexcept = default;
  // NOLINTNEXTLINE(*-explicit-*): most have no cipher.
  Stream(Fd plain, std::shared_ptr<Cipher> its_cipher = nullptr) noexcept
      : socket(std::move(plain)), cipher(std::move(its_cipher)) {}

  [[nodiscard]] int get() const noexcept { return socket.get(); }
  explicit operator bool() const noexcept { return static_cast<bool>(socket); }

  [[nodiscard]] ssize_t send(std::span<iovec> pieces, int flags = 0) const noexcept {
    return cipher ? cipher->send(pieces, flags) : send_some(get(), pieces, flags);
  }
  [[nodiscard]] ssize_t receive(std::span<iovec> pieces, int flags = MSG_DONTWAIT) const noexcept {
    return cipher ? cipher->receive(pieces, flags) : receive_some(get(), pieces, flags);
  }
  [[nodiscard]] std::size_t unsent() const noexcept { return cipher ? cipher->unsent() : 0; }
  [[nodiscard]] bool has_buffered() const noexcept { return cipher && cipher->has_buffered(); }
  /// What has come is not what the peer sent.
  [[nodiscard]] bool is_forged() const noexcept { return cipher && cipher->failure() != nullptr; }

  Fd socket;
  std::shared_ptr<Cipher> cipher;
};

inline constexpr const char* forged_stream =
    "encrypted data was changed, repeated or left out on its way; check what lies between the two hosts";

}  // namespace hetcomm::os
