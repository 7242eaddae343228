#include "os/system.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/syscall.h>

#include <csignal>
#include <system_error>
#include <vector>

#include <hetcomm/result.hpp>

namespace hetcomm::os {

void throw_error(const std::string& action, int error) {
  const std::string what = "cannot " + action + ": " + std::generic_category().message(error);
  switch (error) {
    case EADDRINUSE:
      throw Error(Status::busy, what + "; end the listener that holds it, or choose another address");
    case EADDRNOTAVAIL:
      throw Error(Status::invalid_argument, what + "; use an address that this host has (see `ip address`)");
    case EAFNOSUPPORT:
      throw Error(Status::unsupported, what + "; enable IPv6 on this host, or use IPv4");
    case EMFILE:
    case ETOOMANYREFS:
      throw Error(Status::failed, what + "; raise the limit on open files (RLIMIT_NOFILE, `ulimit -n`)");
    case EACCES:
      throw Error(Status::failed, what + "; ports below 1024 need CAP_NET_BIND_SERVICE");
    default:
      throw Error(Status::failed, what);
  }
}

Fd checked(int fd, const char* action) {
  if (const int error = errno; fd < 0) throw_error(action, error);
  return Fd(fd);
}

Fd duplicate(int fd) { return checked(::fcntl(fd, F_DUPFD_CLOEXEC, 0), "duplicate a descriptor").closed_on_fork(); }

std::size_t count_free_descriptors(const Fd& any, std::size_t most) {
  std::vector<Fd> copies(most);
  for (std::size_t count = 0; count < most; ++count) {
    copies[count] = Fd(::fcntl(any.get(), F_DUPFD_CLOEXEC, 0));
    if (!copies[count]) return count;
  }
  return most;
}

void require_free_descriptors(std::size_t count, const std::string& action) {
  const Fd first = checked(::eventfd(0, EFD_CLOEXEC), action.c_str());
  if (1 + count_free_descriptors(first, count - 1) < count) throw_error(action, EMFILE);
}

void fill_random(std::span<std::byte> bytes) {
  if (::getentropy(bytes.data(), bytes.size()) != 0) throw_error("get random numbers");
}

std::uint64_t random_id() {
  std::uint64_t id = 0;
  fill_random(std::as_writable_bytes(std::span(&id, 1)));
  return id | 1;
}

std::thread start_thread(const char* name, std::function<void()> body) {
  // A new thread inherits its creator's mask.
  struct BlockedSignals {
    sigset_t before{};
    BlockedSignals() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
  } const blocked;
  try {
    std::thread thread(std::move(body));
    pthread_setname_np(thread.native_handle(), name);
    return thread;
  } catch (const std::system_error& error) {
    throw_error("start a thread", error.code().value());
  }
}

bool is_real_time() noexcept {
  const int policy = ::sched_getscheduler(0) & ~SCHED_RESET_ON_FORK;
  return policy == SCHED_FIFO || policy == SCHED_RR || policy == SCHED_DEADLINE;
}

void ask_for_short_slices() noexcept {
  // The kernel's `sched_attr`, whose header clashes with glibc's.
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
  } attributes{};
  if (is_real_time() || ::syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  attributes.runtime = 100'000;  // The least that it takes, in nanoseconds.
  ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

Event::Event() : Event(checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an event")) {}

std::optional<Event> Event::try_to_open() noexcept {
  Fd fd(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  return fd ? std::optional(Event(std::move(fd))) : std::nullopt;
}

void Event::raise() const noexcept {
  if (!is_inherited()) ::eventfd_write(fd_.get(), 1);
}

void Event::clear() const noexcept {
  if (eventfd_t count = 0; !is_inherited()) ::eventfd_read(fd_.get(), &count);
}

}  // namespace hetcomm::os
