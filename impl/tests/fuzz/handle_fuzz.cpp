// Any handle of device memory from another process, with any files and any size, for each runtime that has a stand-in.
// It is refused, or gives memory of which every byte is really there.
#include <sys/mman.h>
#include <sys/prctl.h>

#include <csignal>

#include <hetcomm/hetcomm.hpp>

#include "memory/device.hpp"
#include "tests/devices/simulator.hpp"
#include "tests/fuzz/input.hpp"

namespace hetcomm::detail {
namespace {

constexpr std::array kinds{TESTED_KINDS};
constexpr std::size_t allocation_size = std::size_t{2} << 20;
// Those of our own fields. The rest of a handle is the runtime's to read, and in the stand-in it names a process.
constexpr std::size_t our_bytes = 32;

std::array<DeviceHandle, kinds.size()> real_handles;

/// Starts a process that exports memory of each kind, and lives as long as this one.
void fetch_real_handles() {
  std::array<int, 2> pipe{};
  fuzz::check(::pipe(pipe.data()) == 0);
  if (::fork() == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::vector<Buffer> buffers;
    for (const char* kind : kinds) {
      const Buffer& buffer = buffers.emplace_back(Buffer::allocate(allocation_size, {kind}));
      real_handles.at(buffers.size() - 1) = Internals::region(buffer)->export_to_process().value().handle;
    }
    fuzz::check(::write(pipe[1], &real_handles, sizeof real_handles) == sizeof real_handles);
    for (;;) ::pause();
  }
  ::close(pipe[1]);
  fuzz::check(::read(pipe[0], &real_handles, sizeof real_handles) == sizeof real_handles);
}

os::Fd file_of_size(std::size_t size) {
  os::Fd file(::memfd_create("fuzz", MFD_CLOEXEC));
  fuzz::check(::ftruncate(file.get(), static_cast<off_t>(size)) == 0);
  return file;
}

void open_handle(fuzz::Input input) {
  const bool is_honest = input.size() <= 1;
  const std::size_t kind = input.value<std::uint8_t>() % kinds.size();
  static std::array<Buffer, kinds.size()> own;
  if (own.at(kind).size() == 0) own.at(kind) = Buffer::allocate(1, {kinds.at(kind)});

  DeviceHandle handle = real_handles.at(kind);
  for (std::byte& each : std::span(handle).first(our_bytes)) each ^= input.value<std::byte>();
  const std::size_t size = allocation_size ^ input.value<std::uint64_t>();
  std::vector<os::Fd> files;
  for (int count = (input.value<std::uint8_t>() + 1) % 4; count != 0; --count) {
    files.push_back(file_of_size(allocation_size ^ std::size_t{input.value<std::uint16_t>()} << 8));
  }

  const std::size_t allocations = simulator::take_counts().live;
  if (const auto region = Internals::region(own.at(kind))->device()->import(handle, files, size); region && size != 0) {
    const auto whole = simulator::find(region->address());
    fuzz::check(whole && region->size() == size &&
                size <= static_cast<std::size_t>(std::to_address(whole->bytes.end()) - region->address()));
  } else {
    fuzz::check(!is_honest);
  }
  fuzz::check(simulator::take_counts().live == allocations);
}

}  // namespace
}  // namespace hetcomm::detail

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  hetcomm::detail::fetch_real_handles();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  hetcomm::detail::open_handle({data, size});
  return 0;
}
