// A mapped window: memory behind a bus that takes only whole, aligned words, which memcpy does not promise.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include <hetcomm/device.hpp>

#include "memory/device.hpp"
#include "memory/window/page_offset.hpp"
#include "memory/window/wide_word.hpp"
#include "os/fences.hpp"
#include "os/system.hpp"

namespace hetcomm {
namespace detail {
namespace {

template <class Word>
void load_words(std::byte* to, const volatile void* window, std::size_t offset, std::size_t size) noexcept {
  os::device_fence();  // A streaming load must not be served from a line that an earlier copy fetched.
  const std::size_t first = offset / sizeof(Word);
  const volatile Word* word = static_cast<const volatile Word*>(window) + first;
  for (std::size_t skip = offset % sizeof(Word); size != 0; skip = 0) {
    const Word value = load_word(word++);
    const std::size_t count = std::min(size, sizeof(Word) - skip);
    if (count == sizeof(Word)) [[likely]] {
      std::memcpy(to, &value, sizeof(Word));
    } else {
      std::memcpy(to, reinterpret_cast<const std::byte*>(&value) + skip, count);
    }
    to += count;
    size -= count;
  }
}

/// `edges` is held while a word is changed in part, since the rest of it may be another thread's.
template <class Word>
void store_words(volatile void* window, std::size_t offset, const std::byte* from, std::size_t size,
                 std::mutex& edges) noexcept {
  const std::size_t first = offset / sizeof(Word);
  volatile Word* word = static_cast<volatile Word*>(window) + first;
  for (std::size_t skip = offset % sizeof(Word); size != 0; skip = 0, ++word) {
    const std::size_t count = std::min(size, sizeof(Word) - skip);
    Word value{};
    if (count == sizeof(Word)) [[likely]] {
      std::memcpy(&value, from, sizeof(Word));
      *word = value;
    } else {
      const std::scoped_lock lock(edges);
      value = *word;
      std::memcpy(reinterpret_cast<std::byte*>(&value) + skip, from, count);
      *word = value;
    }
    from += count;
    size -= count;
  }
  // Stores may linger in the CPU's write-combining buffers, and then on the bus. A load follows them there (R4).
  os::device_fence();
  [[maybe_unused]] const Word last = *(word - 1);
}

class WindowRegion final : public Region {
 public:
  /// `hidden` is from `offset_in_page`.
  WindowRegion(std::shared_ptr<Device> device, const os::Fd& file, const std::string& path, std::uint64_t offset,
               std::size_t hidden, std::size_t size, std::size_t word)
      : Region(no_address(), size, std::move(device), Lifetime::owned),
        lead_(offset % static_cast<std::size_t>(::getpagesize()) + hidden),
        word_(word),
        mapping_(::mmap(nullptr, lead_ + size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(),
                        static_cast<off_t>(offset + hidden - lead_))) {
    if (mapping_ == MAP_FAILED) {
      os::throw_error("map " + std::to_string(size) + " bytes at offset " + std::to_string(offset) + " of " + path);
    }
  }
  ~WindowRegion() override { ::munmap(mapping_, lead_ + size()); }

  void load(std::span<std::byte> to, std::size_t offset) const noexcept {
    with_word([&](auto word) { load_words<decltype(word)>(to.data(), mapping_, lead_ + offset, to.size()); });
  }
  void store(std::size_t offset, std::span<const std::byte> from) noexcept {
    with_word(
        [&](auto word) { store_words<decltype(word)>(mapping_, lead_ + offset, from.data(), from.size(), edges_); });
  }

 private:
  void with_word(auto use) const noexcept {
    if (word_ == sizeof(std::uint32_t)) return use(std::uint32_t{});
    word_ == sizeof(std::uint64_t) ? use(std::uint64_t{}) : use(WideWord{});
  }

  std::size_t lead_;
  std::size_t word_;
  void* mapping_;
  std::mutex edges_;
};

class WindowQueue final : public CpuCopyQueue {
 public:
  bool start(std::size_t /*slot*/, const Block& to, const Block& from) noexcept override {
    if (Internals::on_device(to)) {
      window_of(to).store(offset_of(to), from.bytes());
    } else {
      window_of(from).load(to.bytes(), offset_of(from));
    }
    return true;
  }

 private:
  static WindowRegion& window_of(const Block& block) noexcept {
    return static_cast<WindowRegion&>(*Internals::region(block));
  }
};

/// Stands for every window.
class WindowDevice final : public Device {
 public:
  WindowDevice() noexcept : Device("window") {}
  std::unique_ptr<CopyQueue> open_queue(Direction /*direction*/) override { return std::make_unique<WindowQueue>(); }
  [[nodiscard]] bool reaches(const Device& /*other*/) const noexcept override { return false; }
};

}  // namespace
}  // namespace detail

Buffer map_window(const std::string& path, std::uint64_t offset, std::size_t size, std::size_t word) {
  const auto refusal = [&](const std::string& why) {
    return Error(Status::invalid_argument, "cannot map a window of " + path + ": " + why);
  };
  if (word != 4 && word != 8 && word != 16) throw refusal("a word is 4, 8 or 16 bytes");
  if (size == 0 || offset % word != 0 || size % word != 0) {
    throw refusal("its offset and its size must be multiples of " + std::to_string(word) + ", and the size above 0");
  }
  if (size > INT64_MAX || offset > INT64_MAX - size) throw refusal("it ends past the largest offset of any file");

  // O_SYNC asks /dev/mem and its like for a mapping that is not cached.
  const os::Fd file(::open(path.c_str(), O_RDWR | O_SYNC | O_CLOEXEC | O_NOCTTY));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) os::throw_error("open " + path);
  // Past the end of a plain file or a BAR, a load would raise SIGBUS. A character device refuses in mmap.
  if (S_ISREG(status.st_mode) && offset + size > static_cast<std::uint64_t>(status.st_size)) {
    throw refusal("it would end at byte " + std::to_string(offset + size) + ", and the file has " +
                  std::to_string(status.st_size));
  }
  const std::size_t hidden = detail::offset_in_page(path, status, offset);
  if (hidden % word != 0) throw refusal("the device's memory does not start at a multiple of " + std::to_string(word));
  static const auto device = std::make_shared<detail::WindowDevice>();
  return detail::Internals::buffer(
      std::make_shared<detail::WindowRegion>(device, file, path, offset, hidden, size, word));
}

}  // namespace hetcomm
