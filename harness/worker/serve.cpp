#include "worker/serve.hpp"

#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>

#include <thread>

#include "base/errors.hpp"
#include "contenders/posix.hpp"
#include "os/counters.hpp"
#include "os/quota.hpp"
#include "worker/monitor.hpp"
#include "worker/peers.hpp"
#include "worker/real_time.hpp"

namespace hetbench {
namespace {

/// Threads that a library starts later inherit the CPU.
void pin(int cpu) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(cpu, &set);
  checked(sched_setaffinity(0, sizeof set, &set), "pinning to a CPU");
}

/// Behind a launcher, nothing else would end a rank that spins after its controller has gone.
void set_alarm_for(const Slice& slice) {
  alarm(static_cast<unsigned>(2 * std::chrono::ceil<std::chrono::seconds>(protocol::deadline_for(slice)).count()));
}

std::vector<int> left_over;

struct Worker {
  std::unique_ptr<Monitor> monitor_for(const Site& site, int cpu) {
    if (site.slice.interval.count() == 0 && site.slice.spike_threshold.count() == 0) return nullptr;
    const auto on_interval = [this, &site](std::vector<Outcome> outcomes) {
      set_alarm_for(site.slice);
      if (!outcomes.empty()) controller.tell(protocol::Interval{std::move(outcomes)});
    };
    const auto on_failure = [this](const std::string& reason) { controller.tell(protocol::Refusal{reason, true}); };
    return make_monitor(site,
                        {cpu, free_cpus.empty() ? first_cpus : free_cpus, free_cpus.empty(), on_interval, on_failure});
  }

  /// A failure is reported at once, since the other ranks may never return. The controller then ends them all.
  protocol::Message run_rank(const Place& where, const Slice& slice, Peers& peers) {
    Site site{where, slice, peers};
    const int cpu = (slice.cpus.empty() ? cpus : slice.cpus).at(where.rank);
    const std::unique_ptr<Monitor> monitor = monitor_for(site, cpu);
    site.monitor = monitor.get();
    try {
      pin(cpu);
      if (priority) set_priority(*priority);
      const std::uint64_t throttled = quota ? quota->throttled_periods() : 0;
      Outcome outcome = adapter.run(site);
      if (quota && quota->throttled_periods() != throttled) outcome.warnings.push_back(quota->warning());
      return protocol::Done{{std::move(outcome)}};
    } catch (const Unsupported& reason) {
      return protocol::Refusal{reason.what()};
    } catch (const std::exception& error) {
      controller.tell(protocol::Refusal{error.what(), true});
      for (;;) controller.listen();
    }
  }

  protocol::Message run_threads(const Slice& slice) {
    Siblings::Shared shared(cpus.size());
    std::vector<protocol::Message> answers(cpus.size());
    std::vector<std::jthread> threads;
    threads.reserve(cpus.size());
    for (std::size_t rank = 0; rank < cpus.size(); ++rank) {
      threads.emplace_back([&, rank] {
        Place where = place;
        where.rank = rank;
        Siblings siblings(shared, rank);
        answers[rank] = run_rank(where, slice, siblings);
      });
    }
    threads.clear();
    protocol::Done all;
    for (protocol::Message& answer : answers) {
      auto* done = std::get_if<protocol::Done>(&answer);
      if (done == nullptr) return answer;
      all.outcomes.push_back(std::move(done->outcomes.front()));
    }
    return all;
  }

  /// A priority is tried now, but taken only for slices, so that no library starts up or starts a daemon with it.
  void schedule(const protocol::Start& start) {
    guard.emplace(start, place.rank);
    priority = start.scheduling.priority;
    if (priority) {
      set_priority(*priority);
      set_priority({});
    }
    if (start.scheduling.locks_memory) lock_memory();
  }

