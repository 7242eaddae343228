// What is particular to Level Zero, on the stand-in driver.
#include <hetcomm/hetcomm.h>
#include <hetcomm/ze.hpp>

#include "gpu/transfers.hpp"

namespace hetcomm::test {
namespace {

/// The application's own allocation.
class OwnMemory {
 public:
  OwnMemory(std::size_t size, bool for_export) {
    const ze_external_memory_export_desc_t as_dma_buf{ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC, nullptr,
                                                      ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF};
    const ze_device_mem_alloc_desc_t wanted{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
                                            for_export ? &as_dma_buf : nullptr};
    EXPECT_EQ(::zeMemAllocDevice(place.context, &wanted, size, 0, place.device, &start_), ZE_RESULT_SUCCESS);
  }
  OwnMemory(const OwnMemory&) = delete;
  OwnMemory& operator=(const OwnMemory&) = delete;
  ~OwnMemory() { ::zeMemFree(place.context, start_); }

  [[nodiscard]] Buffer wrap(std::size_t offset, std::size_t size) const {
    return wrap_ze(place.context, static_cast<std::byte*>(start_) + offset, size);
  }

  const ZePlace place = ze_place(Buffer::allocate(1, {"ze", 1}));

 private:
  void* start_ = nullptr;
};

TEST(LevelZero, APartOfTheApplicationsAllocationIsSharedOnlyIfItsDmaBufIsItsOwn) {
  between_processes(
      [](Endpoint& endpoint) {
        for (const Route route : {Route::mapped, Route::staged}) {
          const Buffer to = Buffer::allocate(mib, {"ze"});
          EXPECT_EQ(endpoint.recv(to, patience).route, route);
          EXPECT_TRUE(holds(to, 1));
        }
      },
      [](Endpoint& endpoint) {
        for (const bool for_export : {true, false}) {
          const OwnMemory memory(2 * mib, for_export);
          const Buffer from = memory.wrap(512, mib);
          fill(from, 1);
          EXPECT_TRUE(endpoint.send(from, patience));
        }
      });
}

TEST(LevelZero, MemoryIsAllocatedWhereTheApplicationSays) {
  const ZePlace place = OwnMemory(1, false).place;
  EXPECT_EQ(ze_place(allocate_ze(place.context, place.device, 8)).device, place.device);
  EXPECT_THAT([&] { (void)allocate_ze(place.context, nullptr, 8); }, throws(Status::invalid_argument, "null"));
  EXPECT_THAT([] { (void)ze_place("text"); }, throws(Status::invalid_argument, "host memory"));
}

TEST(LevelZero, ProgramsInCAllocateAndWrapIt) {
  const ZePlace place = OwnMemory(1, false).place;
  hetcomm_buffer* allocated = nullptr;
  hetcomm_buffer* wrapped = nullptr;
  void* pointer = nullptr;
  ASSERT_EQ(hetcomm_buffer_allocate_ze(place.context, place.device, 8, &allocated), HETCOMM_OK);
  const hetcomm_block whole{.size = 8, .owner = allocated};
  ASSERT_EQ(hetcomm_device_pointer(&whole, &pointer), HETCOMM_OK);
  ASSERT_EQ(hetcomm_buffer_wrap_ze(place.context, pointer, 8, &wrapped), HETCOMM_OK);

  std::array<char, 8> text{};
  const hetcomm_block from{"on card", 8};
  const hetcomm_block same{.size = 8, .owner = wrapped};
  const hetcomm_block back{text.data(), 8};
  EXPECT_EQ(hetcomm_copy(&whole, &from), HETCOMM_OK);
  EXPECT_EQ(hetcomm_copy(&back, &same), HETCOMM_OK);
  EXPECT_STREQ(text.data(), "on card");
  hetcomm_buffer_destroy(wrapped);
  hetcomm_buffer_destroy(allocated);
}

TEST(LevelZero, WrappingChecksThePointer) {
  const OwnMemory memory(100, false);
  int on_host = 0;
  EXPECT_THAT([&] { (void)wrap_ze(memory.place.context, &on_host, 4); },
              throws(Status::invalid_argument, "Buffer::wrap"));
  EXPECT_THAT([&] { (void)wrap_ze(nullptr, &on_host, 4); }, throws(Status::invalid_argument, "null"));
  EXPECT_THAT([&] { (void)memory.wrap(1, 100); }, throws(Status::invalid_argument, "past the end"));
  EXPECT_TRUE(memory.wrap(1, 99).bytes().empty());

  const ze_host_mem_alloc_desc_t wanted{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
  void* pinned = nullptr;
  ASSERT_EQ(::zeMemAllocHost(memory.place.context, &wanted, 8, 0, &pinned), ZE_RESULT_SUCCESS);
  EXPECT_EQ(wrap_ze(memory.place.context, pinned, 8).bytes().data(), pinned);
  ::zeMemFree(memory.place.context, pinned);
}

}  // namespace
}  // namespace hetcomm::test
