// Waking the thread costs many times what a question does, so after one it polls for the next: it lingers. But it is
// a guest in the application's process, and the peer, the application or another server may need the very CPU that it
// holds. It never yields to them, since that costs a whole time slice if they spin. It learns not to linger instead.
#include "access/server.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>

#include "os/system.hpp"

namespace hetcomm::detail {
namespace {

using namespace std::chrono_literals;

constexpr int polls_per_check = 16;
constexpr unsigned max_penalty = 1023;
constexpr auto time_slice = 500us;
constexpr int ban_factor = 50;
constexpr auto nap = 1ms;
constexpr unsigned turns_to_be_alone = 4;

constexpr os::Clock::duration patience_for(Waiting waiting) noexcept {
  return waiting == Waiting::spin ? 100us : waiting == Waiting::adaptive ? 50us : 0us;
}

/// The server of this process that last had work on the present CPU. Relaxed: it is only a hint.
std::atomic<const AccessServer*>& latest_server_here() noexcept {
  struct alignas(128) Entry {
    std::atomic<const AccessServer*> server;
  };
  static std::array<Entry, 256> by_cpu;
  return by_cpu[static_cast<unsigned>(::sched_getcpu()) % by_cpu.size()].server;
}

}  // namespace

AccessServer::AccessServer(os::Fd stream, Exposures& exposures, Waiting waiting, std::function<void()> on_garbage)
    : stream_(open_answering_conduit(std::move(stream))),
      target_(*stream_, exposures),
      on_garbage_(std::move(on_garbage)),
      patience_(patience_for(waiting)),
      thread_(os::start_thread("hetcomm-serve", [this] { run(); })) {}

AccessServer::~AccessServer() {
  stream_->shut();
  thread_.join();
}

void AccessServer::run() noexcept {
  for (bool served = false; stream_->state() == AccessStream::State::open;) {
    if (target_.progress()) {
      served = true;
      continue;
    }
    const bool crowded = served && is_crowded();
    served = served && !crowded && linger();
    if (!served) rest(crowded);
  }
  if (stream_->state() == AccessStream::State::garbled) on_garbage_();
}

bool AccessServer::is_crowded() noexcept {
  const bool alone = latest_server_here().exchange(this, std::memory_order_relaxed) == this;
  turns_alone_ = alone ? std::min(turns_alone_ + 1, turns_to_be_alone) : 0;
  return turns_alone_ != turns_to_be_alone;
}

// Servers that share a CPU would otherwise be woken for every write or two, at a cost to both ends.
void AccessServer::rest(bool crowded) noexcept {
  using Interest = AccessStream::Interest;
  for (bool idle = !crowded || sleep(Interest::pushed, nap); idle;) idle = sleep(Interest::any, forever);
  stream_->disarm();
}

bool AccessServer::sleep(AccessStream::Interest interest, Timeout timeout) noexcept {
  poll_set_.reset(os::deadline_after(timeout));
  if (!target_.arm(poll_set_, interest) || stream_->state() != AccessStream::State::open) return false;
  poll_set_.sleep();
  return os::Clock::now() >= poll_set_.deadline();
}

bool AccessServer::linger() noexcept {
  if (patience_ == 0us) return false;
  if (forgone_ != 0) {
    --forgone_;
    return false;
  }
  const os::Time start = os::Clock::now();
  if (start < banned_until_) return false;

  const auto& latest = latest_server_here();
  bool served = false;
  os::Time now = start;
  while (!served && now - start < patience_ && latest.load(std::memory_order_relaxed) == this) {
    for (int poll = 0; poll < polls_per_check && !served; ++poll) served = target_.progress();
    now = os::Clock::now();
  }
  if (now - start > patience_ + time_slice) stand_back_if_preempted(now, now - start);
  forgone_ = served ? 0 : penalty_;
  penalty_ = served ? penalty_ / 2 : std::min(4 * penalty_ + 3, max_penalty);
  return served;
}

// A thread that has used up its share waits for a whole slice of its rival, whereas a sleeper is woken at once.
void AccessServer::stand_back_if_preempted(os::Time now, os::Clock::duration lost) noexcept {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  if (std::exchange(preemptions_, usage.ru_nivcsw) == usage.ru_nivcsw) return;
  banned_until_ = now + std::min<os::Clock::duration>(lost * ban_factor, 1s);
}

}  // namespace hetcomm::detail
