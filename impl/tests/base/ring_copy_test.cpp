#include "base/ring_copy.hpp"

#include <array>
#include <vector>

#include <gtest/gtest.h>

#include "os/uncached.hpp"

namespace hetcomm::detail {
namespace {

std::vector<std::byte> pattern(std::size_t size) {
  std::vector<std::byte> bytes(size);
  for (std::size_t at = 0; at < size; ++at) bytes[at] = static_cast<std::byte>(at % 251 + 1);
  return bytes;
}

TEST(RingCopy, CopiesExactlyTheBytesAskedFor) {
  const std::vector<std::byte> source = pattern(8192);
  for (const auto copy : {copy_to_ring, copy_from_ring, os::copy_uncached}) {
    for (const std::size_t size : {0, 1, 63, 64, 65, 2048, 2049, 2112, 7001}) {
      for (std::size_t to = 0; to < 64; to += 7) {
        std::vector<std::byte> expected(source.size());
        std::vector<std::byte> copied(source.size());
        std::memcpy(&expected[to], &source[3], size);
        copy(&copied[to], &source[3], size);
        EXPECT_TRUE(copied == expected) << size << " bytes to " << to;
      }
    }
  }
}

TEST(CopyTrials, ALapFindsTheFastestWayWhateverTheSizeOfTheWrites) {
  for (const std::size_t size : {3 << 10, 16 << 10, 20 << 10, 64 << 10}) {
    CopyTrials trials;
    for (const auto best : {CopyTrials::uncached, CopyTrials::fetching, CopyTrials::plain}) {
      for (std::size_t place = 0; place + size <= 256 << 10; place += size) {
        if (const auto way = trials.trial_at(place)) trials.record(*way, way == best ? 1.0F : 5.0F);
      }
      EXPECT_EQ(trials.fastest_for(size), best) << size;
      EXPECT_FALSE(trials.trial_at(256 << 10));
    }
  }
}

TEST(RingWriter, GathersTheSameBytesInEachTrialAndAfterThem) {
  constexpr std::size_t piece = CopyTrials::trial_bytes;
  const std::vector<std::byte> source = pattern(4 * piece + 5);
  const std::array blocks{Block(source.data(), piece + 77), Block(&source[piece + 77], source.size() - piece - 77)};
  alignas(64) std::array<std::byte, 4 * piece> ring{};
  RingWriter writer;
  for (std::size_t at = 0; at < ring.size(); at += piece) writer.write(ring.data(), {&ring[at], piece}, blocks, at + 5);
  EXPECT_TRUE(std::ranges::equal(ring, std::span(source).subspan(5)));
}

}  // namespace
}  // namespace hetcomm::detail
