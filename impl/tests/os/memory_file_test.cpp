#include "os/memory_file.hpp"

#include <bit>
#include <fstream>

#include <gtest/gtest.h>

#include "os/shared_memory.hpp"

namespace hetcomm::os {
namespace {

constexpr std::size_t kib = 1024, mib = 1024 * kib;

TEST(HugePages, TheirSizeFollowsThatOfAPage) {
  EXPECT_EQ(alignment_for(mib, 4 * kib), 0);
  EXPECT_EQ(alignment_for(1024 * mib, 4 * kib), 2 * mib);
  EXPECT_EQ(alignment_for(30 * mib, 16 * kib), 2 * mib);
  EXPECT_EQ(alignment_for(32 * mib, 16 * kib), 32 * mib);
  EXPECT_EQ(alignment_for(32 * mib, 64 * kib), 2 * mib);
  EXPECT_EQ(alignment_for(512 * mib, 64 * kib), 512 * mib);
}

TEST(HugePages, SharedMemoryStartsOnOneOfThisKernels) {
  std::size_t size = 0;
  if (!(std::ifstream("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size") >> size)) GTEST_SKIP() << "there are none";
  EXPECT_EQ(alignment_for(size, page_size()), size);
  const auto [memory, file] = SharedMemory::create_sparse(size);
  EXPECT_EQ(std::bit_cast<std::uintptr_t>(memory->bytes().data()) % size, 0);
}

}  // namespace
}  // namespace hetcomm::os
