#include <fcntl.h>
#include <sys/mman.h>

#include "os/fd.hpp"
#include "tests/devices/support.hpp"

namespace hetcomm::test {
namespace {

class MappedWindow : public testing::Test {
 protected:
  static constexpr std::size_t file_size = 3 * 4096;

  void SetUp() override { ASSERT_EQ(::write(file.get(), before.data(), file_size), file_size); }

  [[nodiscard]] std::string contents() const {
    std::string bytes(file_size, '\0');
    EXPECT_EQ(::pread(file.get(), bytes.data(), file_size, 0), file_size);
    return bytes;
  }

  const os::Fd file{::memfd_create("window", MFD_CLOEXEC)};
  const std::string path = "/proc/self/fd/" + std::to_string(file.get());
  const std::string before = std::string(file_size, '.');
};

TEST_F(MappedWindow, EveryAlignmentAndLengthTouchesOnlyItsOwnBytes) {
  constexpr std::size_t start = 4096 + 24;
  const std::string text = "abcdefghijklmnopqrstuvwxyz";
  for (const std::size_t word : {4, 8}) {
    const Buffer window = map_window(path, start, 64, word);
    EXPECT_TRUE(window.bytes().empty());
    EXPECT_EQ(device_pointer(window), nullptr);
    for (std::size_t offset = 0; offset <= 2 * word; ++offset) {
      for (std::size_t size = 1; size <= text.size(); ++size) {
        ASSERT_EQ(copy(window.block(offset, size), Block(text).first(size)), Status::ok);
        ASSERT_EQ(contents(), std::string(before).replace(start + offset, size, text, 0, size));
        std::string back(size, ' ');
        ASSERT_EQ(copy(back, window.block(offset, size)), Status::ok);
        ASSERT_EQ(back, text.substr(0, size));
        ASSERT_EQ(copy(window, Block(before).first(64)), Status::ok);
      }
    }
  }
}

TEST_F(MappedWindow, AMessageGoesFromOneWindowToAnother) {
  const Buffer from = map_window(path, 0, 4096);
  fill(from, 1);
  for (const char* transport : {"thread", "tcp"}) {
    const Buffer to = map_window(path, 8192, 4096, 8);
    fill(to, 0);
    EXPECT_EQ(Pair(transport).move(from, to).received.route, Route::staged);
    EXPECT_EQ(contents().substr(8192), contents().substr(0, 4096));
    EXPECT_TRUE(holds(to, 1));
  }
}

TEST_F(MappedWindow, WhatCannotBeMappedIsRefusedWithTheCause) {
  const auto refused = [&](std::uint64_t offset, std::size_t size, std::size_t word, const char* cause) {
    EXPECT_THAT([&] { (void)map_window(path, offset, size, word); }, throws(Status::invalid_argument, cause));
  };
  refused(0, 64, 2, "4 or 8");
  refused(4, 64, 8, "multiples of 8");
  refused(0, 6, 4, "multiples of 4");
  refused(0, 0, 4, "above 0");
  refused(4096, file_size, 4, "the file has 12288");
  refused(UINT64_MAX - 7, 64, 4, "largest offset");
  EXPECT_THAT([] { (void)map_window("/absent/uio0", 0, 64); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("open /absent/uio0")));
  EXPECT_THAT([] { (void)map_window("/dev/null", 0, 64); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("of /dev/null")));
}

}  // namespace
}  // namespace hetcomm::test
