// Several streams of messages, each with its own size, rate and deadline: the `flows` suite.
#pragma once

#include <sched.h>

#include <cmath>

#include "performance/rank_pair.hpp"
#include "performance/suite.hpp"

namespace hetbench {

/// What a flow did in its turn, which is one message at most.
enum class Turn : std::uint8_t { idle, moved, done };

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
        // Time to catch up after a stall, yet an end to a rate that cannot be reached.
        patience_(site.slice.duration +
                  std::max(site.slice.duration, std::clamp(flow_.deadline, least_patience, most_patience))),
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

  /// Rank 0. Sends a message that is due, or takes an acknowledgement.
  Turn lead(Ticks start) {
    const double now_ns = clock_.to_ns(clock_.now() - start);
    const bool is_overdue = now_ns > static_cast<double>(patience_.count());
    // A backlog that one window can hold is the work of a stall, however long, and is still sent.
    if (is_overdue && to_issue_ == offered_) to_issue_ = std::min(offered_, (issued_ + window()) / batch_ * batch_);
    const std::size_t settled = std::max(passed_, written_off_);
    if (settled == to_issue_) return Turn::done;
    const bool is_held_up = issued_ == to_issue_ || issued_ - settled == window() || issued_ - passed_ == reach;
    if (!is_held_up && now_ns >= due_ns(issued_)) {
      channel_.send(mark_of(issued_++));
      last_send_ns_ = last_issue_ns_ = now_ns;
      return Turn::moved;
    }
    if (const std::optional<Mark> mark = channel_.recv_for({})) {
      if (*mark != warming) note(*mark, issued_);
      channel_.repost();
      return Turn::moved;
    }
    if (channel_.lossy() && is_held_up && now_ns - last_send_ns_ > static_cast<double>(loss_patience.count())) {
      written_off_ = issued_;
      last_send_ns_ = now_ns;
      if (is_overdue) to_issue_ = issued_;
      // No later message could be told from an earlier one, so the last is repeated until the peer answers.
      if (issued_ != to_issue_ && issued_ - passed_ == reach) channel_.send(mark_of(issued_ - 1));
    }
    return Turn::idle;
  }

  void finish() { outcome_ = channel_.finish(); }

  /// Rank 1. Takes a message, if one has come.
  Turn follow() {
    const std::optional<Mark> mark = channel_.recv_for({});
    if (!mark) return Turn::idle;
    if (*mark == last_mark) {
      outcome_ = channel_.answer_finish();
      return Turn::done;
    }
    const bool answers = *mark == warming || !note(*mark, offered_) || passed_ % batch_ == 0 || passed_ == offered_;
    channel_.repost();
    if (answers) channel_.send(*mark);
    return Turn::moved;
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
  /// The sender is never further past an acknowledgement, so a mark that seems to be is that of an old message.
  static constexpr std::size_t reach = numbers - widest_window;
  static constexpr Mark warming = numbers;
  static constexpr nanoseconds least_patience = std::chrono::milliseconds(250), most_patience = std::chrono::seconds(5);

  static Mark mark_of(std::size_t message) { return static_cast<Mark>(message % numbers); }

  [[nodiscard]] std::size_t window() const { return std::min(window_for(flow_.size), widest_window); }
  [[nodiscard]] Layouts layouts() const { return {{flow_.size, window()}, {8, window()}}; }
  [[nodiscard]] double due_ns(std::size_t message) const { return static_cast<double>(message) * period_ns_; }

  /// Records the arrival of a message or an acknowledgement. False if it was overtaken, or is a repeat.
  bool note(Mark mark, std::size_t limit) {
    const Ticks now = clock_.now();
    const std::size_t skipped = (mark + numbers - passed_ % numbers) % numbers;
    const bool is_stale = skipped >= reach || passed_ + skipped >= limit;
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
  nanoseconds patience_;
  std::size_t offered_, to_issue_ = offered_, issued_ = 0;
  std::size_t passed_ = 0;       ///< The messages before this one have arrived, or are lost.
  std::size_t written_off_ = 0;  ///< Those before this one are no longer waited for.
  double last_issue_ns_ = 0, last_send_ns_ = 0;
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
      serve(site, open, [&](FlowEnd<Stack>& end) { return end.lead(start); });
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
  /// Until all are done. After each message, the most urgent has the next turn.
  template <class End, class Step>
  static void serve(const Site& site, std::vector<End*>& open, Step step) {
    for (std::size_t next = 0; !open.empty();) {
      const Turn turn = step(*open[next]);
      if (turn == Turn::done) open.erase(open.begin() + static_cast<std::ptrdiff_t>(next));
      next = turn == Turn::idle ? (next + 1) % open.size() : 0;
      if (turn == Turn::idle && next == 0 && site.wait != Wait::spin) sched_yield();
    }
  }
};

}  // namespace hetbench
