#include "os/hang_up_watch.hpp"

#include <sys/epoll.h>

#include <array>
#include <mutex>

#include "os/poll.hpp"
#include "os/system.hpp"

namespace hetcomm::os {

class HangUpWatch::Watcher {
 public:
  Watcher() : thread_(start_thread("hetcomm-watch", [this] { run(); })) {}
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  ~Watcher() {
    stop_.raise();
    thread_.join();
  }

  static std::shared_ptr<Watcher> of_this_process() {
    struct Current {
      std::mutex mutex;
      std::weak_ptr<Watcher> watcher;
      // A child has neither the thread, nor any other that held the lock.
      ForkHook hook{[this] {
        std::construct_at(&mutex);
        std::construct_at(&watcher);
      }};
    };
    static auto* const current = new Current;  // Never freed: static Endpoints may need it after it would be.
    const std::scoped_lock lock(current->mutex);
    std::shared_ptr<Watcher> watcher = current->watcher.lock();
    if (!watcher) current->watcher = watcher = std::make_shared<Watcher>();
    return watcher;
  }

  void add(HangUpWatch& watch) {
    const std::scoped_lock lock(mutex_);
    if (enrol(watch.socket_, EPOLLRDHUP, watch) && enrol(watch.process_, EPOLLIN, watch)) return;
    const int error = errno;
    ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, watch.socket_, nullptr);
    throw_error("watch the peer", error);
  }

  void remove(const HangUpWatch& watch) noexcept {
    const std::scoped_lock lock(mutex_);
    for (const int fd : {watch.socket_, watch.process_}) ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
  }

 private:
  bool enrol(int fd, std::uint32_t events, HangUpWatch& watch) const noexcept {
    epoll_event event{events | EPOLLONESHOT, {.ptr = &watch}};
    return fd < 0 || ::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) == 0;
  }

  void run() noexcept {
    std::array<pollfd, 2> watches{{{epoll_.get(), POLLIN, 0}, {stop_.fd(), POLLIN, 0}}};
    while (!poll_until(watches, never) || watches[1].revents == 0) {
      // An event is taken under the lock, so its watch has not been removed.
      const std::scoped_lock lock(mutex_);
      if (epoll_event event{}; ::epoll_wait(epoll_.get(), &event, 1, 0) == 1) {
        static_cast<HangUpWatch*>(event.data.ptr)->on_hang_up_();
      }
    }
  }

  Fd epoll_ = checked(::epoll_create1(EPOLL_CLOEXEC), "create an epoll set").closed_on_fork();
  Event stop_;
  std::mutex mutex_;
  std::thread thread_;
};

HangUpWatch::HangUpWatch(int socket, int process, std::function<void()> on_hang_up)
    : socket_(socket), process_(process), on_hang_up_(std::move(on_hang_up)), watcher_(Watcher::of_this_process()) {
  watcher_->add(*this);
}

HangUpWatch::~HangUpWatch() { watcher_->remove(*this); }

}  // namespace hetcomm::os
