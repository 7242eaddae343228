#include "worker/kernel_log.hpp"

#include <cmath>

namespace hetbench {
namespace {

/// Adds each counter's rise, and returns the time between the two readings. There must be one.
template <class Counters>
Ticks add_rises(const std::deque<Reading<Counters>>& log, Ticks from, Ticks to, std::map<std::string, double>& rises) {
  auto first = std::ranges::upper_bound(log, from, {}, &Reading<Counters>::at);
  if (first != log.begin()) --first;
  auto last = std::ranges::lower_bound(log, to, {}, &Reading<Counters>::at);
  if (last == log.end()) --last;
  for (std::size_t index = 0; index < Counters::names.size(); ++index) {
    // The count of interrupts falls when a device is removed, or a 32-bit counter wraps.
    const double rise = last->counts[index] - first->counts[index];
    if (rise >= 0) rises[Counters::names[index]] = rise;
  }
  return last->at - first->at;
}

}  // namespace

KernelLog::KernelLog(int cpu, std::size_t backlog) : cpu_(cpu), most_kept_(2 * backlog), fresh_(backlog) {
  // Otherwise the thread that measures would fault in the queue's pages.
  while (fresh_.push({})) {
  }
  fresh_.consume_all([](const auto& /*blank*/) {});
  read_cpu();
  read_thread();
}

// The counts only rise, so a reading that finds no room just makes a window wider.
void KernelLog::read_thread() {
  const ThreadCounters::Counts& counts = thread_.read();
  fresh_.push({clock_.now(), counts});
}

void KernelLog::read_cpu() {
  const std::scoped_lock lock(mutex_);
  const Ticks before = clock_.now();
  of_cpu_.push_back({before, cpu_.read()});
  if (of_cpu_.size() > most_kept_ / 8 + 2) of_cpu_.pop_front();
}

Reading<ThreadCounters> KernelLog::collect() {
  fresh_.consume_all([&](const Reading<ThreadCounters>& reading) {
    of_thread_.push_back(reading);
    if (of_thread_.size() > most_kept_) of_thread_.pop_front();
  });
  return of_thread_.back();
}

std::map<std::string, double> KernelLog::between(Ticks from, Ticks to) {
  collect();
  std::map<std::string, double> counted;
  const Ticks window = add_rises(of_thread_, from, to, counted);
  counted["window_ns"] = std::round(clock_.to_ns(window));

  const std::scoped_lock lock(mutex_);
  const Ticks cpu_window = add_rises(of_cpu_, from, to, counted);
  counted["cpu_window_ns"] = std::round(clock_.to_ns(cpu_window));
  const double all = of_cpu_.back().counts[CpuCounters::interrupts] - of_cpu_.front().counts[CpuCounters::interrupts];
  if (const Ticks span = of_cpu_.back().at - of_cpu_.front().at; span > 0 && all >= 0) {
    counted["usual_interrupts"] = std::round(all * static_cast<double>(cpu_window) / static_cast<double>(span));
  }
  return counted;
}

}  // namespace hetbench
