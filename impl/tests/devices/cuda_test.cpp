// What is particular to CUDA, on the stand-in runtime.
#include <hetcomm/topic.hpp>

#include "base/internals.hpp"
#include "gpu/cuda_chunks.hpp"
#include "gpu/transfers.hpp"
#include "memory/region.hpp"
#include "tests/devices/stand_in.hpp"

namespace hetcomm::test {
namespace {

std::optional<detail::AdapterView> view_of(const Buffer& buffer) {
  return detail::Internals::region(buffer)->export_to_adapter();
}

TEST(Cuda, AnAdapterIsOfferedMemoryByWhicheverWayItsDeviceHas) {
  for (const int device : {0, 1}) {
    const CudaChunks chunks(device, 2);
    for (const Buffer& buffer :
         {Buffer::allocate(mib, {"cuda", static_cast<unsigned>(device)}), wrap_cuda(chunks.data() + 100, 3 * mib)}) {
      const std::optional<detail::AdapterView> view = view_of(buffer);
      ASSERT_TRUE(view) << device;
      EXPECT_EQ(view.value().address, device_pointer(buffer));
      EXPECT_EQ(static_cast<bool>(view.value().dma_buf), device == 1);
    }
  }
}

TEST(Cuda, MemoryOfMoreAllocationsThanCanBeSharedIsStaged) {
  between_processes(
      [](Endpoint& endpoint) {
        const Buffer to = Buffer::allocate(mib, {"cuda"});
        for (const Route route : {Route::mapped, Route::staged}) {
          EXPECT_EQ(endpoint.recv(to, patience).route, route);
          EXPECT_TRUE(holds(to, 1));
        }
      },
      [](Endpoint& endpoint) {
        const CudaChunks chunks(0, detail::max_exported_files + 1);
        for (const std::size_t count : {detail::max_exported_files, detail::max_exported_files + 1}) {
          const Buffer whole = wrap_cuda(chunks.data(), count * chunks.chunk_size());
          const Block last = whole.block(whole.size() - mib, mib);
          fill(last, 1);
          EXPECT_TRUE(endpoint.send(last, patience));
        }
      });
}

TEST(Cuda, ATopicReachesAnotherProcessWithOrWithoutIpcHandles) {
  const std::string address = fresh_address("shm");
  between_processes(
      [&](Endpoint& endpoint) {
        Publisher publisher(address, {.size = mib, .memory = {"cuda"}});
        ASSERT_TRUE(endpoint.send({}, patience) && endpoint.recv({}, patience));
        Loan frame = publisher.loan(patience);
        fill(frame.block(), 1);
        EXPECT_TRUE(publisher.publish(std::move(frame)));
        EXPECT_TRUE(endpoint.recv({}, patience));
      },
      [&](Endpoint& endpoint) {
        ASSERT_TRUE(endpoint.recv({}, patience));
        Subscriber subscriber(address, {.memory = {"cuda"}}, patience);
        ASSERT_TRUE(endpoint.send({}, patience));
        EXPECT_EQ(subscriber.in_place(), !simulator::is_jetson());
        EXPECT_TRUE(holds(subscriber.take(patience).block(), 1));
        EXPECT_TRUE(endpoint.send({}, patience));
      });
}

}  // namespace
}  // namespace hetcomm::test
