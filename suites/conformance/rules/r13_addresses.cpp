// R13 Strangers: an address leads to the listener that it names, whatever lies between, and each side knows who came.
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <set>

#include <hetcomm/group.hpp>

#include "support/far_host.hpp"
#include "support/relay.hpp"
#include "support/turns.hpp"

namespace hetcomm::conformance {
namespace {

Scope set_up(unsigned reach) { return natural().any_memory().on(reach); }

OpenSocket socket_of(const Listener& listener) {
  const HostAndPort place(listener.address());
  return tcp_socket_at(place.host, place.port);
}

// Who came.

CONFORMANCE(R13, EachSideKnowsItsPeer, set_up(library_peers)) {
  forget_far_host();
  Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    other.tell(endpoint.peer().address);
    other.tell(std::to_string(endpoint.peer().pid));
    other.tell(std::to_string(::getpid()));
  });
  Listener listener(fresh_address(), options());
  const std::string address = listener.address();
  peer.tell(address);
  Endpoint endpoint = listener.accept(patience);
  (void)endpoint.close(patience);
  const hetcomm::Peer who = endpoint.peer();
  const bool is_local = (current().transport->reach & network) == 0;
  EXPECT_EQ(peer.hear(), address.substr(0, address.find('?')));
  EXPECT_EQ(std::stoi(peer.hear()), is_local ? ::getpid() : 0);
  const pid_t its_pid = std::stoi(peer.hear());
  EXPECT_EQ(who.pid, is_local ? its_pid : 0);
  EXPECT_EQ(who.uid, is_local ? ::geteuid() : static_cast<uid_t>(-1));
  if (is_local) {
    EXPECT_EQ(who.address, address);
  } else {
    EXPECT_TRUE(who.address.starts_with(address.substr(0, address.rfind(':', address.find('?'))))) << who.address;
    EXPECT_NE(HostAndPort(who.address).port, HostAndPort(address).port);
  }
}

CONFORMANCE(R13, AThirdPartyIsKnownByItsAddress, set_up(raw_stream | raw_datagrams)) {
  Listener listener(fresh_address(), options());
  EXPECT_EQ(make_pair(listener).connected.peer().address, listener.address());
  Listener other(fresh_address(), options());
  if (current().transport->reach == raw_datagrams) {
    EXPECT_EQ(other.accept(patience).peer().address, "");
  } else {
    const Descriptor client = socket_of(other).connect();
    EXPECT_EQ(HostAndPort(other.accept(patience).peer().address).port, describe_socket(client.get()).port());
  }
}

CONFORMANCE(R13, AListenerCountsEachRefusalOnceByItsCause, unreliable().with(Feature::reliable).any_memory()) {
  require_plain_handshake();
  const std::vector<OpenSocket> before = listening_sockets();
  const Options right{.delivery = Delivery::unreliable, .secret = "open sesame"};
  Listener listener(fresh_address(), right);
  const OpenSocket socket = listening_sockets(before).front();
  const auto connect_in_vain = [&](const Options& wrong, std::string_view option) {
    return in_background([&listener, wrong, option] {
      must_throw(Status::invalid_argument, [&] { (void)connect(listener.address(), wrong, patience); }, option);
    });
  };

  const Line browser(socket.connect());
  browser.write("GET /\r\n");
  const Line newer(socket.connect());
  newer.write(std::string("hetcomm\0\x63", 9) + std::string(23, '\0'));
  (void)socket.connect();
  const auto without_secret = connect_in_vain({.delivery = Delivery::unreliable}, "secret");
  eventually([&] { return !listener.try_accept() && listener.stats().refused >= 4; });
  const auto disagreeing = connect_in_vain({.delivery = Delivery::reliable, .secret = right.secret}, "delivery");
  must_throw(Status::invalid_argument, [&] { (void)listener.accept(patience); }, "delivery");
  const Pair pair = make_pair(listener, right);

  const ListenerStats stats = listener.stats();
  EXPECT_EQ((std::array{stats.not_hetcomm, stats.wrong_version, stats.unfinished, stats.wrong_secret, stats.disagreed}),
            (std::array<std::uint64_t, 5>{1, 1, 1, 1, 1}));
  EXPECT_EQ(stats.refused, 5U);
  EXPECT_EQ(stats.accepted, 1U);
}

CONFORMANCE(R13, APeerWithASecretRefusesAListenerWithout, set_up(library_peers)) {
  Listener listener(fresh_address(), options());
  Connector connector(listener.address(), {.secret = "open sesame"}, patience);
  must_throw(Status::invalid_argument, [&] { (void)take_turns(listener, connector); }, "secret");
  EXPECT_EQ(listener.stats().wrong_secret, 1U);
}

