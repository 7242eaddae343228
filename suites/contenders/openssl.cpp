// openssl/tls: TLS 1.3 with AES-128-GCM on a TCP socket, and one SSL_write for each message, with no header.
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <cstring>

#include "contenders/adapter.hpp"
#include "contenders/simple_stack.hpp"
#include "contenders/socket_pair.hpp"

namespace hetbench {
namespace {

[[noreturn]] void fail(const std::string& call) {
  const char* const reason = ERR_reason_error_string(ERR_get_error());
  throw std::runtime_error(call + ": " + (reason != nullptr ? reason : "it failed"));
}

/// The payloads are no secret, and the key does not change the speed.
unsigned give_key(unsigned char* key, unsigned room) {
  const unsigned size = std::min(room, 32U);
  std::memset(key, 1, size);
  return size;
}

struct OpenSsl : SocketPair {
  using SocketPair::SocketPair;
  class Connection;
};

class OpenSsl::Connection : public SimpleConnection {
 public:
  Connection(OpenSsl& stack, const Layouts& layouts) : SimpleConnection(stack.site(), layouts), socket_(stack.join()) {
    const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
    if (!context || SSL_CTX_set_min_proto_version(context.get(), TLS1_3_VERSION) != 1 ||
        SSL_CTX_set_ciphersuites(context.get(), "TLS_AES_128_GCM_SHA256") != 1) {
      fail("SSL_CTX_new");
    }
    SSL_CTX_set_num_tickets(context.get(), 0);
    SSL_CTX_set_options(context.get(), SSL_OP_IGNORE_UNEXPECTED_EOF);
    // Otherwise each record takes two system calls.
    SSL_CTX_set_read_ahead(context.get(), 1);
    SSL_CTX_set_default_read_buffer_len(context.get(), 66 << 10);
    SSL_CTX_set_psk_server_callback(
        context.get(), [](SSL*, const char*, unsigned char* key, unsigned room) { return give_key(key, room); });
    SSL_CTX_set_psk_client_callback(
        context.get(), [](SSL*, const char*, char* identity, unsigned longest, unsigned char* key, unsigned room) {
          identity[std::string_view("hetbench").copy(identity, longest)] = '\0';
          return give_key(key, room);
        });
    ssl_.reset(SSL_new(context.get()));
    if (!ssl_ || SSL_set_fd(ssl_.get(), socket_.get()) != 1) fail("SSL_new");
    if ((site().rank == 0 ? SSL_accept(ssl_.get()) : SSL_connect(ssl_.get())) != 1) fail("the TLS handshake");
    if (layouts.out.size > SSL3_RT_MAX_PLAIN_LENGTH) buffer_records();
    checked(fcntl(socket_.get(), F_SETFL, O_NONBLOCK), "fcntl");
  }

  void start_send(std::size_t slot) {
    const Bytes message = outbox(slot);
    const auto sleep = [&](nanoseconds longest) { sleep_on(socket_, POLLOUT, longest); };
    std::size_t count = 0;
    await(
        site().wait, no_limit,
        [&] { return is_done(SSL_write_ex(ssl_.get(), message.data(), message.size(), &count)); }, sleep);
    if (buffer_ != nullptr) await(site().wait, no_limit, [&] { return has_moved(BIO_flush(buffer_)); }, sleep);
  }

  void wait_recv(std::size_t slot) { wait_recv_for(slot, no_limit); }
  bool wait_recv_for(std::size_t slot, nanoseconds limit) {
    const Bytes message = inbox(slot);
    const auto has_come = [&] {
      for (std::size_t count = 0; filled_ != message.size(); filled_ += count) {
        if (!is_done(SSL_read_ex(ssl_.get(), &message[filled_], message.size() - filled_, &count))) return false;
      }
      filled_ = 0;
      return true;
    };
    return await(site().wait, limit, has_come, [&](nanoseconds longest) { sleep_on(socket_, POLLIN, longest); });
  }

 private:
  /// Two records of a long message then share a system call.
  void buffer_records() {
    buffer_ = BIO_new(BIO_f_buffer());
    if (buffer_ == nullptr || BIO_set_write_buffer_size(buffer_, 2 * (SSL3_RT_MAX_PLAIN_LENGTH + 22)) != 1)
      fail("BIO_new");
    SSL_set0_wbio(ssl_.get(), BIO_push(buffer_, BIO_new_socket(socket_.get(), BIO_NOCLOSE)));
  }

  [[nodiscard]] bool is_done(int result) const {
    if (result == 1) return true;
    const int error = SSL_get_error(ssl_.get(), result);
    if (error == SSL_ERROR_SYSCALL || error == SSL_ERROR_ZERO_RETURN) throw PeerLost();
    if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) fail("a TLS transfer");
    return false;
  }

  Descriptor socket_;
  std::unique_ptr<SSL, void (*)(SSL*)> ssl_{nullptr, SSL_free};
  BIO* buffer_ = nullptr;  // The session owns it.
  std::size_t filled_ = 0;
};

}  // namespace

extern const Adapter linked_adapter{[](const Place& /*place*/, Peers& /*peers*/) {
                                      return "OpenSSL " + std::string(OpenSSL_version(OPENSSL_VERSION_STRING));
                                    },
                                    run_simply<OpenSsl>};

}  // namespace hetbench
