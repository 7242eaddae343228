// A user's class as a stack, and the suites that it joins.
#pragma once

#include <hetbench/detail/adapted_connection.hpp>
#include <hetbench/detail/adapted_window.hpp>
#include <hetbench/detail/verification.hpp>
#include <set>

#include "contenders/adapter.hpp"
#include "performance/suites.hpp"

namespace hetbench::detail {

template <class T>
struct MessagePart {};
template <CanSend T>
struct MessagePart<T> {
  using Connection = AdaptedConnection<T>;
};

template <class T>
struct OneSidedPart {};
template <HasWindow T>
struct OneSidedPart<T> {
  using Window = AdaptedWindow<typename T::Window>;
};

template <class T>
struct TopicPart {};
template <TopicStack T>
struct TopicPart<T> {
  using Publisher = T::Publisher;
  using Subscriber = T::Subscriber;
};

template <class T>
struct AdaptedStack : StackBase, MessagePart<T>, OneSidedPart<T>, TopicPart<T> {
  static_assert(CanSend<T> || (HasWindow<T> && !CanReceive<T>),
                "a contender needs a public `void send(hetbench::ConstBytes)`, or start_send and wait_send, or loan "
                "and send_loan");
  static_assert(!CanSend<T> || CanReceive<T>,
                "a contender needs a public `void receive(hetbench::Bytes)`, or try_receive, or receive_for");
  static_assert(!CanSend<T> || std::constructible_from<T, const Side&>,
                "a contender needs a public constructor that takes a `const hetbench::Side&`");
  static_assert(!Unreliable<T> || CanStopWaiting<T>, "an unreliable contender needs try_receive or receive_for");

  explicit AdaptedStack(const Site& given) : StackBase{given} {}
};

template <class... Suite>
bool is_one_of(const Slice& slice) {
  return ((slice.suite == Suite::info().name) || ...);
}

template <class T>
void require_one_sided_abilities([[maybe_unused]] const Slice& slice) {
  if constexpr (HasWindow<T>) {
    if (slice.memory == "heap") throw Unsupported("its Window has its own memory");
    if (is_one_of<Atomic>(slice) && !AdaptedStack<T>::Window::has_atomics) throw Unsupported("it has no fetch_add");
  }
}

template <class T>
void require_message_abilities(const Slice& slice) {
  if (is_one_of<Blocks>(slice) && slice.variant > 1) throw Unsupported("its messages have one block");
  if (!CanStopWaiting<T> && is_one_of<Jitter, Flows, Loaded, Incast>(slice)) {
    throw Unsupported("this suite needs try_receive or receive_for");
  }
  // These two take an answer after each send, so they stall only if one message is more than the library buffers.
  const bool sends_cross = is_one_of<Jitter, Loaded>(slice) && slice.size > 4 * kibibyte;
  if (!QueuesSends<T> && (sends_cross || is_one_of<Bidirectional>(slice))) {
    throw Unsupported("both sides would send at once, which needs start_send or queues_sends");
  }
}

/// Collective. Once for each size in a worker's life, and once more if `handoff` sends in another way.
template <class T>
void verify_once(const Site& site) {
  static std::set<std::pair<std::size_t, bool>> verified;
  if (site.rank > 1 || !verified.emplace(site.slice.size, Loans<T> && is_one_of<Handoff>(site.slice)).second) return;
  const RankPair pair(site, 1, 0);
  AdaptedStack<T> stack(pair.site());
  Verification<AdaptedConnection<T>>(stack, pair.site()).run();
}

/// The CPU time of every thread of this process but the caller.
inline double other_threads_ns() {
  timespec all{};
  timespec own{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &own);
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &all);
  return static_cast<double>(all.tv_sec - own.tv_sec) * 1e9 + static_cast<double>(all.tv_nsec - own.tv_nsec);
}

template <class T>
Outcome run(const Site& site) {
  using Stack = AdaptedStack<T>;
  const Slice& slice = site.slice;
  if (slice.uses_device()) throw Unsupported("it takes only host or heap memory");
  if (is_one_of<Write, Read, Atomic, Random>(slice)) {
    require_one_sided_abilities<T>(slice);
  } else if (is_one_of<Fanout>(slice)) {
    if (!TopicStack<T>) throw Unsupported("it has no Publisher and Subscriber");
  } else if constexpr (CanSend<T>) {
    require_message_abilities<T>(slice);
    verify_once<T>(site);
  }
  const double before_ns = other_threads_ns();
  Outcome outcome = Suites::run_named<Stack>(site);
  if (spare_cpus().empty() && other_threads_ns() - before_ns > outcome.wall_ns / 10 && outcome.wall_ns > 0) {
    outcome.warnings.emplace_back("its library's own threads shared the caller's CPU, since there was no spare one");
  }
  return outcome;
}

template <class T>
std::string start([[maybe_unused]] const Place& place, [[maybe_unused]] Peers& peers) {
  if constexpr (requires(const Job job) { T::start(job); }) {
    std::set<std::size_t> sizes(place.sizes.begin(), place.sizes.end());
    sizes.insert({8, 64 * kibibyte});  // Acknowledgements, and the stream of `loaded`.
    T::start(Job{.rank = place.rank,
                 .ranks = place.ranks,
                 .connections = place.connections,
                 .transport = place.transport,
                 .wait = place.wait,
                 .sizes = {sizes.begin(), sizes.end()},
                 .exchange = [&peers](const std::string& value) { return peers.exchange(value); }});
  }
  return {};
}

}  // namespace hetbench::detail
