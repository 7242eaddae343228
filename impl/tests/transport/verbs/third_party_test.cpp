// verbs+raw against rdma-core's own ping-pong programs, and multicast.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "spy.hpp"
#include "support.hpp"

namespace hetcomm::test {
namespace {

std::string parameter(const std::string& address, const std::string& name) {
  const std::size_t start = address.find(name + "=") + name.size() + 1;
  return address.substr(start, address.find('&', start) - start);
}

unsigned long number(const std::string& address, const std::string& name) {
  return std::stoul(parameter(address, name));
}

/// The programs exchange "LID:QPN:PSN:GID" over TCP, in hexadecimal. Returns theirs as the parameters of an address.
std::string exchange_details(const std::string& mine, const std::string& port) {
  std::array<char, 52> line{};
  std::snprintf(line.data(), line.size(), "0000:%06lx:%06lx:00000000000000000000ffffc0000201",
                number(mine, "qpn") & 0xffffff, number(mine, "psn") & 0xffffff);
  EXPECT_EQ(parameter(mine, "dgid"), "::ffff:192.0.2.1");
  Endpoint meeting = connect("tcp+raw://127.0.0.1:" + port, patience);
  EXPECT_TRUE(meeting.send(line, patience) && meeting.recv(line, patience) &&
              meeting.send({"done", Block("", 1)}, patience));
  const std::string theirs = line.data();
  return "qpn=0x" + theirs.substr(5, 6) + "&psn=0x" + theirs.substr(12, 6) + "&dgid=192.0.2.1&mtu=1024";
}

TEST(Raw, EachModeTalksToAPlainVerbsProgram) {
  constexpr int rounds = 200;
  int port = 18515;
  for (const std::string mode : {"rc", "uc", "ud"}) {
    const std::string command = "timeout 60 ibv_" + mode + "_pingpong -d rxe0 -g 1 -e -s 1000 -n " +
                                std::to_string(rounds) + " -p " + std::to_string(++port) + " >/dev/null";
    // NOLINTNEXTLINE(bugprone-command-processor)
    auto program = std::async(std::launch::async, [&] { return std::system(command.c_str()); });
    const Listener listener("verbs+raw://peer?device=rxe0&qkey=0x11111111&mode=" + mode);
    Endpoint endpoint =
        connect("verbs+raw://peer?" + exchange_details(listener.address(), std::to_string(port)), patience);
    // The program sends from the memory that it receives into, so it echoes.
    std::vector<std::byte> out(1000);
    std::vector<std::byte> in(2000);
    for (int round = 0; round < rounds; ++round) {
      fill(out, round);
      ASSERT_TRUE(endpoint.send(out, patience)) << mode;
      ASSERT_EQ(endpoint.recv(in, patience).bytes, out.size()) << mode;
      ASSERT_TRUE(holds(std::span(in).first(out.size()), round)) << mode;
    }
    EXPECT_EQ(program.get(), 0) << mode;
  }
}

std::string details_of(const Listener& listener) {
  const std::string address = listener.address();
  const std::size_t start = address.find('?');
  return address.substr(start, address.find("&addr") - start);
}

TEST(Raw, APeerWritesIntoAListedBufferAndItsImmediateDataIsTheNote) {
  const Buffer frame = Buffer::allocate(100);
  const Listener host("verbs+raw://host?device=rxe0", {.buffers = {{frame, Access::write}}});
  const Listener camera("verbs+raw://camera?device=rxe0");
  Endpoint at_host = connect("verbs+raw://host" + details_of(camera), patience);
  Endpoint at_camera = connect("verbs+raw://camera" + details_of(host), patience);

  static std::string address;
  address = host.address();
  spy.rewrite = [](ibv_send_wr& work) {
    work.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
    work.wr.rdma = {number(address, "addr0"), static_cast<std::uint32_t>(number(address, "rkey0"))};
  };
  std::array<std::byte, 100> picture{};
  fill(picture, 5);
  EXPECT_TRUE(at_camera.send(picture, patience, 42));
  spy.rewrite = nullptr;
  const Result result = at_host.recv({}, patience);
  EXPECT_EQ(result.status, Status::ok);
  EXPECT_EQ(result.note, 42U);
  EXPECT_TRUE(holds(frame.bytes(), 5));
}

TEST(Raw, DatagramsAreReceivedWithoutKnowingTheSender) {
  Listener host("verbs+raw://host?device=rxe0&mode=ud");
  const Listener sensor("verbs+raw://sensor?device=rxe0&mode=ud");
  Endpoint at_host = host.accept(0s);
  EXPECT_TRUE(connect("verbs+raw://sensor" + details_of(host), patience).send("reading", patience));
  EXPECT_EQ(at_host.recv({}, patience).bytes, 7U);
  EXPECT_EQ(at_host.send("to whom?", patience).status, Status::invalid_argument);
}

TEST(Raw, AForkedChildLeavesAListenersQueuePairAlone) {
  std::optional<Listener> near(std::in_place, "verbs+raw://near?device=rxe0");
  const Listener far("verbs+raw://far?device=rxe0");
  const std::string to_far = "verbs+raw://near" + far.address().substr(far.address().find('?'));
  const std::string to_near = "verbs+raw://far" + near->address().substr(near->address().find('?'));
  const pid_t child = ::fork();
  if (child == 0) {
    EXPECT_THAT([&] { (void)connect(to_far, patience); }, fails(Status::failed, "forked child", "listen again"));
    near.reset();
    ::_exit(HasFailure() ? 1 : 0);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  Endpoint sender = connect(to_far, patience);
  Endpoint receiver = connect(to_near, patience);
  ASSERT_TRUE(sender.send({}, patience, 7));
  EXPECT_EQ(receiver.recv({}, patience).note, 7U);
  EXPECT_EQ(sender.stats().sent, 1U);
  EXPECT_EQ(receiver.stats().received, 1U);
}

TEST(Raw, EachMisstepSaysWhatToDo) {
  const auto connecting = [](const char* address) { return [=] { (void)connect(address, 0s); }; };
  EXPECT_THAT(connecting("verbs+raw://x?qpn=5"), fails(Status::invalid_argument, "verbs+raw://x", "make a Listener"));
  Listener listener("verbs+raw://x?device=rxe0");
  EXPECT_THAT([] { Listener("verbs+raw://x"); }, fails(Status::busy, "already", "another name"));
  EXPECT_THAT([&] { (void)listener.accept(0s); }, fails(Status::invalid_argument, "only mode=ud", "connect to"));
  EXPECT_THAT(connecting("verbs+raw://x?dgid=192.0.2.1"), fails(Status::invalid_argument, "needs qpn", "peer"));
  EXPECT_THAT(connecting("verbs+raw://x?qpn=5"), fails(Status::invalid_argument, "needs dgid", "peer"));
}

TEST(Multicast, EveryMemberGetsAMessageAndOtherGroupsDoNot) {
  const auto group = [](const std::string& address) { return "verbs+mcast://" + address + "?local=192.0.2.1"; };
  std::array members{Listener(group("239.1.2.3")).accept(0s), Listener(group("239.1.2.3")).accept(0s)};
  Endpoint outsider = Listener(group("239.1.2.4")).accept(0s);
  Endpoint sender = connect(group("239.1.2.3"), patience);
  EXPECT_EQ(sender.capabilities().support(Feature::multicast), Support::native);

  std::vector<std::byte> message(sender.capabilities().max_message);
  fill(message, 9);
  ASSERT_TRUE(sender.send(message, patience, 9));
  for (Endpoint& member : members) {
    fill(message, 0);
    EXPECT_EQ(member.recv(message, patience).note, 9U);
    EXPECT_TRUE(holds(message, 9));
  }
  EXPECT_EQ(outsider.recv({}, 100ms).status, Status::timed_out);
  EXPECT_THAT([&] { Listener(group("192.0.2.1")); }, fails(Status::invalid_argument, "group", "224.0.0.0/4"));
}

}  // namespace
}  // namespace hetcomm::test
