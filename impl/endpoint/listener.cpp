#include <thread>

#include <hetcomm/endpoint.hpp>

#include "base/internals.hpp"
#include "endpoint/endpoint_state.hpp"
#include "endpoint/setup_source.hpp"
#include "engine/wait.hpp"

namespace hetcomm {
namespace detail {

class ListenerState final : public SetupSource {
 public:
  ListenerState(const Address& address, const Options& options) : SetupSource(options) {
    const Transport& transport = find_transport(address);
    setup_ = transport.factory != nullptr ? accept_handshakes(transport, address, options_)
                                          : transport.listen(address, options_);
    address_ = acceptor().address();
  }

  [[nodiscard]] const std::string& address() const noexcept { return address_; }

  std::optional<Endpoint> try_accept() {
    const Guard guard(*this);
    return take_endpoint();
  }

  Endpoint accept(Timeout timeout) {
    const os::Time deadline = os::deadline_after(timeout);
    const Guard guard(*this);
    if (setup_) setup_->last_failure.clear();
    for (;;) {
      if (std::optional<Endpoint> endpoint = take_endpoint()) return std::move(*endpoint);
      acceptor().expect_peer();
      if (os::Clock::now() >= deadline) break;
      ++waiting_threads_;
      wait_until(*this, os::time_left(deadline), [this] { return event().has_value(); });
      --waiting_threads_;
    }
    const std::string& failure = setup_->last_failure;
    throw Error(Status::timed_out, "no peer connected to " + address_ + " in time" +
                                       (failure.empty() ? "" : "; one was turned away because " + failure));
  }

  void abort() noexcept {
    const Guard guard(*this);
    if (setup_) stats_ = acceptor().stats;
    end(true);
    // The kernel keeps a socket, and so its address, for as long as a thread sleeps on it.
    while (waiting_threads_ != 0) unlocked([] { std::this_thread::sleep_for(std::chrono::microseconds(50)); });
    stop_sleeping();
  }

  void close_on_fork() noexcept {
    const Guard guard(*this);
    acceptor().close_on_fork();
  }

  ListenerStats stats() noexcept {
    const Guard guard(*this);
    ListenerStats all = setup_ ? acceptor().stats : stats_;
    all.refused = all.not_hetcomm + all.wrong_version + all.wrong_secret + all.wrong_user + all.disagreed +
                  all.unfinished + all.failed;
    return all;
  }

 private:
  [[nodiscard]] Acceptor& acceptor() const noexcept { return static_cast<Acceptor&>(*setup_); }

  std::optional<Endpoint> take_endpoint() {
    std::unique_ptr<Connection> connection = take(address_);
    if (!connection) return std::nullopt;
    try {
      Endpoint endpoint = make_endpoint(std::move(connection), options_);
      ++acceptor().stats.accepted;
      return endpoint;
    } catch (...) {
      ++acceptor().stats.failed;
      throw;
    }
  }

  std::string address_;
  ListenerStats stats_;  // Once the acceptor has gone.
  std::size_t waiting_threads_ = 0;
  os::ForkHook fork_hook_{[this] { waiting_threads_ = 0; }};
};

void Internals::close_on_fork(Listener& listener) noexcept { listener.state_->close_on_fork(); }

ReadySource* Internals::source(Listener& listener) noexcept { return listener.state_.get(); }

}  // namespace detail

namespace {

detail::ListenerState& present(const std::shared_ptr<detail::ListenerState>& state) {
  if (!state) throw Error(Status::closed, "this Listener was moved from");
  return *state;
}

}  // namespace

Listener::Listener(std::string_view address, const Options& options)
    : state_(std::make_shared<detail::ListenerState>(detail::Address(address), options)) {}

Listener::Listener(Listener&& other) noexcept = default;

Listener& Listener::operator=(Listener&& other) noexcept {
  detail::release(std::exchange(state_, std::move(other.state_)));
  return *this;
}

Listener::~Listener() { detail::release(std::move(state_)); }

std::string Listener::address() const { return state_ ? state_->address() : std::string(); }

Endpoint Listener::accept(Timeout timeout) { return present(state_).accept(timeout); }

std::optional<Endpoint> Listener::try_accept() { return present(state_).try_accept(); }

void Listener::abort() noexcept {
  if (state_) state_->abort();
}

ListenerStats Listener::stats() const noexcept { return state_ ? state_->stats() : ListenerStats(); }

}  // namespace hetcomm
