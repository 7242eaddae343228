#include "transport/tls/credentials.hpp"

#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <system_error>

namespace hetcomm::detail::tls {
namespace {

constexpr std::string_view key_identity = "hetcomm";

/// The first of OpenSSL's errors, which is the cause of the others. It clears them.
std::string take_error() {
  const unsigned long error = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(error)) return std::generic_category().message(ERR_GET_REASON(error));
  const char* const reason = ERR_reason_error_string(error);
  return reason != nullptr ? reason : "no reason given";
}

[[noreturn]] void throw_openssl_error() { throw Error(Status::failed, "cannot set up TLS: " + take_error()); }

[[noreturn]] void reject_file(const Address& address, const std::string& parameter, const std::string& wanted,
                              const std::string& cure = {}) {
  address.reject("cannot use '" + address.parameter(parameter) + "' as " + wanted + " (" + take_error() + ")" + cure);
}

int select_protocol(SSL* /*session*/, const unsigned char** name, unsigned char* size, const unsigned char* offered,
                    unsigned offered_size, void* /*context*/) {
  if (!std::ranges::equal(std::span(offered, offered_size), marking_protocol)) return SSL_TLSEXT_ERR_NOACK;
  *name = &marking_protocol[1];
  *size = marking_protocol[0];
  return SSL_TLSEXT_ERR_OK;
}

}  // namespace

Credentials::Credentials(const Address& address, Side side, const std::string& secret) : side_(side) {
  const bool has_certificate = !address.parameter("cert").empty();
  const bool has_authority = !address.parameter("ca").empty();
  uses_secret_ = !has_certificate && !has_authority;
  if (!has_certificate && !address.parameter("key").empty()) address.reject("a key needs its cert=FILE");
  if (!has_authority && !address.parameter("name").empty()) address.reject("a name can be checked only with ca=FILE");
  if (uses_secret_ ? secret.empty() : !(side == Side::listener ? has_certificate : has_authority)) {
    address.reject(std::string(side == Side::listener ? "a listener needs ?cert=FILE&key=FILE" : "it needs ?ca=FILE") +
                   ", or else only an Options::secret");
  }

  // An endpoint may be destroyed after the handlers of `exit` have run.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr);
  ERR_clear_error();
  context_.reset(SSL_CTX_new(side == Side::listener ? TLS_server_method() : TLS_client_method()));
  SSL_CTX* const context = context_.get();
  if (context == nullptr || SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) != 1) throw_openssl_error();
  // A ticket would lie unread at a sender, whose exit would then reset the connection.
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_clear_options(context, SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
  // The first is the fastest with AES instructions, and the second without. Both go with a pre-shared key's hash.
  if (SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256") != 1) {
    throw_openssl_error();
  }
  SSL_CTX_set_alpn_select_cb(context, select_protocol, nullptr);
  if (uses_secret_) use_secret(secret);
  if (has_certificate) use_certificate(address);
  if (has_authority) check_peers(address);
}

Credentials::~Credentials() { OPENSSL_cleanse(key_.data(), key_.size()); }

void Credentials::use_secret(const std::string& secret) {
  constexpr std::string_view purpose = "hetcomm tls pre-shared key";
  if (HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
           reinterpret_cast<const unsigned char*>(purpose.data()), purpose.size(), key_.data(), nullptr) == nullptr) {
    throw_openssl_error();
  }
  SSL_CTX_set_app_data(context_.get(), this);
  if (side_ == Side::listener) {
    return SSL_CTX_set_psk_server_callback(
        context_.get(), [](SSL* session, const char* identity, unsigned char* key, unsigned room) {
          return identity != nullptr && identity == key_identity ? copy_key(session, key, room) : 0;
        });
  }
  // No authority is trusted, so this refuses a server that ignores the key and shows a certificate.
  SSL_CTX_set_verify(context_.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_psk_client_callback(context_.get(), [](SSL* session, const char* /*hint*/, char* identity,
                                                     unsigned longest, unsigned char* key, unsigned room) {
    identity[key_identity.copy(identity, longest)] = '\0';
    return copy_key(session, key, room);
  });
}

unsigned Credentials::copy_key(SSL* session, unsigned char* key, unsigned room) noexcept {
  const auto& own = static_cast<const Credentials*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(session)))->key_;
  if (room < own.size()) return 0;
  std::ranges::copy(own, key);
  return static_cast<unsigned>(own.size());
}

void Credentials::use_certificate(const Address& address) {
  // OpenSSL would ask for a pass phrase at the terminal.
  SSL_CTX_set_default_passwd_cb(context_.get(), [](char*, int, int, void*) { return -1; });
  if (SSL_CTX_use_certificate_chain_file(context_.get(), address.parameter("cert").c_str()) != 1) {
    reject_file(address, "cert", "a certificate in PEM");
  }
  const std::string parameter = address.parameter("key").empty() ? "cert" : "key";
  if (SSL_CTX_use_PrivateKey_file(context_.get(), address.parameter(parameter).c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context_.get()) != 1) {
    reject_file(address, parameter, "the certificate's private key", "; give key=FILE, in PEM and with no pass phrase");
  }
}

void Credentials::check_peers(const Address& address) {
  const std::string authority = address.parameter("ca");
  if ((authority == "system" ? SSL_CTX_set_default_verify_paths(context_.get())
                             : SSL_CTX_load_verify_file(context_.get(), authority.c_str())) != 1) {
    reject_file(address, "ca", "certificates in PEM");
  }
  SSL_CTX_set_verify(context_.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  peer_name_ = address.parameter("name");
  if (peer_name_.empty() && side_ == Side::connector) peer_name_ = address.host_and_port(false).host;
  X509_VERIFY_PARAM* const checks = SSL_CTX_get0_param(context_.get());
  // So that the file may hold an intermediate authority, or the peer's own certificate.
  X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_PARTIAL_CHAIN);
  X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  if (peer_name_.empty() || X509_VERIFY_PARAM_set1_ip_asc(checks, peer_name_.c_str()) == 1) return;
  if (X509_VERIFY_PARAM_set1_host(checks, peer_name_.data(), peer_name_.size()) != 1) throw_openssl_error();
  if (side_ == Side::connector) server_name_ = peer_name_;
}

Ssl Credentials::open_session() const {
  Ssl session(SSL_new(context_.get()));
  if (!session) throw_openssl_error();
  // NOLINTNEXTLINE(*-cstyle-cast, google-readability-casting): in OpenSSL's macro.
  if (!server_name_.empty() && SSL_set_tlsext_host_name(session.get(), server_name_.c_str()) != 1)
    throw_openssl_error();
  side_ == Side::listener ? SSL_set_accept_state(session.get()) : SSL_set_connect_state(session.get());
  return session;
}

std::string Credentials::explain_failure(const SSL& session) const {
  const std::string error = take_error();
  if (uses_secret_) {
    return "the two sides differ in Options::secret, or only the other has certificates (" + error + ")";
  }
  const long verdict = SSL_get_verify_result(&session);
  if (verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH) {
    return "its certificate is not for '" + peer_name_ + "'; give name=NAME with one that it is for";
  }
  if (verdict != X509_V_OK) {
    return "its certificate is not accepted (" + std::string(X509_verify_cert_error_string(verdict)) +
           "); check ca=FILE, and the clocks";
  }
  return "the TLS handshake was refused (" + error + "); check cert=, ca= and name= on both sides";
}

}  // namespace hetcomm::detail::tls
