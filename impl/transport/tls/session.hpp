#pragma once

#include <optional>

#include "base/byte_queue.hpp"
#include "os/stream.hpp"
#include "transport/tls/credentials.hpp"

namespace hetcomm::detail::tls {

/// TLS 1.3 on one socket. OpenSSL writes its records to a queue here, so that several share a system call, and a write
/// never has to be repeated with the same bytes. What is encrypted cannot be taken back, so it encrypts only what the
/// socket has room for; the kernel leaves some of that only when it is short of memory.
///
/// It sends no `close_notify`. The lifeline's goodbye, and the count of messages in it, tell a clean end from a cut.
class Session final : public os::Cipher {
 public:
  /// Throws Error.
  Session(std::shared_ptr<const Credentials> credentials, int socket);

  ssize_t send(std::span<iovec> pieces, int flags) noexcept override;
  bool flush() noexcept override { return flush(0); }
  [[nodiscard]] std::size_t unsent() const noexcept override { return unsent_; }

  ssize_t receive(std::span<iovec> pieces, int flags) noexcept override;
  [[nodiscard]] bool has_buffered() const noexcept override { return !is_dry_ && SSL_has_pending(ssl_.get()) == 1; }

  void mark() noexcept override;
  [[nodiscard]] bool is_marked() const noexcept override;

  [[nodiscard]] short events(short wanted) const noexcept override;
  [[nodiscard]] const Failure* failure() const noexcept override { return failure_ ? &*failure_ : nullptr; }

 private:
  static constexpr std::size_t record_size = SSL3_RT_MAX_PLAIN_LENGTH;

  static const BIO_METHOD* socket_method();
  int read_socket(char* bytes, int size) noexcept;
  int queue_record(const char* bytes, int size) noexcept;

  /// Lets the next call of OpenSSL read the socket once.
  void allow_read(int flags) noexcept;
  /// After a call of OpenSSL that has failed: returns as a system call would.
  ssize_t stopped() noexcept;
  /// 1 once the handshake is done, and otherwise the same.
  ssize_t shake_hands() noexcept;
  /// Takes the next record's bytes off the pieces, of which `offset` have been taken from the first.
  std::span<const std::byte> next_record(std::span<iovec>& pieces, std::size_t& offset, std::size_t most) noexcept;
  /// How many bytes the next record may have, of those that are left. Zero if the socket is full.
  std::size_t room_for(std::size_t left) noexcept;
  bool flush(int flags) noexcept;

  std::shared_ptr<const Credentials> credentials_;
  Ssl ssl_;
  int socket_;
  bool is_established_ = false;
  std::optional<Failure> failure_;

  std::optional<int> read_flags_;
  std::optional<int> read_error_;  // Why OpenSSL was given no bytes. It is zero at the end of the stream.
  std::optional<char> first_byte_;
  bool is_dry_ = false;  // What OpenSSL has read ahead is less than a record.

  std::unique_ptr<std::byte[]> gathered_ = std::make_unique_for_overwrite<std::byte[]>(record_size);
  ByteQueue records_{4 * record_size};
  std::size_t unsent_ = 0;
  std::size_t room_ = 0;  // The socket has at least this much.
  std::uint64_t records_with_key_ = 0;
};

}  // namespace hetcomm::detail::tls
