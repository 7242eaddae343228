// R21 Isolation: whatever a subscriber does, the others get every frame, and its slots come back.
#include <csignal>
#include <fstream>
#include <random>

#include "support/events.hpp"
#include "support/topics.hpp"

namespace hetcomm::conformance {
namespace {

Scope mortal_topics() { return lossless_topics().on(processes); }

Options posing_as_topic() {
  Options posing = options();
  posing.is_for_topic = true;
  return posing;
}

CONFORMANCE(R21, ADeadSubscribersSlotsComeBack, mortal_topics().all_waits()) {
  Source source({.size = mib, .slots = 2});
  Peer victim([](Side& other) {
    Follower follower(other);
    const std::array held{follower.take(), follower.take()};
    other.meet();
  });
  source.invite(victim);
  source.publish(2);
  victim.await();
  while (Loan loan = source.publisher.loan(5 * moment)) source.publish(std::move(loan));
  const auto killer = in_background([&] {
    sleep_for(moment);
    victim.kill();
  });
  const std::array loans{source.publisher.loan(patience), source.publisher.loan(patience)};
  for (const Loan& loan : loans) must(loan.status());
  source.await_subscribers(0);
}

CONFORMANCE(R21, AStoppedKeepNewestHoldsNobodyBack, topics().on(processes)) {
  Source source({.size = is_lossless() ? mib : 1000, .slots = 1});
  Peer viewer([](Side& other) {
    Follower follower(other, Keep::newest);
    const Sample held = follower.take();
    other.meet();
    must_be_whole(held);
    follower.take_all();
    EXPECT_EQ(follower.next, 51);
  });
  source.invite(viewer);
  source.publish();
  viewer.await();
  viewer.process().stop();
  for (int frame = 0; frame < 50; ++frame) source.publish(source.publisher.loan(0s));
  viewer.process().send_signal(SIGCONT);
  viewer.signal();
  must(source.publisher.close(patience));
}

/// Fills every shared mapping of the library's that this process can write to.
void scribble(std::mt19937_64& random, unsigned way) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" rw-s ") == std::string::npos || line.find("memfd:hetcomm") == std::string::npos) continue;
    auto* const first = reinterpret_cast<std::uint32_t*>(std::stoull(line, nullptr, 16));
    auto* const end = reinterpret_cast<std::uint32_t*>(std::stoull(line.substr(line.find('-') + 1), nullptr, 16));
    std::generate(first, end, [&] { return std::array<std::uint64_t, 4>{0, 1, ~0U, random()}[way]; });
  }
}

CONFORMANCE(R21, GarbageHarmsOnlyItsWriter, topics().on(local_processes)) {
  Source source({.size = 5000, .slots = 4});
  const Peer healthy([](Side& other) {
    Follower follower(other);
    follower.take_all();
    EXPECT_EQ(follower.subscriber.missed(), 0);
    other.tell(std::to_string(follower.taken));
  });
  source.invite(healthy);
  for (unsigned way = 0; way < 8; ++way) {
    Peer faulty([](Side& other) {
      const auto chosen = static_cast<unsigned>(std::stoul(other.hear()));
      Follower follower(other, chosen < 4 ? Keep::all : Keep::newest);
      const Sample held = follower.take();
      sleep_for(moment);  // The publisher may be asleep on this one's account by now.
      std::mt19937_64 random(settings().seed);
      scribble(random, chosen % 4);
      other.meet();
    });
    faulty.tell(std::to_string(way));
    source.invite(faulty);
    source.publish(20);
    faulty.await();
    source.await_subscribers(1);
    source.publish(20);
    faulty.kill();
  }
  must(source.publisher.close(patience));
  EXPECT_EQ(healthy.hear(), std::to_string(source.published));
}

CONFORMANCE(R21, PassingALimitIsAnErrorAndLosesNothing, topics()) {
  Source source({.size = 100, .slots = 4, .max_subscribers = 2, .max_held = 2});
  std::array followers{Follower(source.subscribe(Keep::all)), Follower(source.subscribe(Keep::newest))};
  must_throw(Status::busy, [&] { (void)source.subscribe(); }, "max_subscribers");
  std::vector<Sample> held;
  for (int frame = 0; frame < 2; ++frame) {
    source.publish();
    for (Follower& follower : followers) held.push_back(follower.take());
  }
  source.publish();
  must(followers[1].try_take(patience).status(), Status::busy);
  must_mention(followers[1].subscriber.reason(), "max_held");
  held.pop_back();
  EXPECT_EQ(followers[1].take().missed(), 0);
  source.publish();
  for (int frame = 0; frame < 2; ++frame) held.push_back(followers[0].take());
  must(followers[0].try_take(patience).status(), Status::busy);
  must_mention(followers[0].subscriber.reason(), "slots");
  followers[1].subscriber.close();
  source.await_subscribers(1);
  (void)source.subscribe(Keep::newest);
}

