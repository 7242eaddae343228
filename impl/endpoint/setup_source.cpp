#include "endpoint/setup_source.hpp"

#include "base/internals.hpp"
#include "os/real_time.hpp"

namespace hetcomm::detail {
namespace {

void require(bool holds, const char* otherwise) {
  if (!holds) throw Error(Status::invalid_argument, otherwise);
}

void check_options(const Options& options) {
  static_assert(max_depth == 4096 && max_listed_buffers == 256, "the messages below repeat these");
  require(options.depth >= 1 && options.depth <= max_depth, "Options::depth must be from 1 to 4096");
  // TCP does not retransmit sooner than 200 ms, so a shorter time would take one lost packet for a dead link.
  require(options.peer_timeout.duration() >= std::chrono::milliseconds(500),
          "Options::peer_timeout must be at least 500 ms");
  require(options.priority <= Priority::bulk, "no such Priority");
  require(options.buffers.size() <= max_listed_buffers, "Options::buffers lists at most 256; expose the others later");
  for (const ListedBuffer& listed : options.buffers) {
    require(Internals::region(listed.buffer) != nullptr, "Options::buffers holds a default-constructed Buffer");
  }
}

}  // namespace

// A handshake's next message is often only microseconds away, but no peer may come for hours. So even `Waiting::spin`
// spins only for a moment after each step.
SetupSource::SetupSource(const Options& options)
    : ReadySource({.waiting = options.waiting == Waiting::sleep ? Waiting::sleep : Waiting::adaptive,
                   .reuses_descriptors = true}),
      options_(options) {
  check_options(options);
  if (options.realtime) os::keep_library_resident();  // So that a refusal comes before any peer.
}

bool SetupSource::poll() noexcept {
  if (!setup_ || error_) return false;
  try {
    if (!advance()) return false;
  } catch (const Error& error) {
    error_ = std::current_exception();
    error_status_ = error.status();
  } catch (...) {
    error_ = std::current_exception();
    error_status_ = Status::failed;
  }
  if (options_.waiting == Waiting::spin) spin_until_ = os::deadline_after(std::chrono::microseconds(250));
  note_closing();
  return true;
}

std::optional<Status> SetupSource::event() const noexcept {
  if (is_inherited_) return Status::failed;
  if (is_aborted_) return Status::cancelled;
  if (error_) return error_status_;
  return setup_ && setup_->is_ready() ? std::optional(Status::ok) : std::nullopt;
}

bool SetupSource::arm(os::PollSet& set) noexcept {
  if (event() || os::Clock::now() < spin_until_) return false;
  if (setup_) setup_->arm(set);
  return true;
}

std::unique_ptr<Connection> SetupSource::take(const std::string& address) {
  if (is_aborted_) throw Error(Status::cancelled, "set-up on " + address + " was aborted");
  constexpr int most_polls = 4;
  for (int polls = 1; poll() && !event() && polls != most_polls;) ++polls;
  note_closing();
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  return event() ? setup_->take() : nullptr;
}

void SetupSource::end(bool aborts) noexcept {
  setup_.reset();
  is_aborted_ = is_aborted_ || aborts;
  note_closing();
}

}  // namespace hetcomm::detail
