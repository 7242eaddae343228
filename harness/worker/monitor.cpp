#include "worker/monitor.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <thread>

#include "contenders/waiting.hpp"
#include "worker/reporter.hpp"

namespace hetbench {
namespace {

using namespace std::chrono_literals;

/// Between two readings of the thread's counters, with and without a search for spikes; and of the CPU's.
constexpr nanoseconds fine_period = 1ms, coarse_period = 100ms, cpu_period = 10ms;
/// A report takes milliseconds of CPU time. Where that is a polling worker's, intervals grow to this.
constexpr nanoseconds rare_interval = 20s;
/// While the reporter holds all of these, the present interval just grows longer.
constexpr std::size_t records_in_use = 4;

class RankMonitor final : public Monitor {
 public:
  RankMonitor(const Site& site, MonitorSetup setup) : site_(site), setup_(std::move(setup)) {}

  void begin(const Outcome& connection) override {
    const Slice& slice = site_.slice;
    const nanoseconds period = finds_spikes() ? fine_period : coarse_period;
    period_ = clock_.to_ticks(static_cast<double>(period.count()));
    const bool disturbs = is_continuous() && setup_.helpers_intrude && site_.wait != Wait::sleep;
    // Either rank's reports may disturb, and both must know how long an interval can be.
    const bool any_disturbs = site_.swap(disturbs ? "yes" : "") == "yes" || disturbs;
    const nanoseconds longest = any_disturbs ? std::max(slice.interval, rare_interval) : slice.interval;
    log_.emplace(setup_.cpu, (2 * (is_continuous() ? longest + slice.interval : slice.duration) + 500ms) / period);
    Outcome shared = connection;
    if (any_disturbs) {
      shared.warnings.emplace_back(
          "no CPU was free for hetbench's own reports, so each of them preempted a worker; leave one free, or give "
          "--wait sleep and a --priority");
    }
    reporter_.emplace(site_, std::move(shared), *log_);
    if (site_.rank == 0) {
      records_.resize(is_continuous() ? records_in_use : 1);
      for (Record& record : std::span(records_).subspan(1)) blank_.push(&record);
      recorder_.emplace(slice, longest, records_.front());
    }
    if (is_continuous()) reporting_ = start_helper(&RankMonitor::report_intervals);
    if (finds_spikes() && !setup_.helpers_intrude) sampling_ = start_helper(&RankMonitor::sample_cpu);
    site_.peers.barrier();
    notify(has_begun_);
  }

  void start(Ticks now) override {
    recorder_->start(now);
    read_if_due(now);
  }

  void answered(std::size_t message, Ticks due, Ticks now) override {
    recorder_->answered(message, due, now);
    go_on(now);
  }

  void gave_up(std::size_t message) override {
    recorder_->settle(message);
    go_on(clock_.now());
  }

  void echoed() override { read_if_due(clock_.now()); }

  void finish(Outcome& outcome) override {
    log_->read_thread();
    const Record* const last = recorder_ ? &recorder_->finish(clock_.now()) : nullptr;
    notify(has_ended_);
    if (sampling_.joinable()) sampling_.join();
    // Rank 0's reporter ends once it has caught up, and the other's with the last report.
    if (reporting_.joinable() && last != nullptr) reporting_.join();
    Reporter::Report report;
    if (reporting_.joinable()) {
      reporting_.join();
    } else {
      report = reporter_->report(last, true);
    }
    reporter_->leave_remainder(outcome, std::move(report));
  }

 private:
  [[nodiscard]] bool is_continuous() const { return site_.slice.interval.count() != 0; }
  [[nodiscard]] bool finds_spikes() const { return site_.slice.spike_threshold.count() != 0; }

  static Descriptor new_event() { return {eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd"}; }
  static void notify(const Descriptor& event) { eventfd_write(event.get(), 1); }
  static bool await_event(const Descriptor& event, const timespec* limit = nullptr) {
    pollfd watched{event.get(), POLLIN, 0};
    return ppoll(&watched, 1, limit, nullptr) > 0;
  }

  void read_if_due(Ticks now) {
    if (now < next_reading_) return;
    next_reading_ = now + period_;
    log_->read_thread();
  }

  void go_on(Ticks now) {
    Record* next = nullptr;
    if (!recorder_->wants_cut(now) || !blank_.pop(next)) return read_if_due(now);
    log_->read_thread();
    filled_.push(&recorder_->cut(now, *next));
    notify(has_record_);
  }

  /// A new thread has its maker's CPU and priority, with which it might never get to change them itself.
  std::thread start_helper(void (RankMonitor::*work)()) {
    std::thread helper([this, work] {
      try {
        while (!await_event(has_begun_)) {
        }
        (this->*work)();
      } catch (const std::exception& error) {
        setup_.on_failure(error.what());
      }
    });
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (const int cpu : setup_.helper_cpus) CPU_SET(cpu, &cpus);
    pthread_setaffinity_np(helper.native_handle(), sizeof cpus, &cpus);
    const sched_param normal{};
    pthread_setschedparam(helper.native_handle(), SCHED_OTHER, &normal);
    return helper;
  }

  /// On a large machine a reading is slow, and is then taken less often.
  void sample_cpu() {
    for (timespec pause = to_timespec(cpu_period); !await_event(has_ended_, &pause);) {
      const auto before = std::chrono::steady_clock::now();
      log_->read_cpu();
      pause = to_timespec(std::clamp<nanoseconds>(20 * (std::chrono::steady_clock::now() - before), cpu_period, 1s));
    }
  }

  void report_intervals() {
    if (!recorder_) {
      while (!reporter_->report(nullptr, false).is_last) setup_.on_interval({});
      return;
    }
    std::array<pollfd, 2> events{{{has_record_.get(), POLLIN, 0}, {has_ended_.get(), POLLIN, 0}}};
    while (events[1].revents == 0) {
      poll(events.data(), events.size(), -1);
      eventfd_t ignored = 0;
      eventfd_read(has_record_.get(), &ignored);
      for (Record* record = nullptr; filled_.pop(record); blank_.push(record)) {
        setup_.on_interval(reporter_->report(record, false).outcomes);
        *record = {};
      }
    }
  }

  const Clock clock_ = Clock::get();
  const Site& site_;
  MonitorSetup setup_;
  Ticks period_ = 0, next_reading_ = 0;
  std::optional<KernelLog> log_;
  std::optional<Reporter> reporter_;
  std::optional<Recorder> recorder_;  ///< On rank 0.
  std::vector<Record> records_;
  boost::lockfree::spsc_queue<Record*> blank_{records_in_use}, filled_{records_in_use};
  Descriptor has_begun_ = new_event(), has_record_ = new_event(), has_ended_ = new_event();
  std::thread reporting_, sampling_;
};

}  // namespace

std::unique_ptr<Monitor> make_monitor(const Site& site, MonitorSetup setup) {
  return std::make_unique<RankMonitor>(site, std::move(setup));
}

}  // namespace hetbench
