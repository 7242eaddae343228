// Transfers among the application's own work on a GPU. A delay and a copy stand for a slow kernel, so that no compiler
// for the device is needed. This file is compiled for CUDA and for HIP.
#include <hetcomm/topic.hpp>

#include "gpu/runtime.hpp"
#include "gpu/transfers.hpp"

namespace hetcomm::test {
namespace {

constexpr Memory device{GPU_RUNTIME};
constexpr auto wrap_stream = GPU_JOIN(GPU_JOIN(wrap_, GPU_PREFIX), _stream);

void must(GPU(Error_t) code) {
  if (code != GPU(Success)) throw std::runtime_error(GPU(GetErrorString)(code));
}

void delay(GPU(Stream_t) stream) {
  const auto sleep = [](GPU(Stream_t) /*stream*/, GPU(Error_t) /*status*/, void* /*data*/) {
    std::this_thread::sleep_for(30ms);
  };
  must(GPU(StreamAddCallback)(stream, sleep, nullptr, 0));
}

void launch_copy(Block to, Block from, GPU(Stream_t) stream = nullptr) {
  must(GPU(MemcpyAsync)(device_pointer(to), device_pointer(from), to.size(), GPU(MemcpyDefault), stream));
}

void launch_slow_copy(Block to, Block from, GPU(Stream_t) stream = nullptr) {
  delay(stream);
  launch_copy(to, from, stream);
}

struct OwnStream {
  OwnStream() { must(GPU(StreamCreateWithFlags)(&handle, GPU(StreamNonBlocking))); }
  OwnStream(const OwnStream&) = delete;
  OwnStream& operator=(const OwnStream&) = delete;
  ~OwnStream() { (void)GPU(StreamDestroy)(handle); }

  /// It only polls the stream, so that one which never ends fails the check.
  [[nodiscard]] bool finishes() const {
    return comes_true([this] { return GPU(StreamQuery)(handle) == GPU(Success); });
  }

