// Divides rank 0's round trips into intervals, and finds the spikes among them. Nothing here allocates or waits.
#pragma once

#include <array>
#include <span>
#include <utility>

#include "performance/slice.hpp"

namespace hetbench {

struct SlowTrip {
  Ticks due = 0, answered = 0;
  std::uint64_t messages = 0;  ///< How many slow ones in a row it is the worst of.

  [[nodiscard]] Ticks length() const { return answered - due; }
};

/// What happened in one interval.
struct Record {
  Ticks began = 0, ended = 0;
  Histogram trips;
  std::size_t settled = 0;  ///< Messages that were answered, or taken as lost.
  std::size_t in_time = 0;
  std::size_t spikes = 0;
  std::array<SlowTrip, most_spikes> heap{};  ///< The worst of those, with the least of them on top.

  [[nodiscard]] std::span<const SlowTrip> worst() const { return {heap.data(), std::min(spikes, most_spikes)}; }

  void add(const SlowTrip& spike) {
    const bool make_room = spikes >= most_spikes;
    auto* const end = heap.data() + std::min(++spikes, most_spikes);
    if (make_room && spike.length() <= heap.front().length()) return;
    if (make_room) std::ranges::pop_heap(heap.data(), end, std::greater(), &SlowTrip::length);
    end[-1] = spike;
    std::ranges::push_heap(heap.data(), end, std::greater(), &SlowTrip::length);
  }
};

class Recorder {
 public:
  /// An interval is a twentieth of the time so far, between the slice's own and `longest_interval`.
  Recorder(const Slice& slice, nanoseconds longest_interval, Record& first)
      : record_(&first),
        deadline_ns_(static_cast<double>(slice.deadline.count())),
        threshold_ns_(static_cast<double>(slice.spike_threshold.count())),
        interval_(ticks(slice.interval)),
        longest_interval_(ticks(longest_interval)),
        // The last interval is never a sliver, and has the last message.
        cutting_time_(ticks(slice.duration) - std::max(interval_ / 2, clock_.to_ticks(1.5e9 / slice.rate))) {}

  void start(Ticks now) {
    record_->began = start_ = now;
    next_cut_ = now + interval_;
  }

  void answered(std::size_t message, Ticks due, Ticks now) {
    settle(message + 1);
    const double ns = clock_.to_ns(now - due);
    record_->trips.record(ns);
    if (ns <= deadline_ns_) ++record_->in_time;
    if (threshold_ns_ == 0 || ns <= threshold_ns_) return end_spike();
    if (slow_.messages++ == 0) slow_since_ = now;
    if (now - due > slow_.length()) slow_ = {due, now, slow_.messages};
  }

  /// Every message before this one has been answered, or is lost.
  void settle(std::size_t message) { record_->settled += message - std::exchange(settled_, message); }

  [[nodiscard]] bool wants_cut(Ticks now) const {
    return interval_ != 0 && now >= next_cut_ && now - start_ < cutting_time_;
  }

  /// Goes on in `next`, and returns the record that has ended. A spike that is under way stays whole, unless it has
  /// lasted for an interval: then the threshold is being passed all the time.
  Record& cut(Ticks now, Record& next) {
    if (now - slow_since_ > interval_) end_spike();
    const Ticks length = std::clamp((now - start_) / 20, interval_, longest_interval_);
    next_cut_ += ((now - next_cut_) / length + 1) * length;
    record_->ended = next.began = now;
    return *std::exchange(record_, &next);
  }

  Record& finish(Ticks now) {
    end_spike();
    record_->ended = now;
    return *record_;
  }

 private:
  [[nodiscard]] Ticks ticks(nanoseconds span) const { return clock_.to_ticks(static_cast<double>(span.count())); }

  void end_spike() {
    if (slow_.messages != 0) record_->add(std::exchange(slow_, {}));
  }

  const Clock clock_ = Clock::get();
  Record* record_;
  double deadline_ns_, threshold_ns_;
  Ticks interval_, longest_interval_, cutting_time_;
  Ticks start_ = 0, next_cut_ = 0, slow_since_ = 0;
  std::size_t settled_ = 0;
  SlowTrip slow_;
};

}  // namespace hetbench
