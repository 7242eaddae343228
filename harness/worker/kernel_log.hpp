// The kernel's counters over the last few seconds, to be looked up once a spike is known.
//
// The thread that measures reads its own counters after a message, at most once a millisecond, so a library's threads
// are not counted. Another reads interrupts, stolen time and throttling every 10 ms on a free CPU, or else once a
// round. Between machines the clocks need not agree: the responder's window is widened by the delay of hetbench's
// messages.
#pragma once

#include <deque>
#include <mutex>

#include <boost/lockfree/spsc_queue.hpp>

#include "os/counters.hpp"
#include "performance/slice.hpp"

namespace hetbench {

template <class Counters>
struct Reading {
  Ticks at = 0;
  typename Counters::Counts counts{};
};

/// Of one rank. The thread that measures makes it, and reads its own counters, which no other could do as cheaply.
class KernelLog {
 public:
  /// `backlog` is the most readings of the thread that may come between two calls of `collect`.
  KernelLog(int cpu, std::size_t backlog);

  /// For the thread that measures. It neither allocates nor waits.
  void read_thread();
  /// For any thread.
  void read_cpu();

  /// The rest is for one thread at a time. This takes in the readings of `read_thread`, and returns the newest.
  Reading<ThreadCounters> collect();
  /// What was counted from the last reading before `from` to the first after `to`, by the results schema's names.
  std::map<std::string, double> between(Ticks from, Ticks to);

 private:
  const Clock clock_ = Clock::get();
  ThreadCounters thread_;
  CpuCounters cpu_;
  std::size_t most_kept_;
  boost::lockfree::spsc_queue<Reading<ThreadCounters>> fresh_;
  std::deque<Reading<ThreadCounters>> of_thread_;
  std::mutex mutex_;  ///< For the member below.
  std::deque<Reading<CpuCounters>> of_cpu_;
};

}  // namespace hetbench
