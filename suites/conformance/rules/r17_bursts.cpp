// R17 Bursts: short sends that share a system call. Nothing here depends on whether the library chose to hold any.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "support/far_host.hpp"
#include "support/network.hpp"
#include "support/suite.hpp"
#include "support/turns.hpp"

namespace hetcomm::conformance {
namespace {

Scope batching(const Scope& scope = natural()) { return scope.on(kernel_sockets).any_memory(); }

Options coalescing() {
  Options chosen = options();
  chosen.coalesce = true;
  return chosen;
}

// As many short datagrams as the least socket buffer holds.
constexpr std::uint32_t burst = 100;
constexpr std::uint32_t bursts = 30;

/// Requests for a burst, each with its own memory, so that starting them takes no time.
struct Sends {
  Sends(Endpoint& endpoint, std::size_t size) {
    for (Seed seed = 1; seed <= burst; ++seed)
      requests.push_back(endpoint.prepare_send(areas.emplace_back(size, seed).block()));
  }
  void start() {
    Seed seed = 0;
    for (Request& request : requests) must(request.start(++seed));
  }
  void wait() {
    for (Request& request : requests) must(request.wait(patience));
  }

  std::deque<Area> areas;
  std::vector<Request> requests;
};

void receive_burst(Endpoint& endpoint, std::size_t size) {
  for (Seed seed = 1; seed <= burst; ++seed) receive_pattern(endpoint, size, seed);
}

CONFORMANCE(R17, TheEndOfABurstLeavesThoughNoCallFollows, batching().all_waits()) {
  const Peer peer([](Side& other) {
    for (const Options& chosen : {options(), coalescing()}) {
      Endpoint endpoint = other.connect(chosen);
      Sends sends(endpoint, 64);
      for (std::uint32_t round = 0; round < bursts; ++round) {
        sends.start();
        other.await();
        sends.wait();
        for (Seed seed = 1; seed <= burst; ++seed) must(endpoint.send(sends.areas[seed - 1].block(), patience, seed));
        other.await();
      }
    }
  });
  for (int side = 0; side < 2; ++side) {
    Endpoint endpoint = peer.accept();
    for (std::uint32_t round = 0; round < 2 * bursts; ++round) {
      receive_burst(endpoint, 64);
      peer.signal();
    }
  }
}

CONFORMANCE(R17, SendsThatWereOkOutlastTheirSender, batching()) {
  Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    const Sends sends(endpoint, 8);
    for (std::uint32_t round = 0; round < bursts; ++round) {
      other.await();
      for (Seed seed = 1; seed <= burst; ++seed) must(endpoint.send(sends.areas[seed - 1].block(), patience, seed));
    }
    (void)std::raise(SIGKILL);
  });
  Endpoint endpoint = peer.accept();
  for (std::uint32_t round = 0; round < bursts; ++round) {
    peer.signal();
    receive_burst(endpoint, 8);
  }
  must(endpoint.recv({}, patience), Status::disconnected);
  peer.kill();
}

CONFORMANCE(R17, CoalescedSendsOutlastFlushAndClose, batching()) {
  Peer peer([](Side& other) {
    for (const bool closes : {true, false}) {
      Endpoint endpoint = other.connect(coalescing());
      Sends sends(endpoint, 8);
      for (std::uint32_t round = 0; round < bursts; ++round) {
        other.await();
        sends.start();
        sends.wait();
      }
      must(closes ? endpoint.close(patience) : endpoint.flush(patience));
      if (!closes) (void)std::raise(SIGKILL);
    }
  });
  for (const Status end : {Status::closed, Status::disconnected}) {
    Endpoint endpoint = peer.accept();
    for (std::uint32_t round = 0; round < bursts; ++round) {
      peer.signal();
      receive_burst(endpoint, 8);
    }
    must(endpoint.recv({}, patience), end);
  }
  peer.kill();
}

