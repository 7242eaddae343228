#include "os/memory_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <hetcomm/result.hpp>

#include "os/shared_memory.hpp"
#include "os/system.hpp"

namespace hetcomm::os {
namespace {

// Older C libraries lack this name, and older kernels refuse the advice, which costs only speed.
constexpr int advise_collapse = 25;

/// The kernel answers a file that grows past this limit with a signal that kills.
void refuse_if_beyond_file_size_limit(std::size_t size) {
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
    throw Error(Status::failed, "cannot allocate " + std::to_string(size) +
                                    " bytes of shared memory: files are limited to " + std::to_string(limit.rlim_cur) +
                                    "; raise the limit on file size (RLIMIT_FSIZE, `ulimit -f`)");
  }
}

[[noreturn]] void throw_no_memory(std::size_t size) {
  throw_error("allocate " + std::to_string(size) + " bytes of shared memory");
}

}  // namespace

Fd create_memory_file(std::size_t size, int more_seals) {
  refuse_if_beyond_file_size_limit(size);
  Fd file = checked(::memfd_create("hetcomm", MFD_CLOEXEC | MFD_ALLOW_SEALING), "create shared memory");
  if (::ftruncate(file.get(), static_cast<off_t>(size)) != 0 ||
      ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | more_seals) != 0) {
    throw_no_memory(size);
  }
  return file;
}

struct stat examine_memory_file(const Fd& file) {
  const int seals = ::fcntl(file.get(), F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0) throw Error(Status::failed, "the peer sent memory that is not sealed");
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) throw_error("examine shared memory");
  return status;
}

void refuse_if_beyond_memory(std::size_t size) {
  struct sysinfo info{};
  if (::sysinfo(&info) == 0 && size / info.mem_unit > info.totalram + info.totalswap) {
    throw Error(Status::failed, "cannot allocate " + std::to_string(size) + " bytes: this host has less memory");
  }
}

[[gnu::no_sanitize_thread]] void read_each_page(std::span<const std::byte> bytes) noexcept {
  for (std::size_t at = 0; at < bytes.size(); at += page_size())
    (void)*static_cast<const volatile std::byte*>(&bytes[at]);
}

void populate(std::span<std::byte> bytes) {
  if (bytes.size() >= large_unit) {
    // Collapsing passes over a range that has no page yet.
    for (std::size_t at = 0; at < bytes.size(); at += large_unit) bytes[at] = std::byte{0};
    ::madvise(bytes.data(), bytes.size(), advise_collapse);
  }
  if (!SharedMemory::fault_in(bytes)) throw_no_memory(bytes.size());
}

}  // namespace hetcomm::os
