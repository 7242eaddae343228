#include <fcntl.h>
#include <sys/mman.h>

#include <filesystem>
#include <fstream>

#include "gpu/transfers.hpp"
#include "os/fd.hpp"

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
  constexpr std::size_t start = 4096 + 48;
  const std::string text = "abcdefghijklmnopqrstuvwxyz";
  for (const std::size_t word : {4, 8, 16}) {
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

// Like sysfs, the folder has each BAR's address in `resource`, and a file that maps from the start of the BAR's page.
TEST_F(MappedWindow, ABarThatStartsInsideAPageIsFoundThere) {
  std::string folder = std::filesystem::temp_directory_path() / "hetcomm-pci-XXXXXX";
  ASSERT_NE(::mkdtemp(folder.data()), nullptr);
  std::ofstream(folder + "/resource") << "0x00000000fe000000 0x00000000fe0fffff 0x0000000000040200\n"
                                         "0x00000000fe100400 0x00000000fe1004ff 0x0000000000040200\n";
  for (const auto& [name, start] : {std::pair("/resource0", 0), {"/resource1", 0x400}, {"/resource1_wc", 0x400}}) {
    std::ofstream(folder + name) << std::string(before).replace(start + 8, 4, "here");
    std::string found(4, ' ');
    EXPECT_EQ(copy(found, map_window(folder + name, 8, 4)), Status::ok);
    EXPECT_EQ(found, "here") << name;
  }
  std::filesystem::remove_all(folder);
}

TEST_F(MappedWindow, WhatCannotBeMappedIsRefusedWithTheCause) {
  const auto refused = [&](std::uint64_t offset, std::size_t size, std::size_t word, const char* cause) {
    EXPECT_THAT([&] { (void)map_window(path, offset, size, word); }, throws(Status::invalid_argument, cause));
  };
  refused(0, 64, 2, "4, 8 or 16");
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
