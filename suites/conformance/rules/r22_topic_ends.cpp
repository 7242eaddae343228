// R22 The end of a topic: a close differs from a death, frames come first, and a Poller shows it all.
#include <poll.h>
#include <sys/socket.h>

#include "support/events.hpp"
#include "support/faults.hpp"
#include "support/resources.hpp"
#include "support/topics.hpp"

namespace hetcomm::conformance {
namespace {

CONFORMANCE(R22, FramesComeBeforeTheClose, topics()) {
  Source source({.size = 1000, .slots = 4});
  const std::string address = source.publisher.address();
  Follower follower(source.subscribe());
  source.publish(3);
  Loan late = source.publisher.loan(patience);
  must(source.publisher.close(patience));
  must(source.publisher.publish(std::move(late)), Status::closed);
  must(source.publisher.loan(patience).status(), Status::closed);
  EXPECT_EQ(source.publisher.subscribers(), 0);
  const Source successor({.size = 1}, address);
  follower.take_all();
  EXPECT_EQ(follower.taken, 3);
  must(follower.try_take(0s).status(), Status::closed);
  must_mention(follower.subscriber.reason(), "closed");
}

CONFORMANCE(R22, ADeathIsNoCloseAndSamplesStayReadable, topics().on(processes).all_waits()) {
  Peer peer(
      [](Side& other) {
        Source source({.size = 5000});
        source.invite(other);
        source.publish(2);
        other.await();
      },
      Peer::Home::this_host);
  Follower follower(peer);
  const std::array held{follower.take(), follower.take()};
  {
    const auto killer = in_background([&] {
      sleep_for(moment);
      peer.kill();
    });
    follower.take_all(Status::disconnected);
  }
  EXPECT_FALSE(follower.subscriber.reason().empty());
  for (const Sample& sample : held) must_be_whole(sample);
}

CONFORMANCE(R22, AbortAndCloseEndTheWaitsOfOtherThreads, topics()) {
  Source source({.size = 100, .slots = 1});
  std::array subscribers{source.subscribe(), source.subscribe()};
  const Loan only = source.publisher.loan(patience);
  const auto loaner = in_background([&] { must(source.publisher.loan(patience).status(), Status::closed); });
  const auto abandoned = in_background([&] { must(subscribers[0].take(patience).status(), Status::disconnected); });
  {
    const auto leaving = in_background([&] { must(subscribers[1].take(patience).status(), Status::cancelled); });
    sleep_for(moment);
    subscribers[1].close();
  }
  source.await_subscribers(1);
  source.publisher.abort();
}

CONFORMANCE(R22, ACloseThatTimesOutIsNeverTakenForAWholeOne, lossless_topics().on(network)) {
  Source source({.size = 4 * mib, .slots = 2});
  Follower follower(source.subscribe());
  while (Loan loan = source.publisher.loan(10 * moment)) source.publish(std::move(loan));
  const Status closing = source.publisher.close(moment);
  must_be_among(closing, {Status::timed_out, Status::ok});
  EXPECT_EQ(source.publisher.reason().find("more time") != std::string::npos, closing == Status::timed_out);
  Status end = Status::ok;
  while (end == Status::ok) end = follower.try_take(patience).status();
  EXPECT_TRUE(end == Status::closed ? follower.taken == source.published : closing == Status::timed_out);
}

CONFORMANCE(R22, AStalledSubscriberDelaysNoOthersEndAndAbortEndsTheClose, lossless_topics().on(network)) {
  // The first size leaves the stalled one's frames with the publisher, and the second with the network.
  for (const auto& [size, frames] : {std::pair(mib, 60), {64 * kib, 20}}) {
    Source source({.size = size, .slots = 2, .when_full = WhenFull::skip});
    const Subscriber stalled = source.subscribe();
    Follower healthy(source.subscribe());
    for (int frame = 0; frame < frames; ++frame) {
      source.publish();
      (void)healthy.take();
    }
    const auto closer =
        in_background([&] { must_be_among(source.publisher.close(forever), {Status::ok, Status::cancelled}); });
    healthy.take_all();
    sleep_for(moment);
    source.publisher.abort();
  }
}

CONFORMANCE(R22, AClosedSubscriberLetsGoOfItsConnection, topics().on(threads | local_processes)) {
  const Source source({.size = 100});
  Subscriber kept = source.subscribe();
  const std::int64_t before = Resources::now().descriptors;
  kept.close();
  must_come_true([&] { return Resources::now().descriptors <= before - 4; }, "both sides close their descriptors");
}

CONFORMANCE(R22, AForkedChildDoesNotHoldTheAddress, topics().on(local_processes | kernel_sockets)) {
  std::optional<Source> source(std::in_place, PublisherOptions{.size = 100});
  const std::string address = source->publisher.address();
  std::array<int, 2> ends{};
  system_call(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()));
  const Line parent{Descriptor(ends[0])};
  const Line child{Descriptor(ends[1])};
  const auto forker = in_background([&] { in_forked_child([&] { child.meet(); }); });
  parent.await();
  source.reset();
  record_failures([&] { const Source successor({.size = 100}, address); });
  parent.signal();
}

CONFORMANCE(R22, SubscribersJoinAPoller, topics().all_waits()) {
  Poller poller;
  std::deque<Source> sources;
  std::vector<Follower> followers;
  for (std::uint64_t key = 0; key < 3; ++key) {
    followers.emplace_back(sources.emplace_back(PublisherOptions{.size = 1000}).subscribe());
    poller.add(followers.back().subscriber, key);
  }
  for (const std::uint64_t key : {2, 0, 1, 1}) {
    must_be_quiet(poller);
    const auto publisher = in_background([&] {
      sleep_for(moment);
      sources[key].publish();
    });
    must_get(poller, key);
    must_get(poller, key);
    must(followers[key].try_take(0s).status());
  }
  std::array<Event, 4> events;
  pollfd watch{poller.fd(), POLLIN, 0};
  EXPECT_EQ(poller.wait(events, 0s), 0);
  sources[0].publish();
  while (poller.wait(events, 0s) == 0)
    must_hold(::poll(&watch, 1, 1000 * patience.count()) == 1, "the descriptor shows a frame");
  must(followers[0].try_take(0s).status());

  must(sources[1].publisher.close(patience));
  must_get(poller, 1, Status::closed);
  poller.remove(followers[1].subscriber);
  sources[2].publisher.abort();
  must_get(poller, 2, Status::disconnected);
  followers.pop_back();
  must_be_quiet(poller);
}

CONFORMANCE(R22, AnIdleTopicSleeps, topics().on(threads | local_processes | kernel_sockets)) {
  Source source({.size = 1000, .slots = 1});
  Follower follower(source.subscribe());
  source.publish();
  (void)follower.take();
  const Loan only = source.publisher.loan(patience);
  must_be_quick(
      10ms,
      [&] {
        const auto before = cpu_time();
        must(follower.try_take(50ms).status(), Status::timed_out);
        must(source.publisher.loan(50ms).status(), Status::timed_out);
        return cpu_time() - before;
      },
      "waiting for a frame, or a slot, takes next to no processor time");
}

}  // namespace
}  // namespace hetcomm::conformance