CONFORMANCE(R17, CoalescedSendsThatFoundNoRoomLeaveThoughNoCallFollows, batching(reliable())) {
  static constexpr std::size_t size = 1000;
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect(coalescing());
    const Area area(size, 1);
    std::uint32_t sent = 0;
    while (endpoint.send(area.block(), moment, sent)) ++sent;
    other.tell(std::to_string(sent));
    other.await();
    must(endpoint.send({}, patience, sent));
  });
  Endpoint endpoint = peer.accept();
  const auto sent = static_cast<std::uint32_t>(std::stoul(peer.hear()));
  const Area area(size);
  for (std::uint32_t note = 0; note < sent; ++note) ASSERT_EQ(must(endpoint.recv(area.block(), patience)).note, note);
  area.must_hold(1);
  peer.signal();
  EXPECT_EQ(must(endpoint.recv(area.block(), patience)).bytes, 0U) << "the send that timed out was taken back";
}

CONFORMANCE(R17, ABurstKeepsItsOrderAmongOtherSendsAndCancellations, batching()) {
  static constexpr std::array<std::size_t, 5> other_sizes{0, 63, 65, 4097, 20000};
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    Sends sends(endpoint, 64);
    const Area area(20000, 7);
    for (std::uint32_t round = 0; round < bursts; ++round) {
      const std::vector<Block> blocks = area.split(3, round, other_sizes.at(round % other_sizes.size()));
      sends.start();
      const bool is_cancelled = sends.requests.back().cancel();
      must(endpoint.send(blocks, patience, 7));
      for (Request& send : sends.requests) {
        must(send.wait(patience), is_cancelled && &send == &sends.requests.back() ? Status::cancelled : Status::ok);
      }
      other.tell(is_cancelled ? "cancelled" : "");
      other.await();
    }
  });
  Endpoint endpoint = peer.accept();
  for (std::uint32_t round = 0; round < bursts; ++round) {
    const std::uint32_t count = burst - (peer.hear().empty() ? 0 : 1);
    for (Seed seed = 1; seed <= count; ++seed) {
      must_hold(seed % 7 != 0 || must(endpoint.peek(patience)).note == seed, "a peek shows the next message");
      receive_pattern(endpoint, 64, seed);
    }
    receive_pattern(endpoint, other_sizes.at(round % other_sizes.size()), 7);
    peer.signal();
  }
}

CONFORMANCE(R17, AThirdPartySeesEachDatagramOfABurstByItself, natural().on(raw_datagrams).any_memory()) {
  const std::string host = HostAndPort(fresh_address()).host;
  OpenSocket place = tcp_socket_at(host, "0");
  const Descriptor socket(system_call(::socket(place.address.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0)));
  system_call(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&place.address), place.length));
  const timeval limit{.tv_sec = patience.count()};
  system_call(::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit));
  const std::string port = describe_socket(socket.get()).port();
  Endpoint endpoint = connect(address_at((is_ipv6() ? "[" + host + "]:" : host + ":") + port), options(), patience);
  Sends sends(endpoint, 100);
  for (std::uint32_t round = 0; round < bursts; ++round) {
    for (Request& send : sends.requests) must(send.start());
    for (Seed seed = 1; seed <= burst; ++seed) {
      Bytes datagram(1000);
      datagram.resize(system_call(::recv(socket.get(), datagram.data(), datagram.size(), 0)));
      must_hold(datagram == pattern(seed, 100), "it is the datagram that was sent");
    }
    sends.wait();
  }
}

CONFORMANCE(R17, ARawListenerTakesABurstApartAndAnswersItsSender, natural().on(raw_datagrams).any_memory()) {
  Listener listener(address_at(is_ipv6() ? "[::1]:0" : "127.0.0.1:0"), options());
  Endpoint server = listener.accept(patience);
  std::array clients{connect(listener.address(), options(), patience),
                     connect(listener.address(), options(), patience)};
  std::array sends{Sends(clients[0], 100), Sends(clients[1], 200)};
  const Area area(150);
  for (std::uint32_t round = 0; round < bursts; ++round) {
    const std::size_t size = round % 2 == 0 ? 100 : 200;
    for (Request& send : sends.at(round % 2).requests) must(send.start());
    sends.at(round % 2).wait();
    for (Seed seed = 1; seed <= burst; ++seed) {
      ASSERT_EQ(must(server.recv(area.block(), patience), size > area.size() ? Status::truncated : Status::ok).bytes,
                size);
      area.must_hold(seed, 0, 100);
    }
    must(server.send(area.block(0, round), patience));
    EXPECT_EQ(must(clients.at(round % 2).recv(area.block(), patience)).bytes, round);
  }
}

