// R11 Third parties: raw modes add no byte and no handshake, as programs that we did not write can tell.
#include "support/network.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

Scope raw(unsigned reach) { return natural().on(reach); }

std::string text(Seed seed, std::size_t size) {
  return {reinterpret_cast<const char*>(pattern(seed, size).data()), size};
}

std::vector<std::string> socat_to(const std::string& protocol, const std::string& address) {
  return {find_tool("socat", "socat"), "STDIO",
          protocol + (is_ipv6() ? "6:" : "4:") + address.substr(address.find("://") + 3)};
}

// The script finds `host`, `family` and `tell_port` defined.
std::vector<std::string> python(const std::string& script) {
  const std::string prelude = R"(
import socket, struct, sys, time
host = sys.argv[1]
family = socket.AF_INET6 if ':' in host else socket.AF_INET
socket.setdefaulttimeout(20)
def tell_port(s): print('%05d' % s.getsockname()[1], end='', flush=True)
)";
  return {find_tool("python3", "python3"), "-IS", "-c", prelude + script, HostAndPort(fresh_address()).host};
}

Endpoint connect_to(const Tool& server) {
  const std::string address = fresh_address();
  const std::string port = std::to_string(std::stoi(server.read(5)));
  return connect(address.substr(0, address.rfind(':') + 1) + port, options(), patience);
}

void must_receive_bytes(Endpoint& endpoint, Seed seed, std::size_t size, Where where = Where::current()) {
  const Area area(size + 100);
  must_hold(must(endpoint.recv(area.block(), patience), Status::ok, where).bytes == size, "the length is kept", where);
  area.must_hold(seed, 0, size, 0, where);
}

CONFORMANCE(R11, AStreamFromSocatFillsReceivesAndReportsWhatMoved, raw(raw_stream)) {
  const Area area(3000);
  Listener listener(fresh_address(), options());
  const Tool socat(socat_to("TCP", listener.address()));
  Endpoint endpoint = listener.accept(patience);
  must(endpoint.send("noted", patience, 1), Status::unsupported);
  must(endpoint.send(Area(3000, 1).split(4, 1), patience));
  EXPECT_TRUE(socat.read(3000) == text(1, 3000));

  socat.write(text(2, 1000));
  std::size_t moved = 0;
  for (const auto deadline = Clock::now() + patience; moved < 1000 && Clock::now() < deadline;) {
    moved += must(endpoint.recv(area.block(moved), moment), Status::timed_out).bytes;
  }
  area.must_hold(2, 0, 1000);
  socat.write(text(3, 3500));
  EXPECT_EQ(must(endpoint.recv(area.split(3, 1), patience)).bytes, 3000U);
  area.must_hold(3);
  socat.end_writing();
  EXPECT_EQ(must(endpoint.recv(area.block(), patience), Status::closed).bytes, 500U);
  area.must_hold(3, 0, 500, 3000);
  (void)endpoint.close(patience);
  EXPECT_EQ(socat.read_to_end(), "");
}

CONFORMANCE(R11, APartialReceiveReturnsWhatHasCome, raw(raw_stream)) {
  Listener listener(fresh_address(), {.partial_receives = true});
  const Tool socat(socat_to("TCP", listener.address()));
  Endpoint endpoint = listener.accept(patience);
  socat.write(text(1, 1));
  must_receive_bytes(endpoint, 1, 1);
}

