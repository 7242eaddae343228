// R13 Strangers: a listener admits only proper peers, and nobody else can hold it up.
#include <grp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "support/far_host.hpp"
#include "support/network.hpp"
#include "support/relay.hpp"
#include "support/scarcity.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

Scope set_up() { return natural().any_memory(); }

CONFORMANCE(R13, AListenerBindsOnlyTheAddressGiven, set_up()) {
  const std::vector<OpenSocket> before = listening_sockets();
  const Listener listener(fresh_address(), options());
  for (const OpenSocket& socket : listening_sockets(before)) {
    if (!socket.host().empty()) {
      EXPECT_EQ(socket.host(), HostAndPort(fresh_address()).host);
    }
  }
  must_throw(Status::busy, [&] { const Listener second(listener.address(), options()); });
}

CONFORMANCE(R13, WrongSilentAndOversizedHandshakesDelayNobody, set_up()) {
  const std::vector<OpenSocket> before = listening_sockets();
  Listener listener(fresh_address(), options());
  std::vector<Descriptor> strangers;
  for (const OpenSocket& socket : listening_sockets(before)) {
    for (const Bytes& greeting :
         {Bytes(), pattern(1, 3), pattern(blank, 200), pattern(1, 200), Bytes(100 * kib, std::byte{255})}) {
      const int fd = strangers.emplace_back(socket.connect()).get();
      if (!greeting.empty()) system_call(::send(fd, greeting.data(), greeting.size(), MSG_DONTWAIT | MSG_NOSIGNAL));
    }
    (void)socket.connect();
  }
  const auto begin = Clock::now();
  must_serve_a_peer(listener);
  must_hold(Clock::now() - begin < 5s, "a good peer does not wait for strangers to time out");
  must_throw(Status::timed_out, [&] { (void)listener.accept(moment); });
}

CONFORMANCE(R13, SilentStrangersDoNotUseUpTheDescriptorsOfAGoodPeer, set_up().on(processes)) {
  forget_far_host();
  const std::vector<OpenSocket> before = listening_sockets();
  Listener listener(fresh_address(), options());
  std::vector<Descriptor> strangers;
  for (const OpenSocket& socket : listening_sockets(before)) {
    for (int count = 0; count < 100; ++count) strangers.push_back(socket.connect());
  }
  const Peer peer([](Side& other) {
    Endpoint endpoint = hetcomm::connect(other.hear(), options(), 5s);  // Before the strangers time out.
    answer(endpoint);
    other.await();
  });
  Endpoint endpoint;
  {
    const FewDescriptors few(60);
    must_throw(Status::timed_out, [&] { (void)listener.accept(5 * moment); });
    peer.tell(listener.address());
    endpoint = listener.accept(patience);
  }
  ask(endpoint);
  peer.signal();
}

CONFORMANCE(R13, APeerKilledStoppedOrMuteInAnyPhaseBlocksNobody, set_up().on(processes)) {
  Listener listener(fresh_address(), options());
  for (const std::string_view fate : {"killed", "stopped", "mute"}) {
    for (const std::string_view phase : {"connecting", "connected", "sending"}) {
      if (fate == "mute" && phase == "connecting") continue;  // That is the silent stranger above.
      Peer victim([](Side& other) {
        const Area area(mib);
        const std::string address = other.hear();
        other.signal();
        Endpoint endpoint = connect(address, options(), patience);
        other.await();
        const Request send = started(endpoint.prepare_send(area.block().first(endpoint.capabilities().max_message)));
        other.meet();
      });
      victim.tell(listener.address());
      victim.await();
      if (phase == "connecting") sleep_for(2ms);
      const Endpoint abandoned = phase == "connecting" ? Endpoint() : listener.accept(patience);
      if (phase == "sending") victim.meet();
      if (fate == "killed") victim.kill();
      if (fate == "stopped") victim.process().stop();
      must_serve_a_peer(listener);
      if (fate != "killed") victim.kill();
    }
  }
}

CONFORMANCE(R13, BothSidesNameAnOptionOnWhichTheyDisagree, unreliable().with(Feature::reliable).any_memory()) {
  const Peer peer([](Side& other) {
    must_throw(
        Status::invalid_argument, [&] { (void)other.connect(usable({.delivery = Delivery::reliable})); }, "delivery");
  });
  Listener listener(fresh_address(), options());
  peer.tell(listener.address());
  must_throw(Status::invalid_argument, [&] { (void)listener.accept(patience); }, "delivery");
  must_serve_a_peer(listener);
}

