// What is particular to libfabric. The rules that every transport keeps are checked by the conformance suite.
#include <csignal>
#include <ctime>
#include <fstream>

#include "pair.hpp"

namespace hetcomm::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::size_t long_message = (std::size_t{1} << 20) + 3;

Buffer counting_bytes(std::size_t size) {
  Buffer buffer = Buffer::allocate(size);
  for (std::size_t at = 0; at < size; ++at) buffer.bytes()[at] = static_cast<std::byte>(at % 251);
  return buffer;
}

Request started(Request request) {
  EXPECT_EQ(request.start(), Status::ok);
  return request;
}

/// Waits for `request` while keeping `other`, the endpoint at the other end, going too.
Result complete(Request& request, Request& other) {
  const std::array both{&request, &other};
  for (;;) {
    if (const Ready ready = wait_any(both, patience); ready.index != 1) return ready.result;
  }
}

INSTANTIATE_TEST_SUITE_P(Ofi, OnProvider, testing::Values("tcp", "shm"));

TEST_P(OnProvider, LongRequestsOnBuffersGoDirectWhereverTheirBlocksEnd) {
  const Buffer source = counting_bytes(long_message);
  const Buffer sink = Buffer::allocate(long_message);
  Request send = started(pair.near.prepare_send({source.block(0, 7), source.block(7, long_message - 7)}));
  Request receive = started(pair.far.prepare_recv({sink.block(0, 300000), sink.block(300000, long_message - 300000)}));
  EXPECT_EQ(complete(receive, send).route, Route::direct);
  EXPECT_TRUE(std::ranges::equal(source.bytes(), sink.bytes()));

  std::vector<std::byte> plain(long_message);
  send = started(pair.near.prepare_send(source));
  receive = started(pair.far.prepare_recv(plain));
  EXPECT_EQ(complete(receive, send).route, Route::buffered);
  EXPECT_TRUE(std::ranges::equal(source.bytes(), plain));
}

TEST_P(OnProvider, AnOfferedSendArrivesAfterItsRequestAndBufferAreDropped) {
  for (const bool direct : {true, false}) {
    started(pair.near.prepare_send(counting_bytes(long_message)));
    const Buffer sink = Buffer::allocate(long_message);
    Request receive = started(pair.far.prepare_recv(direct ? Block(sink) : Block(sink.bytes())));
    Request idle = started(pair.near.prepare_recv({}));
    EXPECT_EQ(complete(receive, idle).bytes, long_message);
    EXPECT_TRUE(std::ranges::equal(sink.bytes(), counting_bytes(long_message).bytes()));
  }
}

TEST_P(OnProvider, AReceiveDroppedInMidMessageLeavesItForTheNext) {
  Request send = started(pair.near.prepare_send(counting_bytes(long_message)));
  Request dropped = started(pair.far.prepare_recv(Buffer::allocate(long_message)));
  ASSERT_EQ(dropped.wait(200ms).status, Status::timed_out);  // It has taken the offer, and the sender makes no call.
  ASSERT_FALSE(dropped.cancel());
  auto sending = std::async(std::launch::async, [&] { return send.wait(patience).status; });
  dropped = {};
  // A sender that is slow to go on costs the endpoint, but never the message alone.
  std::vector<std::byte> plain(long_message);
  const Result result = pair.far.recv(plain, patience);
  EXPECT_TRUE(result.status == Status::failed || std::ranges::equal(plain, counting_bytes(long_message).bytes()));
  EXPECT_NE(sending.get(), Status::timed_out);
}

TEST_P(OnProvider, AReceiverMayCloseInTheMiddleOfADirectTransfer) {
  constexpr std::size_t size = std::size_t{64} << 20;
  Request send = started(pair.near.prepare_send(Buffer::allocate(size)));
  Request receive = started(pair.far.prepare_recv(Buffer::allocate(size)));
  Status status = Status::timed_out;
  for (int turn = 0; turn < 4 && status == Status::timed_out; ++turn) {
    (void)send.wait(0s);
    status = receive.wait(1ms).status;
  }
  EXPECT_EQ(pair.far.close(patience), Status::ok);
  if (status == Status::timed_out) status = receive.wait(0s).status;
  EXPECT_THAT(status, testing::AnyOf(Status::ok, Status::cancelled));
}

TEST_P(OnProvider, WrappedMemoryIsTheCallersAgainOnceItsRequestIsDropped) {
  std::vector<std::byte> own(long_message);
  Request send = started(pair.near.prepare_send(counting_bytes(long_message)));
  Request dropped = started(pair.far.prepare_recv(Buffer::wrap(own)));
  ASSERT_EQ(dropped.wait(200ms).status, Status::timed_out);  // It has heard the offer, and the sender makes no call.
  dropped = {};
  const Buffer sink = Buffer::allocate(long_message);
  Request receive = started(pair.far.prepare_recv(sink));
  EXPECT_EQ(complete(receive, send).bytes, long_message);
  EXPECT_EQ(std::ranges::count(own, std::byte{}), std::ssize(own));
}