CONFORMANCE(R11, APythonServerEchoesAStream, raw(raw_stream)) {
  const Tool server(python(R"(
s = socket.create_server((host, 0), family=family)
tell_port(s)
c = s.accept()[0]
while data := c.recv(65536): c.sendall(data)
)"));
  const Area out(4 * mib, 1);
  const Area in(4 * mib);
  Endpoint endpoint = connect_to(server);
  Request receive = started(endpoint.prepare_recv(in.split(7, 1)));
  must(endpoint.send(out.split(5, 2), patience));
  must(receive.wait(patience));
  in.must_hold(1);
}

CONFORMANCE(R11, DatagramsFromSocatAreAnswered, raw(raw_datagrams)) {
  Listener listener(fresh_address(), options());
  Endpoint endpoint = listener.accept(patience);
  for (const Seed seed : {1U, 2U}) {
    const Tool socat(socat_to("UDP", listener.address()));
    socat.write(text(seed, 700));
    must_receive_bytes(endpoint, seed, 700);
    must(endpoint.send(Area(900, seed).split(3, 1), patience));
    EXPECT_TRUE(socat.read(900) == text(seed, 900));
  }
}

CONFORMANCE(R11, AnAnswerComesFromTheAddressThatWasAsked, raw(raw_datagrams).any_memory()) {
  in_own_process([] {
    enter_own_network();
    // The kernel would answer an asker at the first address from that one too.
    if (is_ipv6())
      configure_network(
          "address add fd77::2/128 dev lo nodad\nroute add local fd77::2/128 dev lo src ::1 metric 1 table local");
    Listener listener(address_at(is_ipv6() ? "[::]:4700" : "0.0.0.0:4700"), options());
    Endpoint asker = connect(address_at(is_ipv6() ? "[fd77::2]:4700" : "127.0.0.2:4700"), options(), patience);
    const Area area(100, 1);
    must(asker.send(area.block(), patience));
    Endpoint server = listener.accept(patience);
    must_receive_bytes(server, 1, 100);
    must(server.send(area.block(), patience));
    must_receive_bytes(asker, 1, 100);
  });
}

CONFORMANCE(R11, DatagramsThatFindNoRoomAreCounted, raw(raw_datagrams).any_memory()) {
  Listener listener(fresh_address(), options());
  Endpoint receiver = listener.accept(patience);
  Endpoint sender = connect(listener.address(), options(), patience);
  const Area area(8000);
  for (int count = 0; count < 2000; ++count) must(sender.send(area.block(), patience));
  while (receiver.recv(area.block(), moment).ok()) {
  }
  EXPECT_GT(receiver.stats().lost, 0U);
  EXPECT_EQ(receiver.stats().received + receiver.stats().lost, sender.stats().sent - sender.stats().dropped);
}

CONFORMANCE(R11, APythonServerSeesEachDatagramAsItWasSent, raw(raw_datagrams)) {
  const Tool server(python(R"(
s = socket.socket(family, socket.SOCK_DGRAM)
s.bind((host, 0))
tell_port(s)
while True:
    data, sender = s.recvfrom(65536)
    print('%05d' % len(data), end='', flush=True)
    s.sendto(data, sender)
)"));
  Endpoint endpoint = connect_to(server);
  for (const std::size_t size : {std::uint64_t{0}, std::uint64_t{1}, endpoint.capabilities().max_message}) {
    must(endpoint.send(Area(size, 1).split(2, 1), patience));
    EXPECT_EQ(std::stoul(server.read(5)), size);
    must_receive_bytes(endpoint, 1, size);
  }
  const Area area(100, 2);
  must(endpoint.send(area.block(), patience));
  EXPECT_EQ(must(endpoint.recv(area.block(0, 10), patience), Status::truncated).bytes, 100U);
}

CONFORMANCE(R11, MulticastReachesEveryMember, raw(raw_multicast)) {
  in_own_process([] {
    enter_own_network();
    configure_network(std::string("link add near type veth peer name far\nlink set near up\nlink set far up\n") +
                      (is_ipv6() ? "address add fd77::1/64 dev near nodad" : "address add 10.77.0.1/24 dev near"));
    const Tool member(python(R"(
s = socket.socket(family, socket.SOCK_DGRAM)
s.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
s.bind(('', 4700))
index, group = socket.if_nametoindex('near'), socket.inet_pton(family, host)
if family == socket.AF_INET6:
    s.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP, struct.pack('16sI', group, index))
    s.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_MULTICAST_IF, index)
else:
    request = struct.pack('4s4si', group, bytes(4), index)
    s.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, request)
    s.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, request)
while True:  # The kernel adds the IPv6 multicast route a moment after the link comes up.
    try:
        s.sendto(b'', (host, 4701))
        break
    except OSError:
        time.sleep(0.01)
tell_port(s)
s.sendto(s.recv(65536)[:300], (host, 4700))
)"));
    EXPECT_EQ(member.read(5), "04700");
    std::array members{Listener(fresh_address()).accept(patience), Listener(fresh_address()).accept(patience)};
    Endpoint sender = connect(fresh_address(), patience);
    EXPECT_TRUE(sender.capabilities().has(Feature::multicast));
    must(sender.send(Area(1000, 1).split(2, 1), patience));
    for (Endpoint& endpoint : members) {
      must_receive_bytes(endpoint, 1, 1000);
      must_receive_bytes(endpoint, 1, 300);
    }
  });
}

}  // namespace
}  // namespace hetcomm::conformance
