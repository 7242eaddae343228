// R8 Disconnection: whole messages first, then a status that sticks; and only the dead are taken for dead.
#include <unistd.h>

#include <csignal>

#include "support/far_host.hpp"
#include "support/network.hpp"
#include "support/resources.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

Scope detecting(const Scope& scope) { return scope.with(Feature::peer_detection); }

constexpr auto short_peer_timeout = 500ms;
Options impatient() {
  Options chosen = options();
  chosen.peer_timeout = short_peer_timeout;
  return chosen;
}

void must_stick(Endpoint& endpoint, Status end, Where where = Where::current()) {
  for (int again = 0; again < 2; ++again) {
    must(endpoint.recv({}, patience), end, where);
    must(endpoint.send("late", patience), end, where);
  }
  must(started(endpoint.prepare_recv({})).wait(patience), end, where);
  must(started(endpoint.prepare_send("late")).wait(patience), end, where);
}

void send_three_and_wait(Endpoint& endpoint, const Side& other) {
  for (const Seed seed : {1U, 2U, 3U}) send_pattern(endpoint, seed * 30, seed);
  other.meet();
}

void must_get_three_and_then(Endpoint& endpoint, Status end, Where where = Where::current()) {
  for (const Seed seed : {1U, 2U, 3U}) receive_pattern(endpoint, seed * 30, seed, where);
  must_stick(endpoint, end, where);
}

CONFORMANCE(R8, MessagesComeBeforeClosed, detecting(both_deliveries()).any_memory()) {
  Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    send_three_and_wait(endpoint, other);
  });
  Endpoint endpoint = peer.accept();
  peer.meet();
  peer.join();
  must_get_three_and_then(endpoint, Status::closed);
}

CONFORMANCE(R8, MessagesComeBeforeAnAbort, detecting(natural()).any_memory()) {
  Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    send_three_and_wait(endpoint, other);
    endpoint.abort();
    other.meet();  // The abort alone must tell the peer: the endpoint is still there.
  });
  Endpoint endpoint = peer.accept();
  peer.meet();
  peer.await();
  must_get_three_and_then(endpoint, Status::disconnected);
  peer.signal();
}

CONFORMANCE(R8, MessagesComeBeforeADeathEvenIfASendFindsItFirst,
            detecting(both_deliveries()).on(processes).any_memory()) {
  Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    send_three_and_wait(endpoint, other);
  });
  Endpoint endpoint = peer.accept();
  peer.await();
  peer.kill();
  // SIGPIPE would end this process here.
  const auto deadline = Clock::now() + patience;
  Status status{};
  while ((status = endpoint.send("anyone?", patience).status) == Status::ok && Clock::now() < deadline) sleep_for(50us);
  must(status, Status::disconnected);
  must_get_three_and_then(endpoint, Status::disconnected);
}

CONFORMANCE(R8, ASlowSenderThatNeverWaitsLearnsOfADeath, detecting(both_deliveries()).on(processes).any_memory()) {
  Peer peer([](Side& other) {
    const Endpoint endpoint = other.connect();
    other.meet();
  });
  Endpoint endpoint = peer.accept();
  peer.await();
  peer.kill();
  Status status{};
  // Far fewer than any transport has room for.
  for (int sent = 0; (status = endpoint.send("anyone?", patience).status) == Status::ok; ++sent) {
    must_hold(sent < 20, "sends to a dead peer stop being ok");
    sleep_for(2 * moment);
  }
  must(status, Status::disconnected);
  must(endpoint.close(patience),
       endpoint.stats().sent != 0 && current().delivery == Delivery::reliable ? status : Status::ok);
}

CONFORMANCE(R8, ADeathWakesEveryWait, detecting(natural()).on(processes).any_memory().all_waits()) {
  Peer peer([](Side& other) {
    const Endpoint endpoint = other.connect();
    other.meet();
  });
  Endpoint endpoint = peer.accept();
  Request earlier = started(endpoint.prepare_recv({}));
  peer.await();
  const auto killer = in_background([&] {
    sleep_for(moment);
    peer.kill();
  });
  must(endpoint.recv({}, patience), Status::disconnected);
  must(earlier.wait(0s), Status::disconnected);
}

CONFORMANCE(R8, PartOfAMessageIsNeverASuccess, detecting(reliable()).on(processes)) {
  Peer peer([](Side& other) {
    const Area area(beyond_buffering, 1);
    Endpoint endpoint = other.connect();
    const Request send = started(endpoint.prepare_send(area.block()), 1);
    other.meet();
  });
  const Area area(beyond_buffering);
  Endpoint endpoint = peer.accept();
  peer.await();
  peer.kill();
  // A mapped source outlives its owner, so the whole of it may still arrive.
  const Result result = endpoint.recv(area.block(), patience);
  if (result.status != Status::disconnected) must_be_pattern(result, area, area.size(), 1);
  must_stick(endpoint, Status::disconnected);
}

CONFORMANCE(R8, ADeathEndsAPendingSend, detecting(reliable()).on(processes)) {
  Peer peer([](Side& other) {
    const Endpoint endpoint = other.connect();
    other.meet();
  });
  const Area area(beyond_buffering);
  Endpoint endpoint = peer.accept();
  const Request first = started(endpoint.prepare_send(area.block()));
  Request second = started(endpoint.prepare_send(area.block()));
  must(second.wait(1ms), Status::timed_out);
  peer.await();
  peer.kill();
  must(second.wait(patience), Status::disconnected);
}

