#include "os/real_time.hpp"

#include <alloca.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <span>
#include <string_view>

#include "os/system.hpp"

namespace hetcomm::os {
namespace {

/// The kernel refuses to discard a page that is locked, and after `mlockall` a new one is.
bool is_process_locked() {
  void* const page = ::mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) throw_error("map a page");
  const bool is_locked = ::madvise(page, 1, MADV_DONTNEED) != 0;
  ::munmap(page, 1);
  return is_locked;
}

bool is_needed(const dl_phdr_info& object) noexcept {
  constexpr std::array<std::string_view, 5> runtimes{"libc.so", "libpthread.so", "libstdc++", "libc++", "ld-"};
  const std::string_view path = object.dlpi_name;
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const auto has_this_code = [&](const ElfW(Phdr) & segment) {
    return std::bit_cast<std::uintptr_t>(&is_needed) - object.dlpi_addr - segment.p_vaddr < segment.p_memsz;
  };
  return std::ranges::any_of(runtimes, [&](std::string_view runtime) { return name.starts_with(runtime); }) ||
         std::ranges::any_of(std::span(object.dlpi_phdr, object.dlpi_phnum), has_this_code);
}

/// Returns the error.
int lock_object(dl_phdr_info* object, std::size_t /*size*/, void* /*context*/) noexcept {
  if (!is_needed(*object)) return 0;
  for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    const auto* const start =
        std::bit_cast<const void*>(static_cast<std::uintptr_t>(object->dlpi_addr + segment.p_vaddr));
    if (segment.p_type == PT_LOAD && ::mlock(start, segment.p_memsz) != 0) return errno;
  }
  return 0;
}

}  // namespace

void keep_library_resident() {
  if (struct sysinfo info{}; ::sysinfo(&info) == 0 && info.totalswap != 0 && !is_process_locked()) {
    throw Error(Status::failed,
                "Options::realtime cannot be promised while memory may be swapped out; call mlockall(MCL_CURRENT | "
                "MCL_FUTURE) first, or turn swap off (`swapoff -a`)");
  }
  if (::dl_iterate_phdr(lock_object, nullptr) != 0) {
    throw Error(Status::failed,
                "Options::realtime cannot lock the library's code in memory; raise the limit on locked memory "
                "(RLIMIT_MEMLOCK, `ulimit -l`) to 8 MiB more than the program locks itself");
  }
}

[[gnu::noinline]] void fault_in_stack() noexcept {
  constexpr std::size_t wanted = std::size_t{128} << 10;
  constexpr std::size_t margin = std::size_t{16} << 10;
  pthread_attr_t attributes;
  if (::pthread_getattr_np(::pthread_self(), &attributes) != 0) return;
  void* bottom = nullptr;
  std::size_t size = 0;
  ::pthread_attr_getstack(&attributes, &bottom, &size);
  ::pthread_attr_destroy(&attributes);
  const std::size_t room =
      std::bit_cast<std::uintptr_t>(__builtin_frame_address(0)) - std::bit_cast<std::uintptr_t>(bottom);
  if (room > size || room <= margin) return;  // A coroutine's stack lies elsewhere.
  const std::size_t used = std::min(wanted, room - margin);
  ::explicit_bzero(alloca(used), used);
}

void schedule(pthread_t thread, const ThreadOptions& options) {
  if (options.priority < 0 || options.priority > 99) {
    throw Error(Status::invalid_argument, "ThreadOptions::priority must be from 1 to 99, or 0 for the normal policy");
  }
  cpu_set_t before{};
  cpu_set_t cpus{};
  if (options.cpu != -1) {
    ::pthread_getaffinity_np(thread, sizeof before, &before);
    CPU_SET(static_cast<std::size_t>(options.cpu), &cpus);  // It passes over a number that is out of range.
    if (::pthread_setaffinity_np(thread, sizeof cpus, &cpus) != 0) {
      throw Error(Status::invalid_argument, "this process cannot use CPU " + std::to_string(options.cpu) +
                                                "; give ThreadOptions::cpu one that is online and in its cpuset");
    }
  }
  const sched_param parameters{options.priority};
  if (::pthread_setschedparam(thread, options.priority != 0 ? SCHED_FIFO : SCHED_OTHER, &parameters) == 0) return;
  if (options.cpu != -1) ::pthread_setaffinity_np(thread, sizeof before, &before);
  throw Error(Status::failed, "the library's thread may not have the priority " + std::to_string(options.priority) +
                                  "; raise the limit (RLIMIT_RTPRIO, `ulimit -r`), or give the program CAP_SYS_NICE");
}

}  // namespace hetcomm::os
