// Several streams of messages, each with its own size, rate and deadline: the `flows` suite.
#pragma once

#include <sched.h>

#include <cmath>

#include "performance/rank_pair.hpp"
#include "performance/suite.hpp"

namespace hetbench {

/// Both ends of one flow, on a connection of its own. Rank 0 sends on a schedule whatever the peer does, and rank 1
/// acknowledges. A message is timed from when it was due, until it arrives or, with `one_way` false, until its
/// acknowledgement does.
template <MessageStack Stack>
class FlowEnd {
 public:
  FlowEnd(const Site& site, std::size_t number, bool one_way)
      : flow_(site.slice.flows[number]),
        pair_(site, 1, number),
        stack_(pair_.site()),
        channel_(stack_, pair_.site(), site.rank == 0 ? layouts() : layouts().mirrored()),
        one_way_(one_way),
        batch_(one_way ? std::max<std::size_t>(window() / 4, 1) : 1),
        offered_(std::max<std::size_t>(1, std::llround(static_cast<double>(site.slice.duration.count()) / period_ns_))),
        arrivals_(site.rank == (one_way ? 1 : 0) ? offered_ : 0) {}

  void begin() { channel_.begin(); }
  [[nodiscard]] nanoseconds deadline() const { return flow_.deadline; }

  /// Rank 0. Long enough for a ring to have been round once, since page faults would otherwise make the tail.
  void warm() {
    const Ticks end = clock_.after(warm_up({.size = flow_.size}));
    for (std::size_t trip = 0; trip < window() || clock_.now() < end; ++trip) {
      channel_.send(warming);
      channel_.recv_unless_lost();
      channel_.repost();
    }
  }

  /// Rank 0. Sends what is due, and takes what has come back. False once there is nothing more to wait for.
  bool lead(Ticks start, bool is_overdue) {
    // A backlog that one window can hold is the work of a stall, however long, and is still sent.
    if (is_overdue && to_issue_ == offered_) to_issue_ = std::min(offered_, (issued_ + window()) / batch_ * batch_);
    const Ticks now = clock_.now();
    while (issued_ != to_issue_ && issued_ - passed_ < window() && clock_.to_ns(now - start) >= due_ns(issued_)) {
      channel_.send(static_cast<Mark>(issued_++ % numbers));
      last_issue_ns_ = clock_.to_ns(now - start);
    }
    while (const std::optional<Mark> mark = channel_.recv_for({})) {
      if (*mark != warming) note(*mark, issued_);
      channel_.repost();
    }
    const bool is_held_up = issued_ == to_issue_ || issued_ - passed_ == window();
    const bool is_silent = clock_.to_ns(now - start) - last_issue_ns_ > static_cast<double>(loss_patience.count());
    if (channel_.lossy() && is_held_up && is_silent) passed_ = issued_;
    return passed_ != to_issue_;
  }

  void finish() { outcome_ = channel_.finish(); }

  /// Rank 1. Takes what has come. False once the peer has finished.
  bool follow() {
    while (const std::optional<Mark> mark = channel_.recv_for({})) {
      if (*mark == last_mark) {
        outcome_ = channel_.answer_finish();
        return false;
      }
      const bool answers =
          *mark == warming || (note(*mark, offered_) && (passed_ % batch_ == 0 || passed_ == offered_));
      channel_.repost();
      if (answers) channel_.send(*mark);
    }
    return true;
  }

  /// `start` and `ns_per_tick` are rank 0's. Each rank calibrates its clock alone, and two that differ by ten parts in
  /// a million would be a microsecond apart within a tenth of a second.
  Outcome report(Ticks start, double ns_per_tick) {
    Histogram times;
    double in_time = 0;
    for (std::size_t message = 0; message < arrivals_.size(); ++message) {
      if (arrivals_[message] == 0) continue;
      const double ns = static_cast<double>(arrivals_[message] - start) * ns_per_tick - due_ns(message);
      times.record(ns);
      in_time += ns <= static_cast<double>(flow_.deadline.count()) ? 1 : 0;
    }
    outcome_.samples = times.contents();
    // What was lost, or never sent for want of time, missed its deadline too.
    if (!arrivals_.empty()) outcome_.totals["late"] = static_cast<double>(offered_) - in_time;
    if (pair_.site().rank == 0) {
      outcome_.totals["offered"] = static_cast<double>(offered_);
      outcome_.totals["issued"] = static_cast<double>(issued_);
      outcome_.totals["timed_ns"] = last_issue_ns_ + period_ns_;
    } else if (channel_.lossy()) {
      outcome_.totals.erase("sent");
    }
    // A lost acknowledgement is no lost message.
    if (channel_.lossy() && pair_.site().rank == 0) outcome_.totals.erase("received");
    if (!one_way_) outcome_.spans = "a round trip with an 8 B answer, from when the message was due";
    return std::move(outcome_);
  }

