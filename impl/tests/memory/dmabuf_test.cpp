// Real dma-bufs, from the kernel's vgem driver. `ci/test-rdma dmabuf` runs the cases that need it, in its guest.
#include <dlfcn.h>
#include <fcntl.h>
#include <libdrm/drm.h>
#include <linux/dma-buf.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include <atomic>

#include <hetcomm/hetcomm.h>

#include "gpu/transfers.hpp"
#include "os/fd.hpp"

namespace {

std::atomic<int> accesses_begun{0};
std::atomic<int> accesses_ended{0};
std::atomic<int> last_direction{0};
std::atomic<int> offers{0};
std::atomic<std::size_t> offered_size{0};

}  // namespace

// This stands in front of the C library's, for libhetcomm too. x86 keeps its caches in step without being told.
int counting_ioctl(int file, unsigned long request, void* argument) noexcept asm("ioctl");
[[gnu::visibility("default")]] int counting_ioctl(int file, unsigned long request, void* argument) noexcept {
  static auto* const real = reinterpret_cast<decltype(&counting_ioctl)>(::dlsym(RTLD_NEXT, "ioctl"));
  const int result = real(file, request, argument);
  if (request == DMA_BUF_IOCTL_SYNC && result == 0) {
    const auto flags = static_cast<const dma_buf_sync*>(argument)->flags;
    ++((flags & DMA_BUF_SYNC_END) != 0 ? accesses_ended : accesses_begun);
    last_direction = static_cast<int>(flags & DMA_BUF_SYNC_RW);
  }
  return result;
}

// And this in front of libibverbs's. Soft-RoCE takes no dma-buf, so it too refuses.
extern "C" [[gnu::visibility("default")]] void* ibv_reg_dmabuf_mr(void* /*domain*/, std::uint64_t offset,
                                                                  std::size_t size, std::uint64_t address, int file,
                                                                  int /*access*/) {
  struct statfs system{};
  const bool is_well_formed =
      ::fstatfs(file, &system) == 0 && system.f_type == DMA_BUF_MAGIC && (offset - address) % 4096 == 0;
  offers += is_well_formed ? 1 : 0;
  offered_size = size;
  errno = EOPNOTSUPP;
  return nullptr;
}

namespace hetcomm::test {
namespace {

void must(int result, const char* action) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), action);
}

/// What a camera's driver would hand over, seen from its side.
class Frame {
 public:
  explicit Frame(std::size_t size, bool is_writable = true) : size_(size) {
    must(device_.get(), "open vgem");
    drm_mode_create_dumb made{.height = static_cast<std::uint32_t>(size / kib), .width = kib, .bpp = 8};
    must(::ioctl(device_.get(), DRM_IOCTL_MODE_CREATE_DUMB, &made), "create a buffer");
    drm_prime_handle prime{.handle = handle_ = made.handle, .flags = DRM_CLOEXEC | (is_writable ? DRM_RDWR : 0U)};
    must(::ioctl(device_.get(), DRM_IOCTL_PRIME_HANDLE_TO_FD, &prime), "export a buffer");
    file = os::Fd(prime.fd);
    drm_mode_map_dumb place{.handle = handle_};
    must(::ioctl(device_.get(), DRM_IOCTL_MODE_MAP_DUMB, &place), "find a buffer");
    bytes_ = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, device_.get(), static_cast<off_t>(place.offset));
    must(bytes_ == MAP_FAILED ? -1 : 0, "map a buffer");
  }
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame() { ::munmap(bytes_, size_); }

  [[nodiscard]] Buffer wrap() const { return wrap_dmabuf(file.get(), size_); }
  [[nodiscard]] Block bytes() const { return {bytes_, size_}; }

  /// Tells the kernel that a device is using it. vgem ends that by itself after ten seconds.
  void begin_work(bool writes) {
    std::array<std::uint32_t, 4> request{handle_, writes ? 1U : 0U};
    must(::ioctl(device_.get(), DRM_IOWR(DRM_COMMAND_BASE + 1, decltype(request)), &request), "attach a fence");
    fence_ = request[2];
  }
  void end_work() const {
    std::array<std::uint32_t, 2> request{fence_};
    must(::ioctl(device_.get(), DRM_IOW(DRM_COMMAND_BASE + 2, decltype(request)), &request), "signal a fence");
  }

  os::Fd file;

 private:
  os::Fd device_{::open("/dev/dri/card0", O_RDWR | O_CLOEXEC)};
  std::size_t size_;
  std::uint32_t handle_ = 0;
  std::uint32_t fence_ = 0;
  void* bytes_ = nullptr;
};

TEST(DmaBufRefusal, OfWhatIsNone) {
  const os::Fd file(::memfd_create("plain", MFD_CLOEXEC));
  EXPECT_THAT([&] { (void)wrap_dmabuf(file.get(), 1); }, throws(Status::invalid_argument, "not a dma-buf"));
  EXPECT_THAT([] { (void)wrap_dmabuf(-1, 1); }, throws(Status::invalid_argument, "descriptor -1 is not open"));
}

