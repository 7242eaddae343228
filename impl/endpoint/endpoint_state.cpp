#include "endpoint/endpoint_state.hpp"

#include <algorithm>
#include <string>

#include "connection/access_layer.hpp"
#include "access/exposures.hpp"
#include "access/server.hpp"
#include "channel/window.hpp"
#include "base/internals.hpp"
#include "connection/staging_layer.hpp"
#include "endpoint/threaded_channel.hpp"
#include "base/wire.hpp"

namespace hetcomm::detail {
namespace {

constexpr auto tending_interval = std::chrono::milliseconds(1);

}  // namespace

EndpointState::EndpointState() noexcept = default;

EndpointState::EndpointState(std::unique_ptr<Channel> channel, Capabilities capabilities, const Options& options,
                             std::uint64_t id, std::uint64_t peer_id)
    : channel_(channel.get()),
      carries_notes_(capabilities.has(Feature::notes)),
      waiting_(options.waiting),
      ticket_limit_(options.depth),
      capabilities_(std::move(capabilities)),
      owned_channel_(std::move(channel)),
      abort_event_(std::make_unique<os::Event>()),
      id_(id),
      peer_id_(peer_id),
      exposures_(std::make_unique<Exposures>()),
      forbids_staging_(std::ranges::count(options.require, Feature::unstaged) != 0),
      poll_set_(1) {
  channel_->amend(capabilities_);
  if (options.progress == Progress::thread) add_progress_thread();
  polls_per_look_ = channel_->polls_per_check();
  fork_hook_.emplace([this] { disown(); });
}

EndpointState::~EndpointState() { release(); }

void EndpointState::abort() noexcept {
  if (is_forked_) return;
  const std::scoped_lock lock(abort_mutex_);
  if (!owned_channel_) return;
  aborted_.store(true, std::memory_order_relaxed);
  owned_channel_->hang_up();
  abort_event_->raise();
}

void EndpointState::disown() noexcept {
  self_ = weak_from_this().lock();
  is_forked_ = true;
  aborted_.store(false, std::memory_order_relaxed);
  ended_.end(Status::failed);
  channel_ = &ended_;
  returned_.disown();
  reason_ = "this process is a forked child, and the endpoint is its parent's; connect again in the child";
}

void EndpointState::release() noexcept {
  if (channel_ == &ended_) return;
  server_.reset();
  channel_->end(Status::cancelled);
  ended_.keep(channel_->report());
  channel_ = &ended_;
  returned_.clear();
  detached_.reap();
  fork_hook_.reset();
  const std::scoped_lock lock(abort_mutex_);
  if (aborted_.exchange(false, std::memory_order_relaxed)) {
    first_ticket_after_abort_ = tickets_ + 1;
    reason_ = "this side aborted the endpoint";
  }
  owned_channel_.reset();
  abort_event_.reset();
  exposures_.reset();
}

void EndpointState::check_liveness(os::Time now, bool at_once) noexcept {
  if (now < next_tending_ && !at_once) return;
  next_tending_ = now + tending_interval;
  channel().check_liveness();
  detached_.reap();
}

bool EndpointState::arm(os::PollSet& set) noexcept {
  Channel& current = channel();
  if (&current != &ended_) set.watch(abort_event_->fd(), POLLIN);
  return current.arm(set);
}

void EndpointState::require_one_sided() {
  if (!is_open()) throw Error(ended_.status(), ended_.status() == Status::closed ? "the endpoint is closed" : reason());
  if (!capabilities_.has(Feature::one_sided)) {
    throw Error(Status::unsupported, "there is no one-sided access over " +
                                         std::string(to_string(capabilities_.delivery)) + " " +
                                         capabilities_.transport + "; use a reliable thread, shm or tcp endpoint");
  }
}

// Added on demand, so that an endpoint which never needs it does not pay for the extra layer.
void EndpointState::add_access_client() {
  if (has_access_client_) return;
  const std::scoped_lock lock(abort_mutex_);
  add_software_access(owned_channel_);
  channel_ = owned_channel_.get();
  has_access_client_ = true;
}

void EndpointState::add_staging() {
  if (has_staging_) return;
  add_access_client();  // It reads and writes blocks, so it has to be below.
  const std::scoped_lock lock(abort_mutex_);
  decorate<StagingChannel>(capabilities_, forbids_staging_);
  has_staging_ = true;
}

void EndpointState::add_progress_thread() {
  add_staging();  // It has to be under the thread's lock, so it cannot be added on demand.
  const std::scoped_lock lock(abort_mutex_);
  owned_channel_ = with_progress_thread(std::move(owned_channel_));
  channel_ = owned_channel_.get();
  has_progress_thread_ = true;
}

void EndpointState::use_devices() {
  if (is_open()) add_staging();
  queues_writes_ = true;
}

bool EndpointState::try_using_devices() noexcept try {
  use_devices();
  return true;
} catch (const std::bad_alloc&) {
  reason_ = "there was no memory to prepare for device memory";
  return false;
}

std::vector<Token> EndpointState::publish(const std::vector<ListedBuffer>& buffers) {
  std::vector<Token> tokens;
  for (const auto& [buffer, access] : buffers) {
    channel_->prepare(*Internals::region(buffer));
    tokens.push_back(capabilities_.has(Feature::one_sided) ? expose(buffer, access) : Token());
  }
  return tokens;
}

Token EndpointState::expose(const Buffer& buffer, Access access) {
  require_one_sided();
  const std::shared_ptr<Region>& region = Internals::region(buffer);
  if (!region) throw Error(Status::invalid_argument, "cannot expose a default-constructed Buffer");
  if (!allows(Access::read_write, access)) throw Error(Status::invalid_argument, "no such Access");
  Grant grant{.connection = id_, .key = exposures_->next_key(), .size = region->size(), .access = access};
  bool known_to_channel = false;
  if (access != Access::none) {
    if (channel_->serves_when_polled()) add_progress_thread();
    known_to_channel = channel_->expose(*region, grant);
    if (known_to_channel) {
      grant.server = Grant::Server::transport;
    } else {
      if (!server_) {
        server_ = std::make_unique<AccessServer>(channel_->take_answering_stream(), *exposures_, waiting_,
                                                 [this] { abort(); });
      }
      known_to_channel = region->device() && channel_->expose_to_devices(*region, grant);
    }
    if (forbids_staging_ && region->device() && !known_to_channel) throw_staging_forbidden();
  }
  exposures_->add(grant, region, known_to_channel, !forbids_staging_);
  return {encode(grant)};
}

void EndpointState::withdraw(const Token& token) {
  require_one_sided();
  const auto claimed = decode<Grant>(token.bytes);
  const auto exposure = claimed.connection == id_ ? exposures_->remove(claimed.key) : std::nullopt;
  if (!exposure) throw Error(Status::invalid_argument, "this endpoint did not make that token, or has withdrawn it");
  if (server_) server_->note_withdrawal();
  if (exposure->known_to_channel) channel_->withdraw(exposure->grant);
}

Remote EndpointState::attach(const Token& token) {
  require_one_sided();
  auto window = std::make_unique<Window>(shared_from_this(), decode<Grant>(token.bytes));
  const Grant& grant = window->grant;
  if (grant.connection != peer_id_) {
    throw Error(Status::invalid_argument, "that token was not made by this endpoint's peer; expose the buffer there");
  }
  if (grant.access != Access::none) {
    if (grant.server != Grant::Server::transport) {
      add_access_client();
      queues_writes_ = true;
      window->device_mapping = channel_->attach_for_devices(grant);
    }
    window->mapping = channel_->attach(grant);
  }
  return Internals::remote(std::move(window));
}

Remote EndpointState::remote(std::size_t index) {
  require_one_sided();
  if (index >= peer_listing_.size()) {
    throw Error(Status::invalid_argument, "there is no remote " + std::to_string(index) + ": the peer listed " +
                                              std::to_string(peer_listing_.size()) + " in Options::buffers");
  }
  return attach(peer_listing_[index]);
}

}  // namespace hetcomm::detail