  protocol::Message handle(const protocol::Message& message) {
    if (const auto* start = std::get_if<protocol::Start>(&message)) {
      place.wait = start->wait;
      place.secret = start->secret;
      place.sizes = start->sizes;
      place.connections = std::max(place.ranks, start->flows);
      left_over = start->spare_cpus;
      cpus = start->cpus;
      free_cpus = first_cpus;
      for (const int taken : cpus_beside(*start, place.rank)) std::erase(free_cpus, taken);
      if (place.rank < start->devices.size()) place.device = start->devices[place.rank];
      pin(cpus.at(place.rank));
      Clock::get();
      schedule(*start);
      return protocol::Ready{adapter.start(place, controller), true, true};
    }
    const auto* slice = std::get_if<Slice>(&message);
    if (slice == nullptr) return protocol::Stop{};
    if (guard) guard->admit(*slice, !free_cpus.empty());
    set_alarm_for(*slice);
    protocol::Message answer = place.shares_process ? run_threads(*slice) : run_rank(place, *slice, controller);
    alarm(idle_seconds);
    return answer;
  }

  const Adapter& adapter;
  Place place;
  unsigned idle_seconds;  ///< After which it ends; 0 for never.
  std::vector<int> cpus{};
  std::vector<int> first_cpus = allowed_cpus();  ///< Before it was pinned,
  std::vector<int> free_cpus{};                  ///< and those of them that no rank has.
  std::optional<Priority> priority{};
  std::optional<RealTimeGuard> guard{};
  std::optional<CpuQuota> quota = find_cpu_quota();
  Controller controller{own_output()};
};

}  // namespace

Identity::Identity(const std::vector<std::string>& words) {
  if (words.size() != 4 && words.size() != 6)
    throw std::runtime_error("a worker is started by hetbench run, with VIA RANK RANKS JOB");
  via = words[0];
  rank = std::stoul(words[1]);
  ranks = std::stoul(words[2]);
  job = words[3];
  if (words.size() == 6) std::tie(address, interface) = std::tie(words[4], words[5]);
  if (job.find('/') != std::string::npos) throw std::runtime_error("a job's name has no slash");
}

std::vector<std::string> Identity::command(const std::string& program) const {
  std::vector<std::string> words{program, via, std::to_string(rank), std::to_string(ranks), job};
  if (is_remote()) words.insert(words.end(), {address, interface});
  return words;
}

const std::vector<int>& cpus_left_over() { return left_over; }

int refuse(const std::string& reason) {
  protocol::send(STDOUT_FILENO, protocol::Refusal{reason});
  pollfd input{STDIN_FILENO, POLLIN, 0};
  poll(&input, 1, std::chrono::milliseconds(protocol::start_deadline).count());
  return exit_failure;
}

void serve(const Adapter& adapter, const Identity& identity, bool as_threads) {
  prctl(PR_SET_TIMERSLACK, 1);  // By default a sleep may end 50 us late, which a jitter figure would show.
  ThreadCounters::block_continue_signal();
  const std::string transport = identity.via.substr(identity.via.find('/') + 1);
  Place place{.transport = transport, .rank = identity.rank, .shares_process = as_threads, .ranks = identity.ranks};
  if (identity.is_remote()) std::tie(place.address, place.interface) = std::tie(identity.address, identity.interface);
  // A controller that is cut off, or loses power, closes no pipe. So a remote worker ends after 30 idle minutes.
  Worker worker{adapter, place, identity.is_remote() ? 30U * 60 : 0};
  alarm(worker.idle_seconds);
  dup2(STDERR_FILENO, STDOUT_FILENO);  // Whatever a library prints goes to standard error from here on.
  worker.controller.tell(protocol::Hello{});
  for (;;) {
    const protocol::Message message = worker.controller.listen();
    try {
      worker.controller.tell(worker.handle(message));
    } catch (const Unsupported& missing) {
      worker.controller.tell(protocol::Refusal{missing.what()});
    } catch (const std::exception& error) {
      worker.controller.tell(protocol::Refusal{error.what(), true});
    }
  }
}

}  // namespace hetbench
