// What is particular to CUDA and HIP, on the stand-in runtime.
#include <atomic>
#include <list>

#include "gpu/transfers.hpp"
#include "memory/gpu/vendor.hpp"
#include "tests/devices/simulator.hpp"
#include "tests/devices/stand_in.hpp"

namespace hetcomm::test {
namespace {

constexpr auto wrap = GPU_JOIN(wrap_, GPU_PREFIX);

/// The application's own allocation.
std::shared_ptr<std::byte> own_memory(int device, std::size_t size) {
  void* pointer = nullptr;
  EXPECT_EQ(GPU(SetDevice)(device), GPU(Success));
  EXPECT_EQ(GPU(Malloc)(&pointer, size), GPU(Success));
  return {static_cast<std::byte*>(pointer), [](void* owned) { (void)GPU(Free)(owned); }};
}

TEST(Gpu, TheCallersDeviceAndErrorStateAreLeftAsTheyWere) {
  // CUDA tells a thread that has never used a device from one that uses the first; HIP does not.
  for (const int chosen : {std::string_view(GPU_RUNTIME) == "cuda" ? -1 : 0, 1}) {
    simulator::current_device() = chosen;
    for (const char* transport : {"thread", "tcp"}) {
      const Buffer to = Buffer::allocate(mib, {GPU_RUNTIME, 1});
      EXPECT_EQ(simulator::current_device(), chosen);
      EXPECT_TRUE(Pair(transport).move(filled(mib, {GPU_RUNTIME, 0}, 1), to).received);
      EXPECT_TRUE(holds(to, 1));
    }
    EXPECT_EQ(simulator::current_device(), chosen);
    EXPECT_EQ(GPU(GetLastError)(), GPU(Success));
  }
}

TEST(Gpu, ACopyThatIsNotReadyTakesAwayNoErrorOfTheCallers) {
  const Buffer from = filled(mib, {GPU_RUNTIME}, 1);
  const Buffer to = Buffer::allocate(mib, {GPU_RUNTIME});
  Pair pair("thread");
  simulator::set_conditions({.delay = 50ms});
  const auto error = GPU(SetDevice)(simulator::device_count);
  EXPECT_TRUE(pair.move(from, to).received);
  simulator::set_conditions({});
  // The stand-in for CUDA remembers that an event was not ready, in place of the error.
  EXPECT_EQ(GPU(GetLastError)(), std::string_view(GPU_RUNTIME) == "hip" ? error : GPU(Success));
}

TEST(Gpu, MemoryOfADeviceThatIsNotCurrentCanBeWrapped) {
  const auto memory = own_memory(1, 100);
  ASSERT_EQ(GPU(SetDevice)(0), GPU(Success));
  EXPECT_TRUE(wrap(memory.get(), 100).bytes().empty());
  EXPECT_EQ(simulator::current_device(), 0);
}

TEST(Gpu, APartOfTheApplicationsAllocationGoesToAnotherProcessAndDevice) {
  between_processes(
      [](Endpoint& endpoint) {
        const auto memory = own_memory(0, mib);
        const Buffer to = wrap(memory.get(), mib);
        EXPECT_EQ(endpoint.recv(to, patience).route, Route::mapped);
        EXPECT_TRUE(holds(to, 1));
        EXPECT_TRUE(endpoint.recv({}, patience));
      },
      [](Endpoint& endpoint) {
        const auto memory = own_memory(1, 4 * mib);
        const Buffer from = wrap(memory.get() + mib + 512, mib);
        fill(from, 1);
        EXPECT_EQ(endpoint.send(from, patience).route, Route::mapped);
        EXPECT_TRUE(endpoint.send({}, patience));
      });
}

TEST(Gpu, ManagedMemoryIsStagedBetweenProcesses) {
  static constexpr Memory managed{GPU_RUNTIME "-managed"};
  between_processes(
      [](Endpoint& endpoint) {
        const Buffer to = Buffer::allocate(mib, managed);
        EXPECT_EQ(endpoint.recv(to, patience).route, Route::staged);
        EXPECT_TRUE(holds(wrap(device_pointer(to), mib), 1));
      },
      [](Endpoint& endpoint) { EXPECT_EQ(endpoint.send(filled(mib, managed, 1), patience).route, Route::staged); });
}

TEST(Gpu, PinnedMemoryIsHostMemory) {
  const Buffer pinned = filled(mib, {GPU_RUNTIME "-pinned"}, 1);
  EXPECT_EQ(pinned.bytes().size(), mib);
  EXPECT_EQ(wrap(pinned.bytes().data(), mib).bytes().data(), pinned.bytes().data());
  const Buffer to = Buffer::allocate(mib, {GPU_RUNTIME});
  EXPECT_EQ(Pair("shm").move(pinned, to).received.route, Route::mapped);
  EXPECT_TRUE(holds(to, 1));

  simulator::set_conditions({.refuses_pinning = true});
  EXPECT_THAT([] { (void)Buffer::allocate(8, {GPU_RUNTIME "-pinned"}); }, throws(Status::failed, "cannot pin"));
  simulator::set_conditions({});
}

TEST(Gpu, AKernelGetsTheAddressThatDevicesKnowPinnedMemoryBy) {
  const Buffer pinned = Buffer::allocate(100, {GPU_RUNTIME "-pinned"});
  void* const expected = simulator::as_device_address(pinned.bytes().data() + 7);
  EXPECT_EQ(device_pointer(pinned.block(7, 1)), expected);
  EXPECT_EQ(device_pointer(wrap(pinned.bytes().data() + 7, 1)), expected);
}

TEST(Gpu, NoContextIsStartedOnADeviceThatWasNotChosen) {
  const auto memory = own_memory(1, mib);
  simulator::take_used_contexts();
  std::thread([&] {
    if (std::string_view(GPU_RUNTIME) == "hip") simulator::current_device() = 1;  // There a thread always has one.
    const Buffer pinned = Buffer::allocate(mib, {GPU_RUNTIME "-pinned", 1});
    EXPECT_TRUE(Pair("shm").move(wrap(memory.get(), mib), pinned).received);
  }).join();
  // HIP's other threads go back to device 0, which costs nothing there.
  EXPECT_EQ(simulator::take_used_contexts() & (std::string_view(GPU_RUNTIME) == "hip" ? 2U : 3U), 2U);
}

TEST(Gpu, AllEndpointsShareTwoStreamsOfTheHighestPriority) {
  const Buffer from = filled(mib, {GPU_RUNTIME}, 1);
  const Buffer to = Buffer::allocate(mib, {GPU_RUNTIME});
  std::list<Pair> pairs;
  while (pairs.size() < 5) EXPECT_TRUE(pairs.emplace_back("tcp").move(from, to).received);
  EXPECT_EQ(simulator::count_streams().ordinary, 0);
  EXPECT_LE(simulator::count_streams().urgent, 2 * simulator::device_count);
}

/// Runs on a stream of device 0 until it is destroyed.
class PersistentKernel {
 public:
  explicit PersistentKernel(bool on_default_stream) {
    EXPECT_EQ(GPU(SetDevice)(0), GPU(Success));
    if (!on_default_stream) {
      EXPECT_EQ(GPU(StreamCreateWithFlags)(&stream_, GPU(StreamNonBlocking)), GPU(Success));
    }
    simulator::enqueue_wait(stream_, &ends_, 1);
  }
  PersistentKernel(const PersistentKernel&) = delete;
  PersistentKernel& operator=(const PersistentKernel&) = delete;
  ~PersistentKernel() {
    std::atomic_ref<std::uint64_t>{ends_}.store(1);
    EXPECT_EQ(GPU(StreamSynchronize)(stream_), GPU(Success));
    if (stream_ != nullptr) (void)GPU(StreamDestroy)(stream_);
  }

