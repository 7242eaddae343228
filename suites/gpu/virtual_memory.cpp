#include "gpu/cuda_chunks.hpp"
#include "gpu/transfers.hpp"

namespace hetcomm::test {
namespace {

// GoogleTest runs a suite of this name first, and a process that has used CUDA cannot fork one that does.
TEST(VirtualMemoryDeathTest, ATensorThatSpansSeveralAllocationsGoesToAnotherProcess) {
  static constexpr std::size_t size = 4 * mib;
  static constexpr std::array cases{std::pair(true, Route::mapped), std::pair(false, Route::staged)};
  between_processes(
      [](Endpoint& endpoint) {
        for (const auto& [is_exportable, route] : cases) {
          const Buffer to = Buffer::allocate(size, {"cuda"});
          EXPECT_EQ(endpoint.recv(to, patience).route, route);
          EXPECT_TRUE(holds(to, 1));
        }
      },
      [](Endpoint& endpoint) {
        for (const auto& [is_exportable, route] : cases) {
          const CudaChunks memory(0, 5, is_exportable);
          const Buffer from = wrap_cuda(memory.data() + memory.chunk_size() + 512, size);
          fill(from, 1);
          EXPECT_EQ(endpoint.send(from, patience).route, route);
        }
      });
}

}  // namespace
}  // namespace hetcomm::test