// What lies between.

CONFORMANCE(R13, BehindALoadBalancerAnEndpointEndsAtOneServer, set_up(plain_tcp)) {
  for (const char* secret : {"", "open sesame"}) {
    const auto listen = [&] { return Listener(fresh_address(), {.secret = secret}); };
    std::array servers{listen(), listen(), listen()};
    const Relay balancer(std::vector{socket_of(servers[0]), socket_of(servers[1]), socket_of(servers[2])});
    for (int client = 0; client < 4; ++client) {
      Connector connector(balancer.address(), {.secret = secret}, patience);
      Pair pair = take_turns(servers, connector);
      must_be_joined(pair);
    }
    for (Listener& server : servers) {
      must_throw(Status::timed_out, [&] { (void)server.accept(moment); });
      EXPECT_EQ(server.stats().refused, 0U);
    }
  }
}

// So it goes when forked workers share a listener, and one of them is always the first to wake.
CONFORMANCE(R13, AServerThatTakesEveryConnectionButTheFirstGetsTheEndpoint, set_up(plain_tcp)) {
  std::array servers{Listener(fresh_address(), options()), Listener(fresh_address(), options())};
  std::vector targets(100'000, socket_of(servers[1]));
  targets.front() = socket_of(servers[0]);
  const Relay balancer(targets);
  Connector connector(balancer.address(), options(), patience);
  Pair pair = take_turns(servers, connector);
  must_be_joined(pair);
}

CONFORMANCE(R13, BehindALoadBalancerABusyServerDelaysNoClientOfAnother, set_up(plain_tcp)) {
  Listener accepting(fresh_address(), options());
  const Listener busy(fresh_address(), options());
  const Relay balancer(std::vector{socket_of(accepting), socket_of(busy)});
  Connector connector(balancer.address(), options(), patience);
  Pair pair = take_turns(accepting, connector);
  must_be_joined(pair);
}

CONFORMANCE(R13, AutoFindsSharedMemoryThroughAProxy, set_up(automatic)) {
  Listener listener(fresh_address(), options());
  const Relay proxy(socket_of(listener));
  Connector connector(proxy.address(), options(), patience);
  EXPECT_EQ(take_turns(listener, connector).connected.capabilities().transport, "shm");
  must_throw(Status::timed_out, [&] { (void)listener.accept(moment); });
  EXPECT_EQ(listener.stats().refused, 0U);
}

void write_file(const std::string& path, const std::string& text) {
  if (!(std::ofstream(path) << text << std::flush)) throw NotAvailable("a namespace may not write its " + path);
}

CONFORMANCE(R13, AutoDoesNotTakeAnAddressThatItCanBindForThisHosts, set_up(automatic)) {
  in_own_process([] {
    enter_own_network();
    write_file("/proc/sys/net/ipv4/ip_nonlocal_bind", "1");
    Peer far([](Side& near) {
      become_far_host(near);
      Endpoint endpoint = Listener("auto://10.77.0.2:4700", options()).accept(patience);
      answer(endpoint);
      near.await();
    });
    link_to(far);
    // As the standby server of a floating address would.
    const Listener standby("auto://10.77.0.2:4700", options());
    Endpoint endpoint = connect("auto://10.77.0.2:4700", options(), patience);
    EXPECT_EQ(endpoint.capabilities().transport, "tcp");
    ask(endpoint);
    far.signal();
  });
}

// Names.

/// Gives a process with its own network a host name of its own too, and names from these `sources` alone.
void take_own_names(const std::string& sources, const std::string& hosts) {
  if (::unshare(CLONE_NEWNS | CLONE_NEWUTS) != 0 || ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
      ::mount("none", "/etc", "tmpfs", 0, nullptr) != 0) {
    throw NotAvailable("no mount namespace can be made");
  }
  ::mount("none", "/var/run/nscd", "tmpfs", 0, nullptr);  // A cache of names would answer for the real host.
  write_file("/etc/nsswitch.conf", "hosts: " + sources + "\n");
  write_file("/etc/resolv.conf", "nameserver 127.0.0.1\noptions timeout:30\n");
  write_file("/etc/hosts", hosts);
}

std::set<std::filesystem::path> threads_now() { return {std::filesystem::directory_iterator("/proc/self/task"), {}}; }

Scope by_name() { return set_up(plain_tcp | automatic | raw_stream | raw_datagrams); }
std::string loopback() { return is_ipv6() ? "::1" : "127.0.0.1"; }
std::string loopback_address() { return address_at(is_ipv6() ? "[::1]:4700" : "127.0.0.1:4700"); }

CONFORMANCE(R13, ANameThatAppearsLaterIsFound, by_name()) {
  in_own_process([] {
    enter_own_network();
    take_own_names("files", "");
    std::jthread([] {}).join();  // A sanitizer starts a thread of its own with the first.
    const std::size_t threads_before = threads_now().size();
    // On a loaded machine, the answer may not have come by the timeout.
    eventually([] {
      const auto call = [] { (void)connect(address_at("server:4700"), options(), 2 * moment); };
      return must_throw(Status::timed_out, call, "resolve host 'server'").find("check the name") != std::string::npos;
    });
    Listener listener(loopback_address(), options());
    Connector connector(address_at("server:4700"), options(), patience);
    for (int turn = 0; turn < 3; ++turn, sleep_for(moment)) EXPECT_FALSE(connector.try_connect());
    write_file("/etc/hosts", loopback() + " server\n");
    Pair pair = take_turns(listener, connector);
    must_be_joined(pair);
    pair = {};
    eventually([&] { return threads_now().size() <= threads_before; });
  });
}

CONFORMANCE(R13, ANameThatMovesIsFollowed, set_up(plain_tcp | automatic | raw_stream)) {
  in_own_process([] {
    enter_own_network();
    take_own_names("files", "127.0.0.2 server\n");
    Listener listener(loopback_address(), options());
    const auto mover = in_background([] {
      sleep_for(3 * moment);
      write_file("/etc/hosts", loopback() + " server\n");
    });
    Connector connector(address_at("server:4700"), options(), patience);
    Pair pair = take_turns(listener, connector);
    must_be_joined(pair);
  });
}

CONFORMANCE(R13, AResolverThatHangsHoldsNobodyAndTakesNoSignal, by_name()) {
  in_own_process([] {
    enter_own_network();
    take_own_names("dns", "");
    Endpoint name_server = Listener("udp+raw://127.0.0.1:53").accept(patience);
    std::jthread([] {}).join();
    const std::set<std::filesystem::path> before = threads_now();
    const auto begin = Clock::now();

    Connector connector(address_at("server:4700"), options(), forever);
    EXPECT_FALSE(connector.try_connect());
    std::string question(512, ' ');
    must(name_server.recv(question, patience));
    for (const std::filesystem::path& thread : threads_now()) {
      std::ifstream status(thread / "status");
      for (std::string line; !before.contains(thread) && std::getline(status, line);) {
        if (!line.starts_with("SigBlk:")) continue;
        must_hold((std::stoull(line.substr(7), nullptr, 16) >> (SIGTERM - 1) & 1) != 0, "it blocks signals");
      }
    }
    connector.abort();
    must_throw(Status::cancelled, [&] { (void)connector.try_connect(); });
    must_throw(
        Status::timed_out, [] { (void)connect(address_at("server:4700"), options(), moment); }, "did not answer");
    Listener listener(loopback_address(), options());
    const Pair numeric = make_pair(listener);
    must_hold(Clock::now() - begin < patience, "nobody waits for the resolver's 30 s");
  });
}

CONFORMANCE(Group, AHostsOwnNameStaysOnLoopbackOnlyWhileEveryRankIsThere,
            one_sided().on(plain_tcp | automatic).any_memory()) {
  in_own_process([] {
    enter_own_network();
    Peer far([](Side& near) {
      become_far_host(near);
      near.await();
      const std::vector addresses{address_at("10.77.0.1:4700"), address_at("10.77.0.1:4701"),
                                  address_at("10.77.0.2:4702")};
      must(Group(2, addresses, options(), patience).barrier(patience));
    });
    link_to(far);
    take_own_names("files", "127.0.1.1 node1.example node1\n10.77.0.2 node2\n");
    system_call(::sethostname("node1", 5));
    const auto rank = [](std::size_t number, const std::vector<std::string>& addresses, const char* first_host) {
      return in_background([=] {
        Group group(number, addresses, options(), patience);
        EXPECT_TRUE(number == 0 || HostAndPort(group.peer(0).peer().address).host == first_host);
        must(group.barrier(patience));
      });
    };

    std::vector addresses{address_at("node1:4700"), address_at("node1.example:4701")};
    {
      const std::array alone{rank(0, addresses, "127.0.1.1"), rank(1, addresses, "127.0.1.1")};
    }
    addresses.push_back(address_at("node2:4702"));
    const std::array spread{rank(0, addresses, "10.77.0.1"), rank(1, addresses, "10.77.0.1")};
    (void)connect("tcp+raw://10.77.0.1:4700", patience);
    must_throw(Status::timed_out, [] { (void)connect("tcp+raw://127.0.1.1:4700", moment); });
    far.signal();
  });
}

}  // namespace
}  // namespace hetcomm::conformance
