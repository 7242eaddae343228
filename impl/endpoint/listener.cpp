// The public ways to make an endpoint.
#include <hetcomm/endpoint.hpp>

#include "base/internals.hpp"
#include "endpoint/endpoint_state.hpp"
#include "handshake/transport.hpp"
namespace hetcomm {
class detail::ListenerState {
 public:
  std::unique_ptr<Acceptor> acceptor;
  Options options;
};
detail::SetupSource* detail::Internals::source(Listener&) noexcept { return nullptr; }
detail::SetupSource* detail::Internals::source(Connector&) noexcept { return nullptr; }
namespace {

void require(bool holds, const std::string& otherwise) {
  if (!holds) throw Error(Status::invalid_argument, otherwise);
}

void check(const Options& options) {
  require(options.depth >= 1 && options.depth <= detail::max_depth,
          "Options::depth must be from 1 to " + std::to_string(detail::max_depth));
  // TCP does not retransmit sooner than 200 ms, so a shorter time would take one lost packet for a dead link.
  require(options.peer_timeout.duration() >= std::chrono::milliseconds(500),
          "Options::peer_timeout must be at least 500 ms");
  require(options.buffers.size() <= detail::max_listed_buffers,
          "Options::buffers lists at most " + std::to_string(detail::max_listed_buffers) + "; expose the others later");
  for (const ListedBuffer& listed : options.buffers) {
    require(detail::Internals::region(listed.buffer) != nullptr, "Options::buffers holds a default-constructed Buffer");
  }
}

}  // namespace

Listener::Listener(std::string_view address, const Options& options) {
  const detail::Address parsed(address);
  check(options);
  state_ = std::make_shared<detail::ListenerState>(
      detail::ListenerState{detail::find_transport(parsed).listen(parsed, options), options});
}

Listener::Listener(Listener&& other) noexcept = default;
Listener& Listener::operator=(Listener&& other) noexcept = default;
Listener::~Listener() = default;

std::string Listener::address() const { return state_ ? state_->acceptor->address() : std::string(); }

Endpoint Listener::accept(Timeout timeout) {
  if (!state_) throw Error(Status::closed, "this Listener was moved from");
  return detail::make_endpoint(state_->acceptor->accept(os::deadline_after(timeout)), state_->options);
}

Endpoint connect(std::string_view address, const Options& options, Timeout timeout) {
  const os::Time deadline = os::deadline_after(timeout);
  const detail::Address parsed(address);
  check(options);
  return detail::make_endpoint(detail::find_transport(parsed).connect(parsed, options, deadline), options);
}

Endpoint connect(std::string_view address, Timeout timeout) { return connect(address, {}, timeout); }

}  // namespace hetcomm