 private:
  /// A message's mark is its number, modulo `numbers`.
  static constexpr std::size_t numbers = marks - 1, widest_window = 32;
  static constexpr Mark warming = numbers;

  [[nodiscard]] std::size_t window() const { return std::min(window_for(flow_.size), widest_window); }
  [[nodiscard]] Layouts layouts() const { return {{flow_.size, window()}, {8, window()}}; }
  [[nodiscard]] double due_ns(std::size_t message) const { return static_cast<double>(message) * period_ns_; }

  /// Records the arrival of a message or an acknowledgement. False if it was overtaken, or given up for lost.
  bool note(Mark mark, std::size_t limit) {
    const Ticks now = clock_.now();
    const std::size_t skipped = (mark + numbers - passed_ % numbers) % numbers;
    const bool is_stale = skipped >= numbers - widest_window || passed_ + skipped >= limit;
    if (!channel_.lossy() && (is_stale || skipped >= (arrivals_.empty() ? batch_ : 1))) {
      throw std::runtime_error("wrong data: a flow's messages are out of order");
    }
    if (is_stale) return false;
    passed_ += skipped + 1;
    if (!arrivals_.empty()) arrivals_[passed_ - 1] = now;
    return true;
  }

  Flow flow_;
  RankPair pair_;
  Stack stack_;
  Channel<typename Stack::Connection> channel_;
  const Clock clock_ = Clock::get();
  bool one_way_;
  std::size_t batch_;  ///< How many messages share an acknowledgement.
  double period_ns_ = 1e9 / flow_.rate;
  std::size_t offered_, to_issue_ = offered_, issued_ = 0;
  std::size_t passed_ = 0;  ///< The messages before this one have arrived, or are lost.
  double last_issue_ns_ = 0;
  std::vector<Ticks> arrivals_;  ///< On the side that times them.
  Outcome outcome_;
};

/// One thread on each side serves every flow, as an event loop would, and the one with the shortest deadline first.
struct Flows {
  static SuiteInfo info() {
    return {.name = "flows",
            .summary = "How many messages miss their deadlines when the flows of --flow run together",
            .spans = "one way, from when the message was due",
            .shape = Shape::open_loop,
            .sizes = {8},
            .fixed_size = true,
            .axis = "flow"};
  }

  template <MessageStack Stack>
  static Outcome run(const Site& site) {
    const std::string own_clock = Clock::get().identity();
    const bool one_way = site.swap(own_clock) == own_clock;
    std::deque<FlowEnd<Stack>> ends;
    std::vector<FlowEnd<Stack>*> open;
    open.reserve(site.slice.flows.size());
    for (std::size_t number = 0; number < site.slice.flows.size(); ++number) {
      FlowEnd<Stack>& end = ends.emplace_back(site, number, one_way);
      open.insert(std::ranges::upper_bound(open, end.deadline(), {}, &FlowEnd<Stack>::deadline), &end);
    }
    ends.at(0).begin();

    const Clock clock = Clock::get();
    Ticks start = 0;
    if (site.rank == 0) {
      for (FlowEnd<Stack>& end : ends) end.warm();
      start = clock.now();
      // Time to catch up after a stall, yet an end to a rate that cannot be reached.
      const nanoseconds duration = site.slice.duration;
      const Ticks give_up = clock.after(duration + std::max<nanoseconds>(duration, std::chrono::milliseconds(250)));
      serve(site, open, [&](FlowEnd<Stack>& end) { return end.lead(start, clock.now() > give_up); });
      for (FlowEnd<Stack>& end : ends) end.finish();
    } else {
      serve(site, open, [](FlowEnd<Stack>& end) { return end.follow(); });
    }

    start = std::stoll(site.peers.exchange(std::to_string(start)).front());
    const double ns_per_tick = std::stod(site.peers.exchange(std::to_string(clock.to_ns(1 << 30))).front()) / (1 << 30);
    Outcome whole;
    for (FlowEnd<Stack>& end : ends) whole.flows.push_back(end.report(start, ns_per_tick));
    whole.wall_ns = whole.flows[0].wall_ns;
    whole.cpu_ns = whole.flows[0].cpu_ns;
    whole.queued_ns = whole.flows[0].queued_ns;
    if (site.wait == Wait::sleep) whole.warnings.emplace_back("with flows, each side polls and yields");
    return whole;
  }

 private:
  /// Gives each end its turn, until `step` has been false for all.
  template <class End, class Step>
  static void serve(const Site& site, std::vector<End*>& open, Step step) {
    while (!open.empty()) {
      for (auto end = open.begin(); end != open.end();) end = step(**end) ? end + 1 : open.erase(end);
      if (site.wait != Wait::spin) sched_yield();
    }
  }
};

}  // namespace hetbench
