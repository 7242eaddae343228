// floor/shm: what the hardware allows, with no library in the way. It checks nothing and survives nothing.
#include <sched.h>

#include <set>

#include "contenders/adapter.hpp"
#include "contenders/floor_connection.hpp"
#include "performance/suites.hpp"

namespace hetbench {
namespace {

using bare::Copy;
using bare::copy_bytes;
using bare::Method;

/// The one being measured. The suites build their stacks from a Site alone, and a floor's worker has only one rank.
Method current_method;
std::vector<Method> methods_of_flows;  ///< Where a slice has flows, each has its own.

struct Floor {
  explicit Floor(const Site& given) : site(given) {}
  const Site& site;
  struct Connection : bare::Connection {
    Connection(const Floor& floor, const Layouts& layouts)
        : bare::Connection(
              floor.site, layouts,
              floor.site.slice.flows.empty() ? current_method : methods_of_flows.at(floor.site.connection)) {}
  };
  class Window;
};

class Floor::Window {
 public:
  Window(const Floor& floor, const Exposure& exposure)
      : peers_(floor.site.peers),
        bytes_(exposure.bytes),
        memory_(floor.site, bytes_ * exposure.targets, bytes_ * exposure.targets) {}

  std::byte* memory(std::size_t target) { return memory_.own.get() + target * bytes_; }
  void write(std::size_t target, std::size_t to, std::size_t from, std::size_t size) {
    copy_bytes(memory_.peer.get() + target * bytes_ + to, memory(0) + from, size);
  }
  static void flush() { std::atomic_thread_fence(std::memory_order_seq_cst); }
  void read(std::size_t offset, std::size_t size) { copy_bytes(memory(0) + offset, memory_.peer.get() + offset, size); }
  std::uint64_t fetch_add(std::size_t offset) {
    return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(memory_.peer.get() + offset)).fetch_add(1);
  }
  void meet() { peers_.barrier(); }
  static void describe(Outcome& outcome) { outcome.route = "mapped"; }

 private:
  Peers& peers_;
  std::size_t bytes_;
  bare::SharedPair memory_;
};

/// Those that can be the fastest, on some machine, for messages of this suite and size.
std::vector<Copy> copies_for(const SuiteInfo& suite, std::size_t size) {
  if (size <= bare::packed_limit && suite.shape == Shape::stream) return {Copy::packed, Copy::ring};
  if (size <= bare::line_limit) return {Copy::ring};
  std::vector<Copy> copies{Copy::push};
  if (size <= bare::ring_limit) copies.push_back(Copy::ring);
  if (suite.name == Handoff::info().name) return copies;
  if (size > 4 * mebibyte) return {Copy::halves, Copy::chunks};
  copies.push_back(Copy::pull);
  if (size >= 2 * kibibyte) copies.push_back(Copy::halves);
  if (size > bare::ring_limit) copies.push_back(Copy::chunks);
  return copies;
}

/// Collective. Adaptive waiting lets a stack spin for as long as traffic flows, so the floor may too if it has the
/// CPUs. Paced messages leave gaps in which a stack yields. One that spun through them would use up its share of a busy
/// CPU and be late, which no short trial shows.
std::vector<Method> methods_for(const SuiteInfo& suite, const Site& site) {
  if (suite.one_sided) return {{Copy::push, site.wait}};
  const std::vector<std::string> cpus = site.peers.exchange(std::to_string(sched_getcpu()));
  const bool may_spin = site.wait == Wait::adaptive && suite.shape != Shape::open_loop &&
                        std::set(cpus.begin(), cpus.end()).size() == cpus.size();
  std::vector<Method> methods;
  for (const Copy copy : copies_for(suite, site.slice.size)) {
    methods.push_back({copy, site.wait});
    if (suite.shape == Shape::stream && copy <= Copy::push && site.slice.size <= bare::ring_limit) {
      methods.push_back({copy, site.wait, true});
    }
  }
  for (std::size_t at = may_spin ? methods.size() : 0; at-- != 0;) {
    methods.push_back({methods[at].copy, Wait::spin, methods[at].prefetches});
  }
  return methods;
}

/// Of rank 0's outcome. More is better.
double merit_of(Outcome outcome, Shape shape) {
  std::map<std::string, double>& totals = outcome.totals;
  if (shape == Shape::stream) return totals["messages"] / totals["timed_ns"];
  if (shape == Shape::shares) return totals["sender_share"] + totals["receiver_share"];
  return -quantile(outcome.samples, 0.5);
}

/// Collective. Runs `slice` with each method. Returns the outcome of the best, which it leaves as the current one.
Outcome best_of(const std::vector<Method>& methods, const Site& site, Slice slice, Shape shape) {
  // A part of a slice would hold so few long messages that filling and draining the window would set the figure.
  if (slice.size < mebibyte) slice.duration /= std::ssize(methods);
  std::vector<Outcome> outcomes;
  std::size_t best = 0;
  for (const Method method : methods) {
    current_method = method;
    outcomes.push_back(Suites::run_named<Floor>({site, slice, site.peers}));
    if (site.rank == 0 && merit_of(outcomes.back(), shape) > merit_of(outcomes[best], shape))
      best = outcomes.size() - 1;
  }
  best = std::stoul(site.peers.exchange(std::to_string(best)).front());
  current_method = methods.at(best);
  return outcomes[best];
}

/// Collective. The best of several tails would hide the machine's stalls, so ping-pong chooses for an open loop.
Method method_for_pacing(const SuiteInfo& suite, const Site& site, std::size_t size) {
  Slice trial = site.slice;
  trial.suite = Latency::info().name;
  trial.size = size;
  trial.duration = std::chrono::milliseconds(2);
  trial.flows.clear();
  const std::vector<Method> methods = methods_for(suite, {site, trial, site.peers});
  if (methods.size() == 1) return methods.front();
  best_of(methods, site, trial, Shape::times);
  return current_method;
}

Outcome run_best(const std::vector<Method>& methods, const SuiteInfo& suite, const Site& site) {
  if (suite.shape != Shape::open_loop) return best_of(methods, site, site.slice, suite.shape);
  methods_of_flows.clear();
  for (const Flow& flow : site.slice.flows) methods_of_flows.push_back(method_for_pacing(suite, site, flow.size));
  if (methods_of_flows.empty()) current_method = method_for_pacing(suite, site, site.slice.size);
  return Suites::run_named<Floor>(site);
}

Outcome run(const Site& site) {
  if (site.slice.uses_device()) return run_raw_copies(site);
  const auto suite = std::ranges::find(all_suites(), site.slice.suite, &SuiteInfo::name);
  if (suite == all_suites().end()) return Suites::run_named<Floor>(site);  // Which refuses it.
  const std::vector<Method> methods = methods_for(*suite, site);
  Outcome outcome = run_best(methods, *suite, site);
  // A gate relies on the floors of two runs only if these words agree, so change them when the methods change.
  outcome.transport = methods.size() == 1 ? "shm" : "shm, the best of several methods";
  for (Outcome& flow : outcome.flows) flow.transport = outcome.transport;
  return outcome;
}

}  // namespace

extern const Adapter floor_adapter{[](const Place& /*place*/, Peers& /*peers*/) { return std::string(); }, run};

}  // namespace hetbench