CONFORMANCE(R13, OnlyAPeerWithTheSecretIsAdmitted, set_up()) {
  const Peer peer([](Side& other) {
    const std::string address = other.hear();
    for (const char* guess : {"", "open", "open sesame!"}) {
      const std::string message =
          must_throw(Status::invalid_argument, [&] { (void)connect(address, {.secret = guess}, patience); });
      EXPECT_EQ(message.find("sesame"), std::string::npos);
    }
    Endpoint endpoint = connect(address, {.secret = "open sesame"}, patience);
    answer(endpoint);
    other.await();
  });
  Listener listener(fresh_address(), {.secret = "open sesame"});
  peer.tell(listener.address());
  Endpoint endpoint = listener.accept(patience);
  ask(endpoint);
  peer.signal();
}

OpenSocket listening_socket_of(const Listener& listener) {
  for (const OpenSocket& socket : listening_sockets()) {
    if (!socket.host().empty() && socket.port() == HostAndPort(listener.address()).port) return socket;
  }
  throw Failure("no socket listens on " + listener.address());
}

CONFORMANCE(R13, TheSecretNeverCrossesTheWireAndARecordingAdmitsNobody, set_up().on(network)) {
  forget_far_host();
  static constexpr std::string_view secret = "correct horse battery staple";
  Listener listener(fresh_address(), {.secret = std::string(secret)});
  const OpenSocket door = listening_socket_of(listener);
  Relay relay(door);
  Peer peer([](Side& other) {
    must_throw(Status::invalid_argument, [&] { (void)other.connect({.secret = "a wrong guess"}); });
    Endpoint endpoint = other.connect({.secret = std::string(secret)});
    answer(endpoint);
    other.await();
  });
  for (int attempt = 0; attempt < 2; ++attempt) peer.tell(relay.address());
  Endpoint endpoint = listener.accept(patience);
  ask(endpoint);
  peer.signal();
  peer.join();

  const std::vector<Relay::Stream> streams = relay.finish();
  must_hold(streams.size() >= 4 && !streams[0].bytes.empty() && !streams[1].bytes.empty(), "both handshakes were seen");
  std::vector<Line> replays;
  for (const Relay::Stream& stream : streams) {
    constexpr std::size_t telling = 6;  // Too long to turn up by chance.
    for (std::size_t at = 0; at + telling <= secret.size(); ++at) {
      must_hold(stream.bytes.find(secret.substr(at, telling)) == std::string::npos, "no part of the secret is sent");
    }
    if (stream.from_connector) replays.emplace_back(door.connect()).write(stream.bytes);
  }
  must_throw(Status::timed_out, [&] { (void)listener.accept(5 * moment); });
}

CONFORMANCE(R13, APeerOfAnotherVersionIsToldSoAndDelaysNobody, set_up().on(network)) {
  require_plain_handshake();
  Listener listener(fresh_address(), options());
  // Every version begins alike: eight bytes of magic, then its number, lowest byte first.
  const Relay relay(listening_socket_of(listener),
                    [](std::size_t place, char& byte) { byte = place == 8 ? char{99} : byte; });
  const Peer peer([](Side& other) {
    must_throw(Status::invalid_argument, [&] { (void)other.connect(); }, "version 99");
    Endpoint endpoint = other.connect();
    answer(endpoint);
    other.await();
  });
  peer.tell(relay.address());
  peer.tell(listener.address());
  Endpoint endpoint = listener.accept(patience);
  ask(endpoint);
  peer.signal();
}

CONFORMANCE(R13, SharedMemoryAdmitsAnotherUserOnlyOnRequest, set_up().on(local_processes)) {
  for (const bool any_user : {false, true}) {
    const Peer peer([](Side& other) {
      constexpr uid_t nobody = 65534;
      const bool changed = ::geteuid() == 0 && ::setgroups(0, nullptr) == 0 && ::setuid(nobody) == 0;
      ::prctl(PR_SET_DUMPABLE, 1);  // LeakSanitizer needs it.
      other.tell(changed ? "changed" : "");
      if (!changed) return;
      try {
        other.tell(connect(other.hear(), {.any_user = true}, 2s).capabilities().transport);
      } catch (const Error&) {
        other.tell("refused");
      }
    });
    if (peer.hear().empty()) throw NotAvailable("only root can start a peer as another user");
    Listener listener(fresh_address(), {.any_user = any_user});
    peer.tell(listener.address());
    Endpoint endpoint;
    while (!peer.readable()) {
      try {
        endpoint = listener.accept(moment);
      } catch (const Error& error) {
        must(error.status(), Status::timed_out);
      }
    }
    const std::string outcome = peer.hear();
    // `auto` is free to choose the network for another user, as long as it connects.
    const bool may_fall_back = (current().transport->reach & automatic) != 0;
    EXPECT_TRUE(any_user ? outcome == "shm" || (may_fall_back && outcome == "tcp") : outcome != "shm") << outcome;
  }
}

}  // namespace
}  // namespace hetcomm::conformance
