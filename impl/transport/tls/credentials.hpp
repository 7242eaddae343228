#pragma once

#include <openssl/ssl.h>

#include <array>
#include <memory>
#include <string>

#include "base/address.hpp"
#include "handshake/channel_factory.hpp"

namespace hetcomm::detail::tls {

template <auto free>
struct Freeing {
  void operator()(auto* object) const noexcept { free(object); }
};
using Ssl = std::unique_ptr<SSL, Freeing<SSL_free>>;

/// The application protocol that stands for `Cipher::mark`, after its length.
inline constexpr std::array<unsigned char, 10> marking_protocol{9, 'h', 'e', 't', 'c', 'o', 'm', 'm', '-', '2'};

/// How one side proves who it is, and whom it accepts: by the certificates that its address names, or else by the
/// secret.
class Credentials {
 public:
  /// Reads the files. Throws Error if they will not do, or there is nothing to go by.
  Credentials(const Address& address, Side side, const std::string& secret);
  Credentials(const Credentials&) = delete;
  Credentials& operator=(const Credentials&) = delete;
  ~Credentials();

  /// It must not outlive this. Throws Error.
  [[nodiscard]] Ssl open_session() const;

  /// Why a handshake has failed, with the cure. It takes OpenSSL's errors of this thread.
  [[nodiscard]] std::string explain_failure(const SSL& session) const;

  [[nodiscard]] Side side() const noexcept { return side_; }

 private:
  void use_secret(const std::string& secret);
  void use_certificate(const Address& address);
  void check_peers(const Address& address);
  static unsigned copy_key(SSL* session, unsigned char* key, unsigned room) noexcept;

  Side side_;
  std::unique_ptr<SSL_CTX, Freeing<SSL_CTX_free>> context_;
  bool uses_secret_ = false;
  std::array<unsigned char, 32> key_{};
  std::string peer_name_;    // What the peer's certificate must say, if anything.
  std::string server_name_;  // What a connector asks for, unless that is a number.
};

}  // namespace hetcomm::detail::tls