void kill_during(Status (*access)(const Remote&, const Area&)) {
  Peer peer([](Side& other) {
    const Area target(64);
    const Endpoint endpoint = other.connect(listing(target));
    other.meet();
  });
  const Area area(64);
  Endpoint endpoint = peer.accept();
  const Remote remote = endpoint.remote(0);
  peer.await();
  peer.kill();
  // The loop makes no other call that could notice.
  Status status{};
  for (const auto deadline = Clock::now() + patience; (status = access(remote, area)) == Status::ok;) {
    must_hold(Clock::now() < deadline, "one-sided access notices the peer's death");
  }
  must(status, Status::disconnected);
  must(endpoint.recv({}, patience), Status::disconnected);
  must(remote.write(0, area.block(), patience), Status::disconnected);
  must(remote.read(0, area.block(), patience), Status::disconnected);
  must(endpoint.flush(patience), Status::disconnected);
}

CONFORMANCE(R8, ADeathEndsOneSidedAccess, detecting(one_sided()).on(processes)) {
  kill_during([](const Remote& remote, const Area& area) { return remote.read(0, area.block(), patience).status; });
  kill_during([](const Remote& remote, const Area& area) { return remote.write(0, area.block(), patience).status; });
}

CONFORMANCE(R8, ADeathEndsTheWaitForALock, detecting(one_sided()).with(Feature::atomics).on(processes)) {
  kill_during([](const Remote& remote, const Area&) {
    return remote.atomic(0, AtomicOp::compare_swap(7, 1), patience).status;
  });
}

CONFORMANCE(R8, ADeathShowsThoughAForkedChildHoldsTheSockets, detecting(natural()).on(processes).any_memory()) {
  Peer peer([](Side& other) {
    const Endpoint endpoint = other.connect();
    if (system_call(::fork()) == 0) ::_exit(other.readable(2 * patience) ? 0 : 1);
    other.meet();
  });
  Endpoint endpoint = peer.accept();
  peer.await();
  peer.kill();
  must(endpoint.recv({}, patience), Status::disconnected);
}

CONFORMANCE(R8, AKilledListenerLeavesNothingAndItsNameIsFreeAtOnce, natural().on(processes)) {
  forget_far_host();  // This side takes over the peer's address.
  Peer peer([](Side& other) {
    const std::set<std::string> before = named_files();
    const Area area(mib);
    Listener listener(fresh_address(), listing(area, Access::none));
    other.tell(listener.address());
    Endpoint endpoint = listener.accept(patience);
    answer(endpoint);
    // Whatever has a name now, in /dev/shm or elsewhere, would stay after the kill.
    EXPECT_EQ(named_files(), before);
    other.tell(testing::Test::HasFailure() ? "files" : "");
    other.await();
  });
  const std::string address = peer.hear();
  Endpoint endpoint = connect(address, options(), patience);
  ask(endpoint);
  must_hold(peer.hear().empty(), "the library makes no file with a name");
  peer.kill();
  Listener successor(address, options());
  must_serve_a_peer(successor);
}

CONFORMANCE(R8, ASlowOrStoppedReceiverIsNotTakenForDead, detecting(natural()).on(processes).any_memory()) {
  const auto receiver = [](Side& other) {
    Endpoint endpoint = other.connect(impatient());
    other.meet();
    receive_pattern(endpoint, at_most(beyond_buffering, endpoint), 1);
    send_pattern(endpoint, 8, 2);
    other.await();
  };
  const auto outwait = [&](bool stopped) {
    Peer peer(receiver);
    Endpoint endpoint = peer.accept(impatient());
    peer.await();
    if (stopped) peer.process().stop();
    const Area area(at_most(beyond_buffering, endpoint), 1);
    Request send = started(endpoint.prepare_send(area.block()), 1);
    must(endpoint.recv({}, 2.5 * short_peer_timeout), Status::timed_out);
    peer.process().send_signal(SIGCONT);
    peer.signal();
    must(send.wait(patience));
    receive_pattern(endpoint, 8, 2);
    peer.signal();
  };
  const auto slow = in_background([&] { outwait(false); });
  outwait(true);
}

// What the survivor is doing when the link goes silent decides which timer must notice.
enum class Activity : std::uint8_t { idle, sending, stalled };

void must_notice_silence(Endpoint& endpoint, Activity activity, Clock::time_point cut) {
  if (activity == Activity::sending) {
    must_be_among(endpoint.send("anyone?", patience).status, {Status::ok, Status::disconnected});
  }
  must(endpoint.recv({}, patience), Status::disconnected);
  // The allowance is for a loaded machine, and is still far below the default timeout and the kernel's.
  must_hold(Clock::now() - cut < short_peer_timeout + 4s, "a silent link is reported within peer_timeout");
}

CONFORMANCE(R8, ASilentLinkIsReportedWithinPeerTimeout, detecting(natural()).on(network).any_memory()) {
  if (current().transport->label.starts_with("ofi-verbs")) {
    throw NotAvailable("libfabric finds no RDMA device from another network namespace");
  }
  in_own_process([] {
    enter_own_network();
    std::array pairs{make_pair(impatient()), make_pair(impatient()), make_pair(impatient())};
    const Area area(at_most(beyond_buffering, pairs[2].accepted));
    Request stalled = started(pairs[2].accepted.prepare_send(area.block()));
    (void)stalled.wait(moment);
    silence_network();
    const auto cut = Clock::now();
    const auto idle = in_background([&] { must_notice_silence(pairs[0].connected, Activity::idle, cut); });
    const auto sending = in_background([&] { must_notice_silence(pairs[1].accepted, Activity::sending, cut); });
    must_notice_silence(pairs[2].accepted, Activity::stalled, cut);
  });
}

}  // namespace
}  // namespace hetcomm::conformance