// What one of them has the kernel do to the socket holds for the other too.
CONFORMANCE(R17, ForkedWorkersThatShareARawListenerBothTakeBurstsApart, natural().on(raw_datagrams).any_memory()) {
  in_own_process([] {
    Listener listener(fresh_address(), options());
    const auto work = [&] {
      Endpoint server = listener.accept(patience);
      Endpoint client = connect(listener.address(), options(), patience);
      Sends sends(client, 64);
      const Area area(8192);
      for (std::uint32_t round = 0; round < bursts; ++round) {
        for (Request& send : sends.requests) must(send.start());
        sends.wait();
        for (Seed seed = 1; seed <= burst; ++seed)
          must_hold(must(server.recv(area.block(), patience)).bytes == 64, "it is one datagram");
      }
    };
    const pid_t child = system_call(::fork());
    if (child == 0) {
      record_failures(work);
      ::_exit(testing::Test::HasFailure() ? 1 : 0);
    }
    int status = -1;
    system_call(::waitpid(child, &status, 0));
    EXPECT_EQ(status, 0);
    work();
  });
}

CONFORMANCE(R17, AListenerGoesOnAfterItsProcessHasBecomeAnotherUser, batching()) {
  in_own_process([] {
    Listener listener(fresh_address(), options());
    constexpr uid_t nobody = 65534;
    if (::geteuid() != 0 || ::setuid(nobody) != 0) throw NotAvailable("only root can become another user");
    ::prctl(PR_SET_DUMPABLE, 1);  // LeakSanitizer needs it.
    Connector connector(listener.address(), options(), patience);
    Pair pair = take_turns(listener, connector);
    must_be_joined(pair);
  });
}

CONFORMANCE(R17, SendsThatWereOkHaveLeftThoughTheKernelTakesLittle, batching(reliable())) {
  in_own_process([] {
    enter_own_network();
    if (!(std::ofstream("/proc/sys/net/ipv4/tcp_notsent_lowat") << 131072 << std::flush)) {
      throw NotAvailable("the network's settings cannot be changed");
    }
    Pair pair = make_pair();
    const Area area(3000, 1);
    std::uint64_t sent = 0;
    while (pair.connected.send(area.block(), moment)) ++sent;
    pair.connected.abort();
    while (pair.accepted.recv(area.block(), patience)) --sent;
    EXPECT_EQ(sent, 0U);
  });
}

// The link's MTU is 1,500, so the longer datagrams are fragments, and cannot be segments.
CONFORMANCE(R17, BurstsCrossAnEthernetLinkFromBehindNatAtOnePortNumber, batching()) {
  if (is_ipv6()) throw Unsupported("the hosts of this check have only IPv4");
  static constexpr std::array<std::size_t, 3> sizes{1400, 1600, 64};
  in_own_process([] {
    forget_far_host();
    enter_own_network();
    Peer far([](Side& near) {
      become_far_host(near);
      configure_network("address add 10.77.0.3/24 dev far");
      filter_packets(
          "add table ip nat; add chain ip nat out { type nat hook postrouting priority 100; }"
          "; add rule ip nat out snat to 10.77.0.3 fully-random");
      std::array endpoints{near.connect(), near.connect()};
      for (Endpoint& endpoint : endpoints) {
        for (const std::size_t size : sizes) {
          Sends sends(endpoint, size);
          for (int round = 0; round < 3; ++round) {
            must(endpoint.recv({}, patience));
            sends.start();
            sends.wait();
          }
        }
      }
      near.await();
    });
    link_to(far);
    filter_packets(
        "add table inet wall; add chain inet wall in { type filter hook input priority 0; policy drop; }"
        "; add rule inet wall in th dport 7000 accept; add rule inet wall in meta l4proto icmp accept");
    Listener listener(address_at("0.0.0.0:7000"), options());
    std::vector<Endpoint> endpoints;
    for (int count = 0; count < 2; ++count) {
      far.tell(address_at("10.77.0.1:7000"));
      must_mention(endpoints.emplace_back(listener.accept(patience)).peer().address, "10.77.0.3");
    }
    for (Endpoint& endpoint : endpoints) {
      for (const std::size_t size : sizes) {
        for (int round = 0; round < 3; ++round) {
          must(endpoint.send({}, patience));
          receive_burst(endpoint, size);
        }
      }
    }
    far.signal();
  });
}

}  // namespace
}  // namespace hetcomm::conformance
