// tls://: tcp, with both its connections encrypted from their first byte, so the handshake and the lifeline are too.
//
// The secret becomes a pre-shared key; with certificates, it is checked as well, inside the connection. The files are
// read when a Listener is made and by each `connect`, a path cannot hold `&`, and the key is by default in the `cert`
// file. A refusal over certificates counts as `wrong_secret`. The kernel's TLS is not used, and OpenSSL allocates for
// each record.
#include "os/module.hpp"
#include "transport/tcp/tcp.hpp"
#include "transport/tls/session.hpp"

namespace hetcomm::detail::tls {
namespace {

class TlsFactory final : public TcpFactory {
 public:
  explicit TlsFactory(Address address) : TcpFactory("tls"), address_(std::move(address)) {
    address_.allow_parameters({"ca", "cert", "key", "name"});
  }

  [[nodiscard]] Encryption encryption(Side side, const Options& options) const override {
    return [credentials = std::make_shared<const Credentials>(address_, side, options.secret)](int socket) {
      return std::make_shared<Session>(credentials, socket);
    };
  }

 private:
  Address address_;
};

SharedFactory factory_for(const Address& address) { return std::make_shared<TlsFactory>(address); }

constexpr std::array transports{Transport{"tls", factory_for}};

}  // namespace
}  // namespace hetcomm::detail::tls

const hetcomm::detail::Module hetcomm_module(hetcomm::detail::tls::transports);
