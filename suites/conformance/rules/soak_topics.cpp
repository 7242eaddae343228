// R21 and R22 over time: a topic streams while its subscribers are killed, and while its publishers are.
#include <csignal>
#include <deque>
#include <random>

#include "support/soak.hpp"
#include "support/topics.hpp"

namespace hetcomm::conformance {
namespace {

/// Holds a few samples at a time, and looks at each again before it lets go.
void follow_until_killed(const Side& other) {
  const auto choice = static_cast<unsigned>(std::stoul(other.hear()));
  Follower follower(other, choice % 2 == 0 ? Keep::all : Keep::newest);
  for (std::deque<Sample> held;; held.pop_front()) {
    while (held.size() <= choice / 2 % 3) held.push_back(follower.take());
    must_be_whole(held.front());
  }
}

/// Returns the time from the kill until the publisher had forgotten it, and so had its slots back.
Clock::duration kill_one(const Source& source, std::size_t others, std::mt19937_64& random, std::uint64_t& stops) {
  Peer victim([](Side& other) { follow_until_killed(other); });
  victim.tell(std::to_string(random() % 6));
  source.invite(victim);
  const auto pause = [&] { sleep_for(std::chrono::microseconds(random() % 1000)); };
  for (std::uint64_t turns = random() % 4; pause(), turns != 0; --turns) {
    turns % 2 == 1 ? victim.process().stop() : victim.process().send_signal(SIGCONT);
    stops += turns % 2;
  }
  const Clock::time_point start = Clock::now();
  victim.process().send_signal(SIGKILL);
  for (; source.publisher.subscribers() != others; sleep_for(50us))
    must_hold(Clock::now() < start + patience, "a dead subscriber is forgotten");
  const Clock::duration time = Clock::now() - start;
  victim.kill();
  return time;
}

/// Tells how many frames it has taken, and then how many it was told that it had missed.
void follow_to_the_end(const Side& other) {
  Follower follower(other, other.hear() == "all" ? Keep::all : Keep::newest);
  follower.take_all();
  other.tell(std::to_string(follower.taken));
  other.tell(std::to_string(follower.subscriber.missed()));
}

void kill_subscribers(SoakLimits limits) {
  std::mt19937_64 random(settings().seed);
  const bool loses_nothing = is_lossless();
  Source source({.size = loses_nothing ? 20 * kib : 3 * kib, .slots = 4});
  const Peer recorder([](Side& other) { follow_to_the_end(other); });
  const Peer viewer([](Side& other) { follow_to_the_end(other); });
  recorder.tell("all");
  viewer.tell("newest");
  source.invite(recorder);
  source.invite(viewer);
  std::vector<Clock::duration> times;
  std::uint64_t stops = 0;
  std::string report;
  {
    const std::jthread publisher([&](const std::stop_token& stop) {
      record_failures([&] {
        for (; !stop.stop_requested(); sleep_for(500us)) source.publish(3);
      });
    });
    // Each is made at its first use: an event to sleep on, a timer for bursts, and the requests for spare slots.
    const Resources spare{.descriptors = 2, .heap_blocks = 100};
    record_failures([&] {
      report = repeat_kills(limits, "subscribers", [&] { times.push_back(kill_one(source, 2, random, stops)); }, spare);
    });
  }
  must(source.publisher.close(patience));
  for (const Peer* healthy : {&recorder, &viewer}) {
    const std::uint64_t taken = std::stoull(healthy->hear());
    const std::uint64_t missed = std::stoull(healthy->hear());
    must_hold(taken != 0 && taken + missed == source.published, "every frame is taken, or said to be missed");
    must_hold(missed == 0 || healthy == &viewer || !loses_nothing, "a subscriber that keeps all misses nothing");
  }
  if (report.empty()) return;
  std::ranges::sort(times);
  const auto at = [&](std::size_t per_mille) {
    return std::to_string(times[(times.size() - 1) * per_mille / 1000] / 1us);
  };
  report_soak(report + ", " + std::to_string(stops) + " stops, " + std::to_string(source.published) +
              " frames checked; slots back after " + at(500) + " us, p99 " + at(990) + ", p99.9 " + at(999) +
              ", at most " + at(1000));
}

void publish_until_killed(const Side& other) {
  Source source({.size = std::stoul(other.hear()), .slots = 4});
  source.invite(other);
  for (;; other.write(".")) source.publish();  // One for each frame.
}

/// Returns the number of frames that were taken.
std::uint64_t outlive_a_publisher(std::mt19937_64& random, bool loses_nothing) {
  Peer victim([](Side& other) { publish_until_killed(other); });
  victim.tell(std::to_string(!loses_nothing ? 3 * kib : random() % 4 == 0 ? 20 * kib : 120 * kib));
  const Keep keep = random() % 4 == 0 ? Keep::newest : Keep::all;
  Follower follower(victim, keep);
  // A long wait on this host starts on a futex, which shows no death until it times out. So most waits are short.
  const Timeout timeout = random() % 8 == 0 ? Timeout(patience) : Timeout(moment);
  const Sample held = random() % 2 == 0 ? follower.subscriber.take(patience) : Sample();
  follower.next = held ? held.missed() + 1 : 0;
  const std::chrono::microseconds delay(random() % 2000);
  std::jthread killer = in_background([&] {
    sleep_for(delay);
    victim.kill();
  });
  Status status = Status::ok;
  for (const auto end = Clock::now() + patience; status == Status::ok || status == Status::timed_out;) {
    must_hold(Clock::now() < end, "a subscriber learns that its publisher has died");
    status = follower.try_take(timeout).status();
  }
  killer.join();
  must(status, Status::disconnected);
  if (held) must_be_whole(held);
  must_hold(follower.subscriber.missed() == 0 || keep == Keep::newest || !loses_nothing,
            "a subscriber that keeps all misses nothing");
  // Over a network, the frames that had not left die with the publisher, and `disconnected` says so.
  must_hold((current().transport->reach & local_processes) == 0 || *follower.next >= victim.read_to_end().size(),
            "every frame in shared memory outlives its publisher");
  return follower.taken + (held ? 1 : 0);
}

void kill_publishers(SoakLimits limits) {
  std::mt19937_64 random(settings().seed);
  const bool loses_nothing = is_lossless();
  std::uint64_t frames = 0;
  const std::string report =
      repeat_kills(limits, "publishers", [&] { frames += outlive_a_publisher(random, loses_nothing); });
  report_soak(report + ", " + std::to_string(frames) + " frames checked");
}

Scope topics_that_show_deaths() { return topics().with(Feature::peer_detection).on(processes); }

CONFORMANCE(R21, AFewKillsAndStops, topics_that_show_deaths()) { kill_subscribers({10}); }
CONFORMANCE(R21, ThreeHundredKillsAndStops, topics_that_show_deaths().in(Tier::slow)) { kill_subscribers({300}); }
CONFORMANCE(R21, Soak, topics_that_show_deaths().in(Tier::soak)) { kill_subscribers(SoakLimits::chosen()); }
CONFORMANCE(R22, AFewPublishersAreKilled, topics_that_show_deaths()) { kill_publishers({10}); }
CONFORMANCE(R22, Soak, topics_that_show_deaths().in(Tier::soak)) { kill_publishers(SoakLimits::chosen()); }

}  // namespace
}  // namespace hetcomm::conformance
