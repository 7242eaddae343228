#include <mutex>

#include "endpoint/endpoint_state.hpp"
#include "os/release_thread.hpp"
#include "topic/server.hpp"

namespace hetcomm {
namespace detail::topic {
namespace {

/// Freeing device memory that another process has open is undefined. So the ring of a publisher that has ended is kept
/// for as long as it has readers, which is looked at again whenever another ends.
void keep_for_readers(std::shared_ptr<FrameRing> ring) noexcept try {
  struct Kept {
    std::mutex mutex;
    std::vector<std::shared_ptr<FrameRing>> rings;
    os::ForkHook fork_hook{[this] { std::construct_at(&mutex); }};
  };
  static auto* const kept = new Kept;  // Never freed: the devices' runtimes may be gone by then.
  const std::scoped_lock lock(kept->mutex);
  kept->rings.push_back(std::move(ring));
  std::erase_if(kept->rings, [](const auto& one) { return !one->has_mapped_readers(); });
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): there is no memory to keep it with.
}

}  // namespace

class PublisherState {
 public:
  PublisherState(std::span<const std::string> addresses, const PublisherOptions& options)
      : ring(std::make_shared<FrameRing>(options)), server(std::make_shared<Server>(ring, addresses, options)) {
    server->start();
  }
  PublisherState(const PublisherState&) = delete;
  PublisherState& operator=(const PublisherState&) = delete;
  ~PublisherState() {
    end(Status::closed, drain_in_destructor);
    await_releases(os::deadline_after(drain_in_destructor));
    if (ring->is_exported()) keep_for_readers(ring);
  }

  Status end(Status status, Timeout timeout) const noexcept {
    if (ring->is_inherited()) return Status::failed;
    ring->end(status);
    return server->stop(timeout, status != Status::closed);
  }

  const std::shared_ptr<FrameRing> ring;
  // In a forked child the library's thread never lets go of it, so it is never destroyed.
  const std::shared_ptr<Server> server;
};

}  // namespace detail::topic

void Loan::give_back() noexcept { ring_->give_back(slot_); }

Publisher::Publisher(std::string_view address, const PublisherOptions& options)
    : Publisher(std::initializer_list{address}, options) {}

Publisher::Publisher(std::initializer_list<std::string_view> addresses, const PublisherOptions& options)
    : Publisher(std::vector<std::string>(addresses.begin(), addresses.end()), options) {}

Publisher::Publisher(std::span<const std::string> addresses, const PublisherOptions& options)
    : state_(std::make_unique<detail::topic::PublisherState>(addresses, options)) {}

Publisher::Publisher(Publisher&& other) noexcept = default;
Publisher& Publisher::operator=(Publisher&& other) noexcept = default;
Publisher::~Publisher() = default;

std::string Publisher::address(std::size_t index) const {
  if (!state_) throw Error(Status::closed, "this Publisher was moved from");
  const std::vector<std::string>& addresses = state_->server->addresses();
  if (index < addresses.size()) return addresses[index];
  throw Error(Status::invalid_argument, "there is no address " + std::to_string(index) + ": this Publisher has " +
                                            std::to_string(addresses.size()) + ", counted from 0");
}

Loan Publisher::loan(Timeout timeout) noexcept {
  if (state_) return state_->ring->loan(timeout);
  Loan none;
  none.status_ = Status::closed;
  return none;
}

// NOLINTNEXTLINE(*-rvalue-reference-param-not-moved): the ring empties it, if it is published.
Result Publisher::publish(Loan&& frame, std::size_t bytes, std::uint32_t note) noexcept {
  return state_ ? state_->ring->publish(frame, bytes, note) : Result{Status::closed};
}

std::size_t Publisher::subscribers() const noexcept { return state_ ? state_->ring->subscribers() : 0; }

Status Publisher::close(Timeout timeout) noexcept { return state_ ? state_->end(Status::closed, timeout) : Status::ok; }

void Publisher::abort() noexcept {
  if (state_) state_->end(Status::disconnected, std::chrono::seconds(0));
}

std::string Publisher::reason() const { return state_ ? state_->ring->reason() : "this Publisher was moved from"; }

}  // namespace hetcomm
