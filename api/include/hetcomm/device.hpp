// Memory on GPUs and FPGAs. It goes into the same calls as any other; see docs/reference/memory.md.
//
// A transfer waits for the work that its memory's default stream has; for other streams, see `Request::order_with`.
// Work launched after a receive has ended sees the message (R4).
//
// A device's copy goes on between calls, but the next step waits for a call or for `Progress::thread`. A blocking call,
// `cancel`, `close` and a request's destructor wait for the copies that have begun. A receive into host memory may end
// before an earlier one whose device is still copying. Destroying a started send of wrapped device memory waits for it.
//
// Every call leaves the thread's current device or context as it was. The first copy between two GPUs of one process
// enables peer access between them. The first message from a host Buffer to a device pins all of it, whatever the
// timeout. Device memory is really freed only once a `shm` peer that has opened it has made a further call or closed,
// and once an RDMA endpoint that has registered it registers another buffer or closes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <hetcomm/buffer.hpp>
#include <hetcomm/result.hpp>

namespace hetcomm {

/// A line on each device that has memory of this kind, in the order of `Memory::device`. Never empty: with no driver or
/// no device, it throws Error with `unsupported` and the reason.
[[nodiscard]] HETCOMM_API std::vector<std::string> list_devices(std::string_view kind);

/// Copies between blocks of one size and of any kinds, which must not overlap, and waits until that is done.
/// Like a transfer, it comes after the default stream's work.
[[nodiscard]] HETCOMM_API Status copy(Block to, Block from) noexcept;

/// Where a block of CUDA, HIP, SYCL or OpenCL SVM memory starts, for a kernel. For pinned memory, the address that
/// devices know it by, which may not be the CPU's; for other host memory, its address.
/// Null where there is no pointer: a `cl_mem`, or a mapped window.
[[nodiscard]] HETCOMM_API void* device_pointer(Block block) noexcept;

/// The application's own device, managed or pinned memory, which must outlive the Buffer and its copies. The runtime
/// is asked which of those it is, and on which device. Both throw Error.
/// Another process opens CUDA memory by an IPC handle. Memory from `cuMemCreate` goes by descriptors, if it was made
/// for that and spans at most 128 allocations of one size. A Jetson has no IPC handles, so there `Buffer::allocate`
/// makes that kind, and memory from `cudaMalloc` is staged. Older HIP runtimes let any call overwrite the thread's last
/// error, so check `hipGetLastError` before you call the library.
[[nodiscard]] HETCOMM_API Buffer wrap_cuda(void* pointer, std::size_t size);
[[nodiscard]] HETCOMM_API Buffer wrap_hip(void* pointer, std::size_t size);

/// Maps a part of a device file, such as a PCI BAR. It is accessed only by aligned loads and stores of `word` bytes,
/// 4, 8 or 16, of which `offset` and `size` must be multiples. Throws Error.
/// A BAR is /sys/bus/pci/devices/ADDRESS/resource0. Map N of a UIO device starts at N times the page size. Offsets
/// count from the start of the BAR or map, even inside a page. Reads are slow, since each load crosses the bus: where
/// the device allows it, use resource0_wc and words of 16.
[[nodiscard]] HETCOMM_API Buffer map_window(const std::string& path, std::uint64_t offset, std::size_t size,
                                            std::size_t word = 4);

/// The first `size` bytes of a dma-buf, as cameras, codecs and FPGAs hand over frames. The Buffer has its own copy of
/// the descriptor. One that was not opened for writing can only be sent. Throws Error.
/// Each copy synchronises the whole dma-buf, so without coherent caches a staged frame pays for that once a piece.
[[nodiscard]] HETCOMM_API Buffer wrap_dmabuf(int fd, std::size_t size);

namespace detail {

/// Memory in its runtime's own terms, for the headers that know the runtime's types.
struct Native {
  void* memory = nullptr;  ///< A pointer, or a handle.
  std::size_t offset = 0;
  std::size_t size = 0;
  void* context = nullptr;
  void* device = nullptr;
};

/// Wraps `native.memory`; or if that is null, allocates in `native.context`. Both throw Error.
HETCOMM_API Buffer from_native(std::string_view kind, const Native& native);
HETCOMM_API Native to_native(std::string_view runtime, Block block);

}  // namespace detail
}  // namespace hetcomm