  GPU(Stream_t) handle = nullptr;
};

class OnDevice : public testing::Test {
  void SetUp() override { must(GPU(SetDevice)(0)); }
};

/// The parameters are a transport and a size.
class OnEachRoute : public OnDevice, public testing::WithParamInterface<std::tuple<const char*, std::size_t>> {
 protected:
  const std::size_t size = std::get<1>(GetParam());
  const Buffer fresh = filled(size, device, 1);
  const Buffer from = filled(size, device, 2);
  const Buffer to = filled(size, device, 3);
  const Buffer seen = filled(size, device, 4);
  Pair pair{std::get<0>(GetParam())};
};
using DefaultStream = OnEachRoute;
using GivenStream = OnEachRoute;

const auto routes = testing::Combine(testing::Values("thread", "shm", "tcp"), testing::Values(64, mib));
INSTANTIATE_TEST_SUITE_P(Routes, DefaultStream, routes);
INSTANTIATE_TEST_SUITE_P(Routes, GivenStream, routes);

TEST_P(DefaultStream, ASendHasWhatAKernelLaunchedBeforeItWrites) {
  Request receive = started(pair.far.prepare_recv(to));
  Request send = pair.near.prepare_send(from);
  launch_slow_copy(from, fresh);
  EXPECT_TRUE(pair.finish(started(std::move(send)), receive).received);
  EXPECT_TRUE(holds(to, 1));
}

TEST_P(DefaultStream, ABlockingSendHasWhatMemcpyHasYetToDeliver) {
  std::vector<std::byte> on_host(size);
  auto received = std::async(std::launch::async, [&] { return pair.far.recv(on_host, patience); });
  must(GPU(Memcpy)(device_pointer(from), pattern(size, 5).data(), size, GPU(MemcpyDefault)));
  EXPECT_TRUE(pair.near.send(from, patience));
  EXPECT_TRUE(received.get());
  EXPECT_TRUE(holds(on_host, 5));
}

TEST_P(DefaultStream, AReceiveDoesNotOverwriteWhatAKernelStillReads) {
  const Buffer on_host = filled(size, {}, 5);
  Request receive = pair.far.prepare_recv(to);
  Request send = started(pair.near.prepare_send(on_host));
  launch_slow_copy(seen, to);
  EXPECT_TRUE(pair.finish(send, started(std::move(receive))).received);
  must(GPU(StreamSynchronize)(nullptr));
  EXPECT_TRUE(holds(seen, 3));
  EXPECT_TRUE(holds(to, 5));
}

TEST_P(DefaultStream, WritesAndReadsWaitToo) {
  const Buffer target = Buffer::allocate(size);
  const Remote remote = pair.near.attach(pair.far.expose(target, Access::read_write));
  launch_slow_copy(from, fresh);
  EXPECT_TRUE(remote.write(0, from, patience));
  EXPECT_EQ(pair.near.flush(patience), Status::ok);
  launch_slow_copy(seen, to);
  EXPECT_TRUE(remote.read(0, to, patience));
  must(GPU(StreamSynchronize)(nullptr));
  EXPECT_TRUE(holds(seen, 3));
  EXPECT_TRUE(holds(to, 1));
}

TEST_P(DefaultStream, HostMessagesDoNotOvertakeOneThatWaits) {
  std::array<char, 4> second{};
  launch_slow_copy(from, fresh);
  std::array requests{started(pair.near.prepare_send(from)), started(pair.near.prepare_send("next")),
                      started(pair.far.prepare_recv(to)), started(pair.far.prepare_recv(second))};
  for (std::size_t turn = 0; turn < requests.size(); ++turn) {
    EXPECT_TRUE(wait_any(std::array{requests.data(), &requests[1], &requests[2], &requests[3]}, patience).result);
  }
  EXPECT_TRUE(holds(to, 1));
  EXPECT_EQ(std::string_view(second.data(), second.size()), "next");
}

TEST_P(GivenStream, ATransferTakesItsTurnBetweenKernelsWhileTheCpuMakesNoCall) {
  const OwnStream sending;
  const OwnStream receiving;
  const Buffer later = filled(size, device, 5);
  const Buffer result = filled(size, device, 6);
  Request send = pair.near.prepare_send(from);
  Request receive = pair.far.prepare_recv(to);
  send.order_with(wrap_stream(sending.handle));
  receive.order_with(wrap_stream(receiving.handle));
  // The second round finds the first one's message in `to`.
  for (const std::uint32_t old : {3, 1}) {
    launch_slow_copy(seen, to, receiving.handle);
    ASSERT_EQ(receive.start(), Status::ok);
    launch_copy(result, to, receiving.handle);
    launch_slow_copy(from, fresh, sending.handle);
    ASSERT_EQ(send.start(), Status::ok);
    launch_copy(from, later, sending.handle);

    ASSERT_TRUE(receiving.finishes() && sending.finishes());
    EXPECT_TRUE(holds(seen, old));
    EXPECT_TRUE(holds(result, 1));
    EXPECT_TRUE(holds(from, 5));
    EXPECT_TRUE(send.wait(0s) && receive.wait(0s));
  }
}

TEST_P(GivenStream, AnExchangeOnOneStreamIsStartedTogether) {
  const std::array<OwnStream, 2> streams;
  std::array requests{pair.near.prepare_recv(to), pair.near.prepare_send(from), pair.far.prepare_recv(seen),
                      pair.far.prepare_send(fresh)};
  for (std::size_t side = 0; side < 2; ++side) {
    const std::array both{&requests[2 * side], &requests[2 * side + 1]};
    for (Request* request : both) request->order_with(wrap_stream(streams[side].handle));
    delay(streams[side].handle);
    ASSERT_EQ(start_together(both), Status::ok);
  }
  ASSERT_TRUE(streams[0].finishes() && streams[1].finishes());
  EXPECT_TRUE(holds(to, 1) && holds(seen, 2));
}

TEST_F(OnDevice, CopyComesAfterTheDefaultStreamsWork) {
  const Buffer fresh = filled(mib, device, 1);
  const Buffer target = filled(mib, device, 2);
  launch_slow_copy(target, fresh);
  EXPECT_TRUE(holds(target, 1));
}

TEST_F(OnDevice, AFrameIsPublishedAndGivenBackAfterTheDefaultStreamsWork) {
  const Buffer fresh = filled(mib, device, 1);
  const Buffer seen = filled(mib, device, 2);
  Publisher publisher(fresh_address("shm"), {.size = mib, .memory = device});
  Subscriber on_host(publisher.address(), patience);
  Subscriber in_place(publisher.address(), {.memory = device}, patience);
  Loan frame = publisher.loan(patience);
  launch_slow_copy(frame.block(), fresh);
  ASSERT_TRUE(publisher.publish(std::move(frame)));
  EXPECT_TRUE(holds(on_host.take(patience).block(), 1));
  launch_slow_copy(seen, in_place.take(patience).block());
  EXPECT_EQ(GPU(StreamQuery)(nullptr), GPU(Success)) << "the slot was given back while it was being read";
}

TEST_F(OnDevice, PinnedMemoryCanBeGivenAStream) {
  const OwnStream stream;
  const Buffer fresh = filled(64, device, 1);
  const Buffer pinned = filled(64, {GPU_RUNTIME "-pinned"}, 2);
  Pair pair("shm");
  {
    Request send = pair.near.prepare_send(pinned.bytes());
    send.order_with(wrap_stream(stream.handle));
    launch_slow_copy(pinned, fresh, stream.handle);
    ASSERT_EQ(send.start(), Status::ok);
    EXPECT_THAT([&] { send.order_with(Stream()); }, throws(Status::busy, "wait for it first"));
  }  // A send that is destroyed goes on, from a copy.
  std::array<std::byte, 64> received{};
  EXPECT_TRUE(pair.far.recv(received, patience));
  EXPECT_TRUE(holds(received, 1));
  EXPECT_TRUE(stream.finishes());
}

TEST_F(OnDevice, AStreamGoesOnHoweverItsRequestEnds) {
  const OwnStream stream;
  const Buffer to = Buffer::allocate(64, device);
  const std::array<std::function<void(Pair&, Request&)>, 4> ends{
      [](Pair&, Request& request) { EXPECT_TRUE(request.cancel()); }, [](Pair&, Request& request) { request = {}; },
      [](Pair& pair, Request&) { pair.near.abort(); },
      [](Pair& pair, Request&) { EXPECT_EQ(pair.far.close(patience), Status::ok); }};
  for (const auto& end : ends) {
    Pair pair("tcp");
    Request receive = pair.far.prepare_recv(to);
    receive.order_with(wrap_stream(stream.handle));
    ASSERT_EQ(receive.start(), Status::ok);
    EXPECT_EQ(receive.wait(10ms).status, Status::timed_out);
    EXPECT_EQ(GPU(StreamQuery)(stream.handle), GPU(ErrorNotReady));
    end(pair, receive);
    EXPECT_TRUE(stream.finishes());
  }
}

TEST_F(OnDevice, AStreamGetsTheMessageThatADestroyedReceiveLeaves) {
  const OwnStream stream;
  const Buffer first = Buffer::allocate(64);
  const Buffer to = filled(64, device, 2);
  const Buffer seen = filled(64, device, 3);
  Pair pair("tcp");
  Request destroyed = started(pair.far.prepare_recv(first));
  Request receive = pair.far.prepare_recv(to);
  receive.order_with(wrap_stream(stream.handle));
  ASSERT_EQ(receive.start(), Status::ok);
  launch_copy(seen, to, stream.handle);
  ASSERT_TRUE(pair.near.send(filled(64, {}, 1), patience));
  ASSERT_TRUE(comes_true([&] { return pair.far.stats().received == 1; }));
  destroyed = {};
  ASSERT_TRUE(stream.finishes());
  EXPECT_TRUE(holds(seen, 1));
}

}  // namespace
}  // namespace hetcomm::test
