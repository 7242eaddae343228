#include "handshake/dialing.hpp"

#include <atomic>
#include <system_error>

#include <hetcomm/result.hpp>

#include "os/system.hpp"

namespace hetcomm::detail {

/// One call of getaddrinfo, which cannot be interrupted. So it has a thread, which may outlive whoever asked.
/// glibc's getaddrinfo_a would not do: it never answers in a child that was forked soon after a lookup.
struct Resolver::Lookup {
  void run(const Address::HostAndPort& name) noexcept {
    try {
      addresses = os::SocketAddress::resolve(name.host, name.port);
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    is_done.store(true, std::memory_order_release);  // Pairs with the load in `Resolver::addresses`.
    done.raise();
  }

  std::vector<os::SocketAddress> addresses;
  std::exception_ptr error;
  std::atomic<bool> is_done{false};
  os::Event done;
};

Resolver::Resolver(Address::HostAndPort given) : addresses_(os::SocketAddress::numeric(given.host, given.port)) {
  if (addresses_.empty()) name_ = std::move(given);
}

const std::vector<os::SocketAddress>& Resolver::addresses(std::string& failure) {
  if (!lookup_ && !name_.host.empty() && backoff_.is_over()) {
    if (failure.empty()) failure = "cannot resolve host '" + name_.host + "': the resolver did not answer";
    const auto lookup = std::make_shared<Lookup>();
    os::start_thread("hetcomm-lookup", [lookup, name = name_] { lookup->run(name); }).detach();
    lookup_ = lookup;
  }
  if (lookup_ && lookup_->is_done.load(std::memory_order_acquire)) {
    const std::shared_ptr<Lookup> lookup = std::move(lookup_);
    backoff_.pause();
    if (addresses_.empty()) failure.clear();
    addresses_ = std::move(lookup->addresses);
    try {
      if (lookup->error) std::rethrow_exception(std::exchange(lookup->error, nullptr));
    } catch (const Error& error) {
      failure = error.what();
    }
  }
  return addresses_;
}

void Resolver::arm(os::PollSet& set) const {
  lookup_ ? set.watch(lookup_->done.fd(), POLLIN) : set.wake_by(backoff_.end());
}

os::Fd StreamDialer::dial(std::string& failure) {
  for (;;) {
    if (!socket_) {
      if (untried_.empty() && backoff_.is_over()) {
        untried_ = resolver_.addresses(failure);
        is_resolving_ = untried_.empty();
      }
      if (untried_.empty()) return {};
      target_ = untried_.front();
      untried_.erase(untried_.begin());
      socket_ = os::open_stream(target_);
      // One address that drops packets must not use up the time of the others.
      give_up_at_ = os::deadline_after(std::chrono::seconds(3));
    }
    const int error = os::try_connect(socket_, target_);
    if (error == EINPROGRESS && os::Clock::now() < give_up_at_) return {};
    os::Fd socket = std::move(socket_);
    if (untried_.empty()) backoff_.pause();
    if (error == 0) return socket;
    failure = std::generic_category().message(error == EINPROGRESS ? ETIMEDOUT : error);
    if (untried_.empty()) return {};
  }
}

void StreamDialer::arm(os::PollSet& set) const {
  if (is_resolving_) return resolver_.arm(set);
  if (socket_) set.watch(socket_.get(), POLLOUT);
  set.wake_by(socket_ ? give_up_at_ : backoff_.end());
}

}  // namespace hetcomm::detail