TEST(Vgem, AFrameGoesToAnotherProcessByItsDescriptor) {
  between_processes(
      [](Endpoint& endpoint) {
        const Frame frame(mib);
        EXPECT_EQ(endpoint.recv(frame.wrap(), patience).route, Route::mapped);
        EXPECT_TRUE(holds(frame.bytes(), 1));
        EXPECT_EQ(accesses_begun, 2) << "one copy, from the sender's frame to this one";
        EXPECT_EQ(accesses_ended, 2);
      },
      [](Endpoint& endpoint) {
        const Frame frame(2 * mib, false);
        fill(Block(frame.bytes().bytes().subspan(100, mib)), 1);
        EXPECT_EQ(endpoint.send(frame.wrap().block(100, mib), patience).route, Route::mapped);
        EXPECT_EQ(accesses_begun, 0);
      });
}

TEST(Vgem, AFrameTakesEveryTransportAndMeetsHostMemory) {
  for (const char* transport : {"thread", "shm", "tcp", "verbs://127.0.0.1:0"}) {
    Pair pair(transport);
    for (const std::size_t size : {kib, 300 * kib}) {
      const Frame from(size);
      const Frame to(size);
      const Buffer between = Buffer::allocate(size);
      fill(from.bytes(), 1);
      EXPECT_TRUE(pair.move(from.wrap(), between).received) << transport;
      EXPECT_TRUE(pair.move(between, to.wrap()).received) << transport;
      EXPECT_TRUE(holds(to.bytes(), 1)) << transport;
      EXPECT_EQ(accesses_begun, accesses_ended);
    }
  }
}

TEST(Vgem, AProgramInCWrapsAFrame) {
  const Frame frame(kib);
  hetcomm_buffer* buffer = nullptr;
  ASSERT_EQ(hetcomm_buffer_wrap_dmabuf(frame.file.get(), kib, &buffer), HETCOMM_OK);
  const hetcomm_block from{"frame", 6};
  const hetcomm_block to{.size = 6, .owner = buffer};
  EXPECT_EQ(hetcomm_copy(&to, &from), HETCOMM_OK);
  EXPECT_STREQ(reinterpret_cast<const char*>(frame.bytes().bytes().data()), "frame");
  hetcomm_buffer_destroy(buffer);
}

TEST(Vgem, TheKernelIsToldWhichWayEachCopyGoes) {
  std::optional<Frame> frame(4 * kib);
  const Buffer buffer = frame->wrap();
  frame.reset();  // The Buffer has a descriptor of its own.
  fill(buffer, 1);
  EXPECT_EQ(last_direction, DMA_BUF_SYNC_RW);
  EXPECT_TRUE(holds(buffer, 1));
  EXPECT_EQ(last_direction, DMA_BUF_SYNC_READ);
}

TEST(Vgem, ATransferWaitsForTheDevicesThatUseAFrame) {
  Frame frame(4 * kib);
  const Buffer buffer = frame.wrap();
  std::vector<std::byte> received(buffer.size());
  Pair pair("thread");

  frame.begin_work(true);
  Request send = started(pair.near.prepare_send(buffer));
  EXPECT_EQ(send.wait(10ms).status, Status::timed_out);
  fill(frame.bytes(), 1);
  frame.end_work();
  EXPECT_TRUE(send.wait(patience) && pair.far.recv(received, patience));
  EXPECT_TRUE(holds(received, 1));

  frame.begin_work(false);
  EXPECT_TRUE(pair.near.send(buffer, 1s)) << "two may read at once";
  EXPECT_EQ(pair.far.recv(buffer, 10ms).status, Status::timed_out);
  frame.end_work();
  EXPECT_TRUE(pair.far.recv(buffer, patience));
}

TEST(Vgem, AReadOnlyOneIsNeverWritten) {
  const Frame frame(4 * kib, false);
  Pair pair("thread");
  EXPECT_EQ(pair.far.recv(frame.wrap(), 0s).status, Status::invalid_argument);
  EXPECT_THAT([&] { (void)pair.far.expose(frame.wrap(), Access::read_write); },
              throws(Status::invalid_argument, "read-only"));
  EXPECT_THAT([&] { (void)wrap_dmabuf(frame.file.get(), 4 * kib + 1); }, throws(Status::invalid_argument, "has 4096"));
}

TEST(Vgem, AnAdapterIsOfferedTheDescriptor) {
  const Frame frame(300 * kib);
  Pair pair("verbs://127.0.0.1:0");
  const int before = offers;
  (void)pair.near.prepare_send(frame.wrap());
  EXPECT_EQ(offers, before + 1);
  EXPECT_EQ(offered_size, 300 * kib);
}

}  // namespace
}  // namespace hetcomm::test
