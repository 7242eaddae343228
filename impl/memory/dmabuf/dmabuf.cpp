// A dma-buf: memory that a camera, a codec, a GPU or an FPGA shares by a descriptor. The CPU copies it through a
// mapping, and tells the kernel before and after, which keeps the caches in step with the devices.
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include <cstring>

#include <hetcomm/device.hpp>

#include "base/wire.hpp"
#include "memory/device.hpp"
#include "os/poll.hpp"
#include "os/system.hpp"

namespace hetcomm {
namespace detail {
namespace {

/// What a DeviceHandle holds. The descriptor says the rest.
struct Handle {
  std::array<char, 8> runtime{"dmabuf"};

  static constexpr std::size_t wire_size = sizeof(DeviceHandle);
  void fields(auto& io) { io(runtime); }
};

/// The work of devices that the kernel has noted on a dma-buf: that which writes it, or with `POLLOUT`, all.
class ImplicitFence final : public Fence {
 public:
  ImplicitFence(int file, short event) noexcept : watch_{file, event, 0} {}

  CopyState test() noexcept override {
    if (!os::poll_until({&watch_, 1}, {})) return CopyState::running;
    return (watch_.revents & watch_.events) != 0 ? CopyState::done : CopyState::failed;
  }
  bool wait() noexcept override {
    return os::wait_for(watch_.fd, watch_.events, os::never) && test() == CopyState::done;
  }

 private:
  pollfd watch_;
};

class DmaBufRegion final : public Region {
 public:
  /// Throws Error.
  static std::shared_ptr<DmaBufRegion> open(int file, std::size_t size);

  DmaBufRegion(std::shared_ptr<Device> device, os::Fd file, std::size_t size, bool is_writable)
      : Region(no_address(), size, std::move(device), Lifetime::owned),
        file_(std::move(file)),
        mapping_(file_.get(), size, is_writable ? PROT_READ | PROT_WRITE : PROT_READ),
        is_writable_(is_writable) {}

  [[nodiscard]] bool is_read_only() const noexcept { return !is_writable_; }

  std::unique_ptr<Fence> pending_work(bool is_written) override {
    const short event = is_written ? POLLOUT : POLLIN;
    if (ImplicitFence(file_.get(), event).test() == CopyState::done) return nullptr;
    return std::make_unique<ImplicitFence>(file_.get(), event);
  }

  std::optional<Exported> export_to_process() noexcept override try {
    Exported exported{encode(Handle()), nullptr};
    exported.files.push_back(os::duplicate(file_.get()));
    return exported;
  } catch (const std::exception&) {
    return std::nullopt;
  }

  std::optional<AdapterView> export_to_adapter() noexcept override try {
    // A transport registers its buffers for writing.
    if (is_read_only()) return std::nullopt;
    return AdapterView{.runtime = AdapterView::Runtime::dma_buf, .dma_buf = os::duplicate(file_.get())};
  } catch (const std::exception&) {
    return std::nullopt;
  }

  /// `flags` are those of DMA_BUF_IOCTL_SYNC.
  [[nodiscard]] bool synchronize(std::uint64_t flags) const noexcept {
    dma_buf_sync request{flags};
    while (::ioctl(file_.get(), DMA_BUF_IOCTL_SYNC, &request) != 0) {
      if (!os::would_block(errno)) return false;
    }
    return true;
  }
  [[nodiscard]] std::byte* mapped() const noexcept { return mapping_.bytes().data(); }

 private:
  os::Fd file_;
  os::Mapping mapping_;
  bool is_writable_;
};

/// The CPU's use of one end of a copy.
class CpuAccess {
 public:
  CpuAccess(const Block& block, bool is_written) noexcept
      : region_(Internals::on_device(block) ? static_cast<const DmaBufRegion*>(Internals::region(block)) : nullptr),
        // The bytes around a part that is written share its cache lines, so those must be fresh too.
        direction_(is_written ? DMA_BUF_SYNC_RW : DMA_BUF_SYNC_READ) {
    if (region_ == nullptr) {
      bytes_ = Internals::address(block);
    } else if (!(is_written && region_->is_read_only()) && region_->synchronize(DMA_BUF_SYNC_START | direction_)) {
      bytes_ = region_->mapped() + offset_of(block);
    }
  }

  /// Null if the kernel has refused.
  [[nodiscard]] std::byte* bytes() const noexcept { return bytes_; }
  /// False if it never began, or the kernel refuses now.
  [[nodiscard]] bool end() const noexcept {
    return bytes_ != nullptr && (region_ == nullptr || region_->synchronize(DMA_BUF_SYNC_END | direction_));
  }

 private:
  const DmaBufRegion* region_;
  std::uint64_t direction_;
  std::byte* bytes_ = nullptr;
};

class DmaBufQueue final : public CpuCopyQueue {
 public:
  bool start(std::size_t /*slot*/, const Block& to, const Block& from) noexcept override {
    const CpuAccess source(from, false);
    const CpuAccess target(to, true);
    if (source.bytes() != nullptr && target.bytes() != nullptr) std::memmove(target.bytes(), source.bytes(), to.size());
    const bool is_written = target.end();
    return source.end() && is_written;
  }
};

/// Stands for every dma-buf.
class DmaBufDevice final : public Device {
 public:
  DmaBufDevice() noexcept : Device("dmabuf") {}

  std::unique_ptr<CopyQueue> open_queue(Direction /*direction*/) override { return std::make_unique<DmaBufQueue>(); }

  std::shared_ptr<Region> import(const DeviceHandle& handle, std::span<const os::Fd> files,
                                 std::size_t size) noexcept override try {
    if (decode<Handle>(handle).runtime != Handle().runtime || files.size() != 1) return nullptr;
    return DmaBufRegion::open(files.front().get(), size);
  } catch (const std::exception&) {
    return nullptr;
  }
};

std::shared_ptr<DmaBufRegion> DmaBufRegion::open(int file, std::size_t size) {
  const std::string name = "descriptor " + std::to_string(file);
  struct statfs system{};
  if (::fstatfs(file, &system) != 0) throw Error(Status::invalid_argument, name + " is not open");
  if (system.f_type != DMA_BUF_MAGIC) {
    throw Error(Status::invalid_argument, name + " is not a dma-buf; for a device's own file, use map_window");
  }
  const off_t whole = ::lseek(file, 0, SEEK_END);
  if (size == 0 || whole < 0 || size > static_cast<std::uint64_t>(whole)) {
    throw Error(Status::invalid_argument,
                "cannot wrap " + std::to_string(size) + " bytes of a dma-buf that has " + std::to_string(whole));
  }
  static const auto device = std::make_shared<DmaBufDevice>();
  os::Fd own = os::checked(::fcntl(file, F_DUPFD_CLOEXEC, 0), "keep a dma-buf");
  const bool is_writable = (::fcntl(file, F_GETFL) & O_ACCMODE) == O_RDWR;
  try {
    return std::make_shared<DmaBufRegion>(device, std::move(own), size, is_writable);
  } catch (const Error& error) {
    throw Error(error.status(), "the driver of that dma-buf does not let the CPU map it: " + std::string(error.what()));
  }
}

}  // namespace
}  // namespace detail

Buffer wrap_dmabuf(int fd, std::size_t size) {
  const auto region = detail::DmaBufRegion::open(fd, size);
  const Buffer buffer = detail::Internals::buffer(region);
  return region->is_read_only() ? detail::Internals::as_read_only(buffer) : buffer;
}

}  // namespace hetcomm
