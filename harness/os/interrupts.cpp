#include "os/interrupts.hpp"

#include <algorithm>

#include "contenders/waiting.hpp"
#include "os/child.hpp"
#include "os/error_log.hpp"

namespace hetbench {
namespace {

Descriptor interrupts;

}  // namespace

void catch_interrupts() {
  // A signal that is blocked arrives even if it is ignored, which would defeat nohup.
  struct sigaction hangup{};
  sigaction(SIGHUP, nullptr, &hangup);
  interrupts =
      hangup.sa_handler == SIG_IGN ? divert_signals({SIGINT, SIGTERM}) : divert_signals({SIGINT, SIGTERM, SIGHUP});
}

int pending_interrupt() {
  sigset_t pending;
  sigpending(&pending);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (sigismember(&pending, signal) == 1) return signal;
  }
  return 0;
}

bool await_any(std::vector<pollfd>& watched, std::chrono::steady_clock::time_point deadline) {
  watched.push_back({interrupts.get(), POLLIN, 0});
  int ready = 0;
  for (nanoseconds left = nanoseconds::max(); ready == 0 && left > trim_period;) {
    left = deadline - std::chrono::steady_clock::now();
    const timespec limit = to_timespec(std::clamp<nanoseconds>(left, {}, trim_period));
    ready = ppoll(watched.data(), watched.size(), &limit, nullptr);
    trim_error_logs();
  }
  const bool interrupted = watched.back().revents != 0;
  watched.pop_back();
  if (signalfd_siginfo caught{}; interrupted && read(interrupts.get(), &caught, sizeof caught) > 0) {
    throw Interrupted{static_cast<int>(caught.ssi_signo)};
  }
  return ready != 0;
}

}  // namespace hetbench
