#include "base/blocks.hpp"

#include <vector>

#include <gtest/gtest.h>

namespace hetcomm::detail {
namespace {

TEST(MoveBytes, IsMemmoveAtAnyAlignmentAndOverlap) {
  constexpr std::size_t from = 10000;
  std::vector<std::byte> original(3 * from);
  for (std::size_t at = 0; at < original.size(); ++at) original[at] = static_cast<std::byte>(at % 251);
  for (const std::size_t size : {0, 2048, 2049, 4096, 7001}) {
    for (const std::size_t to : {0, 1, 9999, 10000, 10001, 12049, 17001, 20000}) {
      std::vector<std::byte> expected = original;
      std::vector<std::byte> moved = original;
      std::memmove(&expected[to], &expected[from], size);
      move_bytes(&moved[to], &moved[from], size);
      EXPECT_TRUE(moved == expected) << size << " bytes to " << to;
    }
  }
}

}  // namespace
}  // namespace hetcomm::detail