CONFORMANCE(R21, MistakesAreNamed, topics()) {
  for (const auto& [wrong, word] : {std::pair(PublisherOptions{}, "size"),
                                    {{.size = 1, .slots = 0}, "slots"},
                                    {{.size = 1, .slots = 5000}, "slots"},
                                    {{.size = 1, .max_subscribers = 0}, "max_subscribers"},
                                    {{.size = 1, .max_held = 65}, "max_held"}}) {
    must_throw(Status::invalid_argument, [&, &chosen = wrong] { const Source source(chosen); }, word);
  }
  must_throw(Status::failed, [] { const Source source({.size = std::size_t{1} << 39}); });
  must_throw(Status::invalid_argument, [] { const Publisher raw("udp+raw://127.0.0.1:0", {.size = 1}); }, "+raw");
  must_throw(
      Status::invalid_argument, [] { const Publisher nowhere(std::vector<std::string>(), {.size = 1}); }, "address");

  Source source({.size = 100, .slots = 1, .when_full = WhenFull::skip});
  Source other({.size = 100});
  must_throw(Status::busy, [&] { const Source twin({.size = 100}, source.publisher.address()); });
  Loan loan = source.publisher.loan(patience);
  must(source.publisher.loan(patience).status(), Status::busy);
  must_mention(source.publisher.reason(), "on loan");
  // NOLINTBEGIN(bugprone-use-after-move): a loan is used up only by `ok`.
  must(source.publisher.publish(std::move(loan), 101), Status::invalid_argument);
  must(other.publisher.publish(std::move(loan)), Status::invalid_argument);
  must(source.publisher.publish(std::move(loan)));
  must(source.publisher.publish(std::move(loan)), Status::invalid_argument);
  // NOLINTEND(bugprone-use-after-move)

  Listener listener(fresh_address(), posing_as_topic());
  const auto accepter = in_background([&] {
    Endpoint endpoint = listener.accept(patience);
    for (std::array<char, 100> hello{}; endpoint.recv(hello, patience);) (void)endpoint.send("what?", patience);
  });
  must_throw(
      is_lossless() ? Status::invalid_argument : Status::timed_out,
      [&] { const Subscriber confused(listener.address(), subscribing(), is_lossless() ? Timeout(patience) : 2s); },
      "Publisher");
}

CONFORMANCE(R21, TopicsAndPlainEndpointsRefuseEachOther, topics()) {
  Source source({.size = 100, .slots = 2});
  must_throw(
      Status::invalid_argument, [&] { (void)connect(source.publisher.address(), options(), patience); }, "a topic's");
  must_come_true([&] { return source.publisher.reason().find("plain endpoint") != std::string::npos; },
                 "the publisher says why");

  Listener listener(fresh_address(), options());
  const auto accepter = in_background(
      [&] { must_throw(Status::invalid_argument, [&] { (void)listener.accept(patience); }, "a topic's"); });
  must_throw(
      Status::invalid_argument, [&] { const Subscriber confused(listener.address(), subscribing(), patience); },
      "plain endpoint");
}

CONFORMANCE(R21, EndpointsThatAreNoSubscribersDoNoHarm, topics()) {
  Source source({.size = 100, .slots = 2});
  const Endpoint silent = connect(source.publisher.address(), posing_as_topic(), patience);
  for (const std::size_t size : {0, 40, 900}) {
    Endpoint stranger = connect(source.publisher.address(), posing_as_topic(), patience);
    must(stranger.send(pattern(1, size), patience));
    must(stranger.recv({}, patience), Status::disconnected);
  }
  EXPECT_EQ(source.publisher.subscribers(), 0);
  source.publish(5);
  Follower follower(source.subscribe(), 5);
  source.publish();
  (void)follower.take();
}

}  // namespace
}  // namespace hetcomm::conformance
