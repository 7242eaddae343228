// TCP with one deliberate fault in its blocking sends, to show that the conformance suite can fail.
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "connection/forwarding_channel.hpp"
#include "handshake/transport.hpp"
#include "support/catalog.hpp"
#include "transport/tcp/tcp.hpp"

namespace hetcomm::detail {
namespace {

std::vector<std::byte> gather(const Operation& op) {
  std::vector<std::byte> bytes;
  for (const Block& block : op.blocks) bytes.insert(bytes.end(), block.bytes().begin(), block.bytes().end());
  return bytes;
}

/// The control: the same decoration, with no fault.
struct Faithful : ForwardingChannel {
  static constexpr std::string_view scheme = "faithful";
  using ForwardingChannel::ForwardingChannel;
};

struct Truncates : ForwardingChannel {
  static constexpr std::string_view scheme = "truncates";
  using ForwardingChannel::ForwardingChannel;

  void start_send(Operation& op) noexcept override {
    if (op.blocking && op.size > 100000) --op.size;
    inner().start_send(op);
  }
};

/// Flips one bit in the middle of each long message.
class Corrupts : public ForwardingChannel {
 public:
  static constexpr std::string_view scheme = "corrupts";
  using ForwardingChannel::ForwardingChannel;

  void start_send(Operation& op) noexcept override {
    if (op.blocking && op.size > 100000) {
      copy_ = gather(op);
      copy_[op.size / 2] ^= std::byte{1};
      block_ = copy_;
      op.blocks = {&block_, 1};
    }
    inner().start_send(op);
  }

 private:
  std::vector<std::byte> copy_;
  Block block_;
};

/// Reports the first send as done, and really starts it only with the second: after it, from a copy (which reorders),
/// or before it, from the caller's memory (which completes early).
template <bool Swaps>
class Postpones : public ForwardingChannel {
 public:
  static constexpr std::string_view scheme = Swaps ? "reorders" : "hasty";
  using ForwardingChannel::ForwardingChannel;

  void start_send(Operation& op) noexcept override {
    if (!held_ && op.blocking && op.blocks.size() == 1) return hold(op);
    const bool release = held_ && !std::exchange(released_, true);
    if (release && !Swaps) inner().start_send(*held_);
    inner().start_send(op);
    if (release && Swaps) inner().start_send(*held_);
  }

 private:
  void hold(Operation& op) {
    copy_ = gather(op);
    block_ = Swaps ? Block(copy_) : op.blocks[0];
    held_.emplace(Operation::Kind::send, std::span(&block_, 1), false);
    held_->size = op.size;
    held_->note = op.note;
    op.finish(Status::ok, op.size, Route::direct);
  }

  std::vector<std::byte> copy_;
  Block block_;
  std::optional<Operation> held_;
  bool released_ = false;
};

std::string with_scheme(std::string_view scheme, const std::string& address) {
  return std::string(scheme) + address.substr(address.find("://"));
}

template <class Fault>
std::shared_ptr<EndpointState> decorated(std::shared_ptr<EndpointState> state) {
  state->decorate<Fault>();
  return state;
}

template <class Fault>
class FaultyAcceptor : public Acceptor {
 public:
  FaultyAcceptor(const Address& address, const Options& options)
      : inner_(tcp_transport.listen(Address(with_scheme("tcp", address.text())), options)) {}
  [[nodiscard]] std::string address() const override { return with_scheme(Fault::scheme, inner_->address()); }
  std::shared_ptr<EndpointState> accept(os::Time deadline) override {
    return decorated<Fault>(inner_->accept(deadline));
  }

 private:
  std::unique_ptr<Acceptor> inner_;
};

template <class Fault>
bool add() {
  static const Transport transport{
      Fault::scheme,
      [](const Address& address, const Options& options) -> std::unique_ptr<Acceptor> {
        return std::make_unique<FaultyAcceptor<Fault>>(address, options);
      },
      [](const Address& address, const Options& options, os::Time deadline) {
        return decorated<Fault>(tcp_transport.connect(Address(with_scheme("tcp", address.text())), options, deadline));
      }};
  register_transport(transport);
  const std::string name(Fault::scheme);
  return conformance::add_transport({name, "faulty/" + name, name + "://127.0.0.1:0", conformance::network, "tcp"});
}

[[maybe_unused]] const std::array added{add<Faithful>(), add<Truncates>(), add<Corrupts>(), add<Postpones<true>>(),
                                        add<Postpones<false>>()};

}  // namespace
}  // namespace hetcomm::detail
