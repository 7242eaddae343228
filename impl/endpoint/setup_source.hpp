#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <string>

#include "endpoint/ready_source.hpp"
#include "handshake/transport.hpp"

namespace hetcomm::detail {

/// What a Listener and a Connector share: a transport's Setup, and the error that is to be thrown next.
class SetupSource : public ReadySource {
 public:
  /// Throws Error for options that can never work.
  explicit SetupSource(const Options& options);

  bool poll() noexcept final;

  /// `ok` if there is an endpoint to take, the status of an error that is to be thrown, or nothing. It needs the lock.
  [[nodiscard]] std::optional<Status> event() const noexcept final;

  // A handshake's hops are worth a moment's polling, but a listener must not decide how the endpoints are waited for.
  [[nodiscard]] Waiting waiting_in_poller() const noexcept final { return Waiting::sleep; }

 protected:
  bool arm(os::PollSet& set) noexcept override;

  /// Advances the Setup. What it throws is kept for `take`.
  virtual bool advance() { return setup_->advance(); }

  /// Polls for as long as that is quick and moves anything. Then returns the next connection, if there is one, or
  /// throws the next error.
  std::unique_ptr<Connection> take(const std::string& address);

  /// Destroys the Setup. With `aborts`, `take` throws `cancelled` from then on.
  void end(bool aborts) noexcept;

  const Options options_;
  std::unique_ptr<Setup> setup_;
  /// Whether this process is a forked child, in which every call throws `failed`.
  bool is_inherited_ = false;

 private:
  std::exception_ptr error_;
  Status error_status_ = Status::ok;
  os::Time spin_until_;
  bool is_aborted_ = false;
};

/// Lets go of the state of a Listener or Connector. A Poller may keep it for a while, but not its sockets.
template <class State>
void release(std::shared_ptr<State>&& state) noexcept {
  if (!state) return;
  state->leave_poller();
  state->abort();
  state.reset();
}

}  // namespace hetcomm::detail
