// Open-loop round trips: the `jitter` suite.
#pragma once

#include <cmath>

#include "performance/channel.hpp"
#include "performance/monitor.hpp"
#include "performance/suite.hpp"

namespace hetbench {

/// Sends on a schedule whatever the peer does, and times each answer from when its message was due. A stall then
/// shows in every message that queued behind it, and not only in the one that met it.
template <class Channel>
class OpenLoop {
 public:
  OpenLoop(Channel& channel, const Slice& slice, std::size_t window, Monitor* monitor = nullptr)
      : channel_(channel),
        monitor_(monitor),
        window_(window),
        period_ns_(1e9 / slice.rate),
        deadline_ns_(static_cast<double>(slice.deadline.count())),
        offered_(std::max<std::size_t>(1, std::llround(static_cast<double>(slice.duration.count()) / period_ns_))),
        // Time to catch up after a stall, yet an end to a rate that cannot be reached.
        patience_(slice.duration + std::max<nanoseconds>(slice.interval.count() != 0 ? slice.interval : slice.duration,
                                                         std::chrono::milliseconds(250))) {}

  void run() {
    start_ = clock_.now();
    if (monitor_ != nullptr) monitor_->start(start_);
    const Ticks give_up = clock_.after(patience_);
    std::size_t to_issue = offered_;
    while (answered_ < to_issue) {
      const Ticks now = clock_.now();
      // A backlog that one window can hold is the work of a stall, however long, and is still sent.
      if (now > give_up && to_issue == offered_) to_issue = std::min(offered_, issued_ + window_);
      if (issued_ == to_issue || issued_ - answered_ == window_) {
        take(channel_.recv_unless_lost(), true);
      } else if (now < due(issued_)) {
        take(channel_.recv_for(nanoseconds(std::llround(clock_.to_ns(due(issued_) - now)))), false);
      } else {
        channel_.send(static_cast<Mark>(issued_++ % marks));
        last_issue_ = now;
        take(channel_.recv_for({}), false);
      }
    }
  }

  void report(Outcome& outcome) const {
    outcome.samples = trips_.contents();
    outcome.totals["offered"] = static_cast<double>(offered_);
    outcome.totals["issued"] = static_cast<double>(issued_);
    // What was lost, or never sent for want of time, missed its deadline too.
    outcome.totals["late"] = static_cast<double>(offered_ - in_time_);
    outcome.totals["timed_ns"] = clock_.to_ns(last_issue_ - start_) + period_ns_;
  }

 private:
  [[nodiscard]] Ticks due(std::size_t message) const {
    return start_ + clock_.to_ticks(static_cast<double>(message) * period_ns_);
  }

  void take(std::optional<Mark> answer, bool silence_is_loss) {
    if (!answer) {
      if (silence_is_loss) answered_ = issued_;
      if (silence_is_loss && monitor_ != nullptr) monitor_->gave_up(issued_);
      return;
    }
    const Ticks now = clock_.now();
    channel_.repost();
    const std::size_t message = answered_ + (*answer - answered_) % marks;
    if (message != answered_ && !channel_.lossy()) throw std::runtime_error("wrong data: answers are out of order");
    if (message >= issued_) return;  // It had been given up for lost.
    const double ns = clock_.to_ns(now - due(message));
    trips_.record(ns);
    if (ns <= deadline_ns_) ++in_time_;
    answered_ = message + 1;
    if (monitor_ != nullptr) monitor_->answered(message, due(message), now);
  }

  Channel& channel_;
  Monitor* monitor_;
  const Clock clock_ = Clock::get();
  std::size_t window_;
  double period_ns_, deadline_ns_;
  std::size_t offered_;
  nanoseconds patience_;
  Ticks start_ = 0, last_issue_ = 0;
  std::size_t issued_ = 0, answered_ = 0, in_time_ = 0;
  Histogram trips_;
};

struct Jitter {
  static SuiteInfo info() {
    return {.name = "jitter",
            .summary = "The tail of round trips at a steady rate, and how many miss a deadline",
            .spans = "a whole round trip, from when the message was due",
            .shape = Shape::open_loop,
            .sizes = {8},
            .by_default = true};
  }

  template <MessageStack Stack>
  static Outcome run(const Site& site) {
    Stack stack(site);
    const Layout layout{site.slice.size, std::min<std::size_t>(window_for(site.slice.size), marks / 2)};
    Channel<typename Stack::Connection> channel(stack, site, {layout, layout});
    Monitor* const monitor = site.monitor;
    OpenLoop loop(channel, site.slice, layout.slots, monitor);
    channel.begin();
    if (monitor != nullptr) monitor->begin(channel.description());
    const auto after_echo = [monitor] {
      if (monitor != nullptr) monitor->echoed();
    };
    Outcome outcome = site.rank == 0 ? lead(channel, loop, site.slice, layout) : channel.echo(after_echo);
    if (monitor != nullptr) monitor->finish(outcome);
    return outcome;
  }

 private:
  template <class Channel>
  static Outcome lead(Channel& channel, OpenLoop<Channel>& loop, const Slice& slice, const Layout& layout) {
    // Long enough for a ring to have been round once, since page faults would otherwise make the tail.
    const Clock clock = Clock::get();
    const Ticks warm = clock.after(warm_up(slice));
    for (std::size_t trip = 0; trip < layout.slots || clock.now() < warm; ++trip) {
      channel.send(marks - 1);
      channel.recv_unless_lost();
      channel.repost();
    }
    loop.run();
    Outcome outcome = channel.finish();
    loop.report(outcome);
    return outcome;
  }
};

}  // namespace hetbench