TEST_P(OnProvider, MessagesComeBeforeTheEndOfAPeerInThisProcess) {
  ASSERT_TRUE(pair.near.send("last", patience));
  pair.near.abort();
  pair.near = {};
  std::string text(4, ' ');
  (void)pair.far.send("late", patience);
  EXPECT_TRUE(pair.far.recv(text, patience));
  EXPECT_EQ(text, "last");
  EXPECT_EQ(pair.far.recv(text, patience).status, Status::disconnected);
}

TEST_P(OnProvider, AWithdrawalShowsThoughNoMessageIsReceived) {
  const Buffer target = Buffer::allocate(64);
  const Token token = pair.near.expose(target, Access::read_write);
  const Remote remote = pair.far.attach(token);
  for (int count = 0; count < 20; ++count) ASSERT_TRUE(pair.near.send("in its way", patience));
  pair.near.withdraw(token);
  std::this_thread::sleep_for(200ms);
  EXPECT_EQ(remote.write(0, "late", patience).status, Status::invalid_argument);
  EXPECT_EQ(pair.far.flush(patience), Status::ok);
}

TEST_P(OnProvider, AnAccessThatRacesAWithdrawalNeverHangs) {
  const Token token = pair.near.expose(Buffer::allocate(64), Access::read_write);
  const Remote remote = pair.far.attach(token);
  auto reading = std::async(std::launch::async, [&] {
    Status status = Status::ok;
    for (std::uint64_t word = 0; status == Status::ok;) status = remote.read(0, Block::of(word), patience).status;
    return status;
  });
  std::this_thread::sleep_for(20ms);
  pair.near.withdraw(token);
  EXPECT_THAT(reading.get(), testing::AnyOf(Status::invalid_argument, Status::disconnected));
}

TEST_P(OnProvider, AnIdleTargetRests) {
  (void)pair.near.expose(Buffer::allocate(64), Access::read);
  const std::clock_t before = std::clock();
  EXPECT_EQ(pair.near.recv({}, 500ms).status, Status::timed_out);
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 8);
}

TEST(Ofi, SignalHandlersStayTheApplications) {
  const auto handlers = [] {
    std::vector<void (*)(int)> all;
    for (int signal = 1; signal < SIGRTMIN - 2; ++signal) {
      struct sigaction action{};
      ::sigaction(signal, nullptr, &action);
      all.push_back(action.sa_handler);
    }
    return all;
  };
  std::signal(SIGINT, [](int) {});
  const auto before = handlers();
  for (const char* provider : {"tcp", "shm"}) {
    const Pair pair(address_for(provider));
    EXPECT_EQ(handlers(), before) << provider;
  }
  std::signal(SIGINT, SIG_DFL);
}

TEST(Ofi, TheFilesOfShmAreGoneOnceConnected) {
  const Pair pair(address_for("shm"));
  std::ifstream maps("/proc/self/maps");
  int mappings = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/dev/shm/hetcomm-") == std::string::npos) continue;
    EXPECT_THAT(line, testing::EndsWith("(deleted)"));
    ++mappings;
  }
  EXPECT_GE(mappings, 2);
}

TEST(Ofi, CapabilitiesFollowTheProvider) {
  const Capabilities tcp = Pair(address_for("TCP;ofi_rxm")).near.capabilities();
  EXPECT_EQ(tcp.support(Feature::peer_detection), Support::emulated);
  EXPECT_EQ(tcp.support(Feature::atomics), Support::emulated);
  EXPECT_FALSE(tcp.has(Feature::unreliable));
  EXPECT_TRUE(Pair(address_for("shm")).near.capabilities().has(Feature::peer_detection));
  EXPECT_TRUE(
      Pair(address_for("udp"), {.delivery = Delivery::unreliable}).near.capabilities().has(Feature::unreliable));
}

TEST(Ofi, AProviderOrDomainThatIsNotThereIsNamedWithTheChoices) {
  EXPECT_THAT([] { const Listener listener(address_for("pigeon")); },
              ThrowsMessage<Error>(AllOf(HasSubstr("'pigeon'"), HasSubstr("tcp;ofi_rxm"))));
  EXPECT_THAT([] { (void)connect("ofi://127.0.0.1:1?provider=tcp&domain=loft", 0s); },
              ThrowsMessage<Error>(AllOf(HasSubstr("'loft'"), HasSubstr("tcp;ofi_rxm on lo"))));
  EXPECT_THAT([] { const Listener listener("ofi://127.0.0.1:0?fabric=tcp"); },
              ThrowsMessage<Error>(HasSubstr("takes provider, domain")));
}

TEST(Ofi, AListenerNamesAProviderOnWhichThePeerDisagrees) {
  Listener listener(address_for("tcp"));
  const std::string other = listener.address().substr(0, listener.address().find('=') + 1) + "shm";
  auto connecting = std::async(std::launch::async, [&] { return connect(other, patience); });
  EXPECT_THAT([&] { (void)listener.accept(patience); }, ThrowsMessage<Error>(HasSubstr("tcp;ofi_rxm here, shm there")));
  EXPECT_THROW(connecting.get(), Error);
}

}  // namespace
}  // namespace hetcomm::test
