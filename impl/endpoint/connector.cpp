#include <hetcomm/endpoint.hpp>

#include "base/internals.hpp"
#include "endpoint/endpoint_state.hpp"
#include "endpoint/setup_source.hpp"
#include "engine/wait.hpp"

namespace hetcomm {
namespace detail {

class ConnectorState final : public SetupSource {
 public:
  ConnectorState(std::string_view address, const Options& options, Timeout timeout)
      : SetupSource(options), deadline_(os::deadline_after(timeout)), address_(address) {
    const Transport& transport = find_transport(address_);
    setup_ = transport.factory != nullptr ? dial_handshake(transport, address_, options_, deadline_)
                                          : transport.connect(address_, options_, deadline_);
  }

  std::optional<Endpoint> try_connect() {
    const Guard guard(*this);
    return take_endpoint();
  }

  Endpoint connect() {
    const Guard guard(*this);
    wait_until(*this, forever, [this] { return event().has_value(); });
    return take_endpoint().value();
  }

  void abort() noexcept {
    const Guard guard(*this);
    end(true);
    stop_sleeping();
  }

 private:
  // Its sockets are closed at the first error, so that no listener accepts a connector that has given up.
  bool advance() override try {
    if (setup_->is_ready()) return false;
    const bool moved = setup_->advance();
    if (setup_->is_ready() || os::Clock::now() < deadline_) return moved;
    const std::string& failure = setup_->last_failure;
    throw Error(Status::timed_out, "could not connect to " + address_.text() + " in time (" +
                                       (failure.empty() ? "nothing answered" : failure) +
                                       "); check that a listener is accepting at that address");
  } catch (...) {
    end(false);
    throw;
  }

  bool arm(os::PollSet& set) noexcept override {
    if (setup_) set.wake_by(deadline_);
    return SetupSource::arm(set);
  }

  std::optional<Endpoint> take_endpoint() {
    if (is_inherited_) {
      throw Error(Status::failed, "this process is a forked child, and the Connector is its parent's; make another");
    }
    std::unique_ptr<Connection> connection = take(address_.text());
    if (!setup_) throw Error(Status::closed, "this Connector has given its result; make another to connect again");
    if (!connection) return std::nullopt;
    end(false);
    return make_endpoint(std::move(connection), options_);
  }

  os::Time deadline_;
  Address address_;
  // The handshake is the parent's, and a child must not even destroy its channel.
  os::ForkHook fork_hook_{[this] {
    std::construct_at(&setup_);
    is_inherited_ = true;
  }};
};

ReadySource* Internals::source(Connector& connector) noexcept { return connector.state_.get(); }

}  // namespace detail

Connector::Connector(std::string_view address, const Options& options, Timeout timeout)
    : state_(std::make_shared<detail::ConnectorState>(address, options, timeout)) {}

Connector::Connector(std::string_view address, Timeout timeout) : Connector(address, {}, timeout) {}

Connector::Connector(Connector&& other) noexcept = default;

Connector& Connector::operator=(Connector&& other) noexcept {
  detail::release(std::exchange(state_, std::move(other.state_)));
  return *this;
}

Connector::~Connector() { detail::release(std::move(state_)); }

std::optional<Endpoint> Connector::try_connect() {
  if (!state_) throw Error(Status::closed, "this Connector was moved from");
  return state_->try_connect();
}

void Connector::abort() noexcept {
  if (state_) state_->abort();
}

Endpoint connect(std::string_view address, const Options& options, Timeout timeout) {
  // Not on the stack, which a child that another thread forks meanwhile would use again, fork hooks and all.
  return std::make_shared<detail::ConnectorState>(address, options, timeout)->connect();
}

Endpoint connect(std::string_view address, Timeout timeout) { return connect(address, {}, timeout); }

}  // namespace hetcomm
