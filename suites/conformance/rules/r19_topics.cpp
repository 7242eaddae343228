// R19 Topics: every subscriber gets whole frames in order, and knows exactly how many it has missed.
#include <set>

#include "support/events.hpp"
#include "support/far_host.hpp"
#include "support/network.hpp"
#include "support/resources.hpp"
#include "support/topics.hpp"

namespace hetcomm::conformance {
namespace {

/// Follows to the close, and tells how many frames it took and missed.
void follow_and_count(const Side& other, Keep keep) {
  Follower follower(other, keep);
  follower.take_all();
  other.tell(std::to_string(follower.taken));
  other.tell(std::to_string(follower.subscriber.missed()));
}

/// Returns how many it took.
std::uint64_t must_account_for(const Side& peer, std::uint64_t frames, Where where = Where::current()) {
  const std::uint64_t taken = std::stoull(peer.hear());
  must_hold(taken + std::stoull(peer.hear()) == frames, "each frame is either taken or counted as missed", where);
  return taken;
}

CONFORMANCE(R19, EverySubscriberGetsWholeFramesInOrder, natural().all_waits()) {
  const bool loses_nothing = is_lossless();
  for (const std::size_t size : {std::size_t{1}, 300 * kib + 1}) {
    Source source({.size = size, .slots = 3});
    const auto keeps_all = [](Side& other) { follow_and_count(other, Keep::all); };
    const Peer first(keeps_all);
    const Peer second(keeps_all);
    const Peer third([](Side& other) { follow_and_count(other, Keep::newest); });
    for (const Peer* peer : {&first, &second, &third}) source.invite(*peer);
    EXPECT_EQ(source.publisher.subscribers(), 3);
    source.publish(20);
    must(source.publisher.close(patience));
    for (const Peer* peer : {&first, &second}) EXPECT_GE(must_account_for(*peer, 20), loses_nothing ? 20 : 0);
    EXPECT_GE(must_account_for(third, 20), loses_nothing ? 1 : 0);
  }
}

CONFORMANCE(R19, FramesFlowWhileThePublisherMakesNoCall, topics()) {
  Source source({.size = is_lossless() ? 4 * mib : 10 * kib, .slots = 4});
  const Peer peer([](Side& other) {
    Follower follower(other);
    for (int frame = 0; frame < 4; ++frame) EXPECT_EQ(follower.take().sequence(), frame);
    other.signal();
  });
  source.invite(peer);
  source.publish(4);
  peer.await();
}

CONFORMANCE(R19, AFullRingMakesLoanWaitAndLosesNothing, lossless_topics().all_waits()) {
  Source source({.size = mib, .slots = 2});
  Follower follower(source.subscribe());
  // Between hosts, the subscriber's slots and the network's buffers fill first.
  while (Loan loan = source.publisher.loan(5 * moment)) {
    must_hold(source.published < 100, "a subscriber that takes nothing holds the publisher back");
    source.publish(std::move(loan));
  }
  must_mention(source.publisher.reason(), "Keep::all");
  must_mention(source.publisher.reason(),
               follower.subscriber.in_place() ? std::to_string(::getpid()) : "subscriber at");
  if (follower.subscriber.in_place()) {
    EXPECT_EQ(source.published, 2);
  }
  const std::uint64_t frames = source.published + 10;
  const auto publisher = in_background([&] { source.publish(10); });
  sleep_for(moment);
  while (follower.taken < frames) EXPECT_EQ(follower.take().missed(), 0);
}

CONFORMANCE(R19, APublisherThatSkipsNeverWaits, topics()) {
  Source source({.size = 500, .slots = 4, .when_full = WhenFull::skip});
  Follower laggard(source.subscribe());
  for (int frame = 0; frame < 1000; ++frame) source.publish(source.publisher.loan(0s));
  const auto closer = in_background([&] { must(source.publisher.close(patience)); });
  laggard.take_all();
  EXPECT_EQ(laggard.taken + laggard.subscriber.missed(), 1000);
  if (laggard.subscriber.in_place()) {
    EXPECT_EQ(laggard.taken, 4);
  }
}

CONFORMANCE(R19, KeepNewestGetsTheNewestOnce, topics()) {
  Source source({.size = 500, .slots = 2});
  Follower viewer(source.subscribe(Keep::newest));
  must(viewer.try_take(0s).status(), Status::timed_out);
  for (int round = 0; round < 3; ++round) {
    for (int frame = 0; frame < 50; ++frame) source.publish(source.publisher.loan(0s));
    const std::uint64_t before = viewer.taken;
    while (viewer.next != source.published) (void)viewer.take();
    if (viewer.subscriber.in_place()) {
      EXPECT_EQ(viewer.taken, before + 1);
    }
    must(viewer.try_take(moment).status(), Status::timed_out);
  }
}

CONFORMANCE(R19, ALateJoinerMayAskForTheLastFrame, topics()) {
  Source source({.size = 500, .slots = 1});
  Follower early(source.subscribe(Keep::newest, true));
  must(early.try_take(moment).status(), Status::timed_out);
  source.publish(7);
  Follower late(source.subscribe(), 7);
  for (const Keep keep : {Keep::all, Keep::newest})
    EXPECT_EQ(Follower(source.subscribe(keep, true), 6).take().missed(), 0);
  must(late.try_take(moment).status(), Status::timed_out);
  source.publish();
  EXPECT_EQ(late.take().missed(), 0);
}

CONFORMANCE(R19, EitherSideMayStartFirst, topics()) {
  forget_far_host();
  const ReservedAddress address;
  const Peer peer([](Side& other) { follow_and_count(other, Keep::all); });
  peer.tell(address.get());
  sleep_for(5 * moment);
  Source source({.size = 100}, address.get());
  peer.await();
  source.publish();
  must(source.publisher.close(patience));
  EXPECT_EQ(must_account_for(peer, 1), 1);
}

CONFORMANCE(R19, OnePublisherServesSeveralAddresses, topics().on(plain_tcp)) {
  const std::string name = "conformance-" + std::to_string(::getpid());
  const std::vector<std::string> addresses{"shm://" + name, "thread://" + name, "tcp://127.0.0.1:0",
                                           "auto://127.0.0.1:0", "udp://127.0.0.1:0"};
  Source source({.size = 5000}, addresses);
  std::vector<Follower> followers;
  followers.reserve(addresses.size());
  for (std::size_t at = 0; at < addresses.size(); ++at)
    followers.emplace_back(Subscriber(source.publisher.address(at), patience));
  must_throw(Status::invalid_argument, [&] { (void)source.publisher.address(5); }, "no address 5");
  source.publish(5);
  must(source.publisher.close(patience));
  std::string ways;
  for (Follower& follower : followers) {
    follower.take_all();
    EXPECT_EQ(follower.taken, 5);
    ways += follower.subscriber.in_place() ? "p" : "c";
  }
  EXPECT_EQ(ways, "ppcpc");
}

CONFORMANCE(R19, ThreadsShareAPublisherAndASubscriber, lossless_topics()) {
  constexpr std::uint32_t each = 300;
  Publisher publisher(fresh_address(), usable({.size = 64, .slots = 4}));
  Subscriber subscriber(publisher.address(), subscribing(), patience);
  std::vector<std::atomic<int>> times(2 * each);
  const auto take = [&] {
    while (const Sample sample = subscriber.take(patience)) ++times.at(sample.note());
  };
  const auto publish = [&](std::uint32_t first) {
    for (std::uint32_t note = first; note < first + each; ++note)
      must(publisher.publish(publisher.loan(patience), 8, note));
  };
  {
    const std::array takers{in_background(take), in_background(take)};
    {
      const std::array publishers{in_background([&] { publish(0); }), in_background([&] { publish(each); })};
    }
    must(publisher.close(patience));
  }
  EXPECT_EQ(std::count(times.begin(), times.end(), 1), 2 * each);
}

CONFORMANCE(R19, SteadyFramesAllocateNothing, lossless_topics().on(threads | local_processes | plain_tcp)) {
  Publisher publisher(fresh_address(), usable({.size = 5000, .slots = 4}));
  Subscriber subscriber(publisher.address(), subscribing(), patience);
  const auto pass = [&] {
    for (int frame = 0; frame < 100; ++frame) {
      must(publisher.publish(publisher.loan(patience)));
      must(subscriber.take(patience).status());
    }
  };
  // A slot is prepared for the network when it is first used, and which are used depends on timing.
  must_come_true(
      [&] {
        const std::int64_t before = heap_counts().allocated;
        pass();
        return heap_counts().allocated == before;
      },
      "a hundred frames pass without an allocation");
}

CONFORMANCE(R19, ALongFrameGoesIntoASlotThatWasLatelyUsed, topics().on(local_processes)) {
  Source source({.size = mib});
  Follower follower(source.subscribe());
  std::set<const std::byte*> slots;
  for (int frame = 0; frame < 20; ++frame) {
    source.publish();
    slots.insert(follower.take().bytes().data());
  }
  EXPECT_EQ(slots.size(), 2);
}

Scope datagrams() { return topics().on(kernel_sockets).with(Feature::unreliable); }

CONFORMANCE(R19, ABurstOfShortFramesWaitsForASubscriberThatKeepsUp, datagrams()) {
  must_come_true(
      [] {
        Source source({.size = 64, .slots = 2});
        Follower follower(source.subscribe());
        const auto publisher = in_background([&] {
          source.publish(60);
          must(source.publisher.close(patience));
        });
        follower.take_all();
        return follower.taken == 60;
      },
      "a burst is not dropped for lack of slots");
}

CONFORMANCE(R19, AFrameThatLosesAPieceIsCountedAsMissed, datagrams()) {
  if (is_lossless()) throw Unsupported("it loses nothing");
  in_own_process([] {
    enter_own_network();
    Source source({.size = 20 * kib, .slots = 4});
    Follower follower(source.subscribe());
    filter_packets(
        "add table inet cut; add chain inet cut input { type filter hook input priority 0; }; "
        "add rule inet cut input meta l4proto udp numgen inc mod 7 == 0 drop");
    const auto publisher = in_background([&] {
      for (int frame = 0; frame < 200; ++frame) {
        source.publish();
        sleep_for(200us);
      }
      must(source.publisher.close(patience));
    });
    follower.take_all();
    EXPECT_EQ(follower.taken + follower.subscriber.missed(), 200);
    EXPECT_GT(follower.taken, 0);
    EXPECT_GT(follower.subscriber.missed(), 0);
  });
}

CONFORMANCE(R19, AGroupsMembersGetFramesAndItsEnd, topics().on(raw_multicast)) {
  in_own_process([] {
    enter_own_network();
    configure_network(std::string("link add near type veth peer name far\nlink set near up\nlink set far up\n") +
                      (is_ipv6() ? "address add fd77::1/64 dev near nodad" : "address add 10.77.0.1/24 dev near"));
    // The kernel adds the IPv6 multicast route a moment after the link comes up.
    Endpoint stranger;
    must_come_true(
        [&] {
          try {
            stranger = connect(fresh_address(), patience);
            return true;
          } catch (const Error&) {
            return false;
          }
        },
        "the group can be reached");
    must_throw(Status::timed_out, [] { const Subscriber alone(fresh_address(), moment); }, "no Publisher");
    {
      // A frame takes three seconds to leave, which holds the publisher back only for a member that keeps all.
      Source slow({.size = 30 * kib, .slots = 1, .datagram_rate = 10'000});
      for (int frame = 0; frame < 5; ++frame) slow.publish(slow.publisher.loan(0s));
      slow.publisher.abort();
    }
    for (const Status end : {Status::closed, Status::disconnected}) {
      Source source({.size = 30 * kib, .max_subscribers = 1});
      must_throw(Status::unsupported, [&] { (void)source.subscribe(Keep::all, true); }, "from_last");
      std::array<std::optional<Follower>, 2> members;
      for (auto& member : members) member.emplace(Subscriber(fresh_address(), {.peer_timeout = 2s}, patience));
      source.await_subscribers(2);
      for (Seed frame = 0; frame < 5; ++frame) {
        must(stranger.send(pattern(frame + 1, 700 * frame), patience));
        source.publish();
        for (auto& member : members) EXPECT_EQ(member->take().missed(), 0);
      }
      source.publish(10);
      for (auto& member : members) {
        while (member->next != source.published) EXPECT_EQ(member->take().missed(), 0);
      }
      members[0].reset();
      source.await_subscribers(1);
      end == Status::closed ? must(source.publisher.close(patience)) : source.publisher.abort();
      members[1]->take_all(end);
    }
  });
}

}  // namespace
}  // namespace hetcomm::conformance
