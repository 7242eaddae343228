#include "engine/hang_up_watch.hpp"

#include <bit>

#include "engine/library_thread.hpp"
#include "os/system.hpp"

namespace hetcomm::detail {

/// The watches have an epoll set of their own, since the engine may watch the same descriptors for their endpoints.
class HangUpWatch::Set final : public Source {
 public:
  Set() : Source({}) {
    stop_sleeping();  // The library's thread has an event of its own.
    if (!epoll.open()) os::throw_error("create an epoll set");
  }

  bool poll() noexcept override { return false; }

  // An event is taken under the lock, so its watch has not been removed.
  void check(os::Time /*now*/, bool /*urgent*/) noexcept override {
    if (!epoll.is_open()) return;
    std::array<epoll_event, 16> room;
    for (const epoll_event& event : epoll.take_ready(room)) {
      std::bit_cast<HangUpWatch*>(static_cast<std::uintptr_t>(event.data.u64))->on_hang_up_();
    }
  }

  os::Epoll epoll;

 private:
  bool arm(os::PollSet& set) noexcept override {
    set.watch(epoll.fd(), POLLIN);
    return true;
  }
};

/// Keeps the one Set of a process in the library's thread.
class HangUpWatch::SharedSet {
 public:
  SharedSet() : watch_(thread_.engine().add(std::make_unique<SetWatch>(set))) {}
  SharedSet(const SharedSet&) = delete;
  SharedSet& operator=(const SharedSet&) = delete;
  ~SharedSet() {
    const Source::Guard guard(*set);
    watch_.retire();
    set->epoll = {};
  }

  static std::shared_ptr<SharedSet> of_this_process() {
    struct Current {
      std::mutex mutex;
      std::weak_ptr<SharedSet> set;
      // A child has neither the thread, nor any other that held the lock.
      os::ForkHook hook{[this] {
        std::construct_at(&mutex);
        std::construct_at(&set);
      }};
    };
    static auto* const current = new Current;  // Never freed: static Endpoints may need it after it would be.
    const std::scoped_lock lock(current->mutex);
    std::shared_ptr<SharedSet> shared = current->set.lock();
    if (!shared) current->set = shared = std::make_shared<SharedSet>();
    return shared;
  }

  const std::shared_ptr<Set> set = std::make_shared<Set>();

 private:
  struct SetWatch final : Watch {
    using Watch::Watch;
    bool has_result() noexcept override { return false; }
  };

  LibraryThread thread_;
  Watch& watch_;
};

HangUpWatch::HangUpWatch(int socket, int process, std::function<void()> on_hang_up)
    : socket_(socket), process_(process), on_hang_up_(std::move(on_hang_up)), shared_(SharedSet::of_this_process()) {
  const Source::Guard guard(*shared_->set);
  const os::Epoll& epoll = shared_->set->epoll;
  const auto tag = std::bit_cast<std::uintptr_t>(this);
  if (epoll.watch(socket, EPOLLRDHUP | EPOLLONESHOT, tag) &&
      (process < 0 || epoll.watch(process, EPOLLIN | EPOLLONESHOT, tag))) {
    return;
  }
  const int error = errno;
  epoll.forget(socket);
  os::throw_error("watch the peer", error);
}

HangUpWatch::~HangUpWatch() {
  const Source::Guard guard(*shared_->set);
  for (const int fd : {socket_, process_}) shared_->set->epoll.forget(fd);
}

}  // namespace hetcomm::detail
