// What is particular to CUDA and HIP, on the stand-in runtime.
#include "memory/gpu/vendor.hpp"
#include "tests/devices/simulator.hpp"
#include "tests/devices/stand_in.hpp"
#include "tests/devices/support.hpp"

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