 private:
  GPU(Stream_t) stream_ = nullptr;
  std::uint64_t ends_ = 0;
};

TEST(Gpu, NoCallWaitsForAKernelBecauseThePeerHasFreedABuffer) {
  between_processes(
      [](Endpoint& endpoint) {
        const Buffer to = Buffer::allocate(mib, {GPU_RUNTIME});
        for (int kind = 0; kind < 2; ++kind) ASSERT_EQ(endpoint.recv(to, patience).route, Route::mapped);
        const std::size_t before = simulator::take_counts().live;
        {
          const PersistentKernel kernel(false);
          ASSERT_TRUE(endpoint.send({}, patience));
          EXPECT_TRUE(endpoint.recv({}, patience));
          (void)endpoint.recv({}, 10ms);
          EXPECT_EQ(simulator::take_counts().live, before);
        }
        EXPECT_TRUE(comes_true([&] { return simulator::take_counts().live == before - 2; }));
      },
      [](Endpoint& endpoint) {
        std::vector from{Buffer::allocate(mib), Buffer::allocate(mib, {GPU_RUNTIME})};
        for (const Buffer& each : from) ASSERT_TRUE(endpoint.send(each, patience));
        ASSERT_TRUE(endpoint.recv({}, patience));
        from.clear();
        (void)endpoint.prepare_send(Buffer::allocate(mib));  // Sharing another tells the peer of those two.
        ASSERT_TRUE(endpoint.send({}, patience));
      });
}

TEST(Gpu, ClosingDoesNotWaitForAKernel) {
  const Buffer from = filled(mib, {GPU_RUNTIME}, 1);
  const Buffer to = Buffer::allocate(mib, {GPU_RUNTIME});
  Pair pair("tcp");
  EXPECT_TRUE(pair.move(from, to).received);
  const PersistentKernel kernel(false);
  EXPECT_NE(pair.near.close(10ms), Status::failed);
  EXPECT_NE(pair.far.close(10ms), Status::failed);
}

TEST(Gpu, AWaitForTheDefaultStreamKeepsItsTimeoutAndHasNoEffect) {
  const Buffer from = filled(100, {GPU_RUNTIME}, 1);
  const Buffer to = filled(100, {GPU_RUNTIME}, 2);
  Pair pair("thread");
  {
    const PersistentKernel kernel(true);
    EXPECT_EQ(pair.near.send(from, 10ms).status, Status::timed_out);
    EXPECT_TRUE(started(pair.near.prepare_send(from)).cancel());
    ASSERT_TRUE(pair.near.send("host", patience));
    EXPECT_EQ(pair.far.recv(to, 10ms).status, Status::timed_out);

    Request receive = started(pair.far.prepare_recv(to));
    EXPECT_EQ(pair.far.peek(10ms).status, Status::timed_out) << "that message is for the started receive";
    ASSERT_TRUE(receive.cancel());
    EXPECT_EQ(receive.wait(0s).status, Status::cancelled);
    EXPECT_EQ(pair.far.peek(patience).bytes, 4U);

    // This is how a message reaches a kernel that is waiting for it.
    receive.order_with(Stream());
    ASSERT_EQ(receive.start(), Status::ok);
    EXPECT_EQ(receive.wait(patience).bytes, 4U);
  }
  EXPECT_EQ(pair.far.peek(10ms).status, Status::timed_out);
}

TEST(Gpu, FlushAndCloseWaitForWhatWaitsForTheDefaultStream) {
  const Buffer from = filled(100, {GPU_RUNTIME}, 1);
  const Buffer target = Buffer::allocate(100);
  Pair pair("thread");
  const Remote remote = pair.near.attach(pair.far.expose(target, Access::write));
  std::optional<PersistentKernel> kernel(true);
  Request write = started(remote.prepare_write(0, from));
  EXPECT_EQ(pair.near.flush(10ms), Status::timed_out);
  EXPECT_EQ(pair.near.send("after the write", 10ms).status, Status::timed_out);
  kernel.reset();
  EXPECT_EQ(pair.near.flush(patience), Status::ok);
  EXPECT_TRUE(holds(target, 1));

  kernel.emplace(true);
  (void)started(pair.near.prepare_send(from));
  kernel.reset();
  EXPECT_EQ(pair.near.close(patience), Status::ok);
  EXPECT_EQ(pair.far.recv(target, patience).bytes, 100U);
}

TEST(Gpu, ATransferLeavesTheDefaultStreamAloneWhileAGraphIsCaptured) {
  const Buffer from = filled(100, {GPU_RUNTIME}, 1);
  Pair pair("thread");
  simulator::set_capturing(true);
  Request send = started(pair.near.prepare_send(from));
  EXPECT_EQ(send.wait(10ms).status, Status::timed_out);
  simulator::set_capturing(false);
  EXPECT_TRUE(send.wait(patience));
}

TEST(Gpu, AStreamOfAnotherDeviceIsRefused) {
  ASSERT_EQ(GPU(SetDevice)(0), GPU(Success));
  GPU(Stream_t) stream = nullptr;
  ASSERT_EQ(GPU(StreamCreateWithFlags)(&stream, GPU(StreamNonBlocking)), GPU(Success));
  ASSERT_EQ(GPU(SetDevice)(1), GPU(Success));
  EXPECT_THAT([&] { (void)GPU_JOIN(GPU_JOIN(wrap_, GPU_PREFIX), _stream)(stream); },
              throws(Status::invalid_argument, "current device, number 1"));
  EXPECT_EQ(GPU(StreamDestroy)(stream), GPU(Success));
}

TEST(Gpu, WrappingChecksThePointer) {
  const auto memory = own_memory(0, 100);
  int on_host = 0;
  EXPECT_THAT([&] { (void)wrap(&on_host, 4); }, throws(Status::invalid_argument, "Buffer::wrap"));
  EXPECT_THAT([&] { (void)wrap(nullptr, 4); }, throws(Status::invalid_argument, "null"));
  EXPECT_THAT([&] { (void)wrap(memory.get(), 101); }, throws(Status::invalid_argument, "past the end"));
  EXPECT_THAT([&] { (void)wrap(memory.get(), SIZE_MAX); }, throws(Status::invalid_argument, "past the end"));
  EXPECT_EQ(device_pointer(wrap(memory.get(), 100).block(7, 1)), memory.get() + 7);
}

}  // namespace
}  // namespace hetcomm::test
