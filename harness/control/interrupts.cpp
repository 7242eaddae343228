#include "control/interrupts.hpp"

#include <sys/signalfd.h>

#include <csignal>

#include "contenders/posix.hpp"
#include "contenders/waiting.hpp"

namespace hetbench {
namespace {

Descriptor interrupts;

}  // namespace

void catch_interrupts() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM}) sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  interrupts = {signalfd(-1, &signals, SFD_CLOEXEC), "signalfd"};
}

bool await_any(std::vector<pollfd>& watched, std::chrono::steady_clock::time_point deadline) {
  watched.push_back({interrupts.get(), POLLIN, 0});
  const timespec limit = to_timespec(std::max<nanoseconds>(deadline - std::chrono::steady_clock::now(), {}));
  const int ready = ppoll(watched.data(), watched.size(), &limit, nullptr);
  const bool interrupted = watched.back().revents != 0;
  watched.pop_back();
  if (signalfd_siginfo caught{}; interrupted && read(interrupts.get(), &caught, sizeof caught) > 0) {
    throw Interrupted{static_cast<int>(caught.ssi_signo)};
  }
  return ready != 0;
}

}  // namespace hetbench
