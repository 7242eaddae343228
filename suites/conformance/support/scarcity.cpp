#include "support/scarcity.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

namespace hetcomm::conformance {
namespace {

rlim_t above_every_descriptor() {
  int highest = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd"))
    highest = std::max(highest, std::stoi(entry.path().filename()));
  return static_cast<rlim_t>(highest) + 1;
}

}  // namespace

Limit::Limit(int resource, rlim_t value) : resource_(resource) {
  system_call(::getrlimit(resource, &before_));
  const rlimit lowered{std::min(value, before_.rlim_max), before_.rlim_max};
  system_call(::setrlimit(resource, &lowered));
}

Limit::~Limit() { ::setrlimit(resource_, &before_); }

FewDescriptors::FewDescriptors(int free) : limit_(RLIMIT_NOFILE, above_every_descriptor() + static_cast<rlim_t>(free)) {
  for (int fd = 0; (fd = ::open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0;) fillers_.emplace_back(fd);
  fillers_.resize(fillers_.size() - std::min<std::size_t>(fillers_.size(), free));
}

std::uint64_t address_space() {
  std::uint64_t pages = 0;
  if (!(std::ifstream("/proc/self/statm") >> pages)) throw NotAvailable("there is no /proc/self/statm");
  return pages * static_cast<std::uint64_t>(::getpagesize());
}

Refusal*& Refusal::in_force() noexcept {
  thread_local Refusal* refusal = nullptr;
  return refusal;
}

bool Refusal::refuses(Of what, const void* caller) noexcept {
  Refusal* const refusal = in_force();
  if (refusal == nullptr || refusal->what_ != what) return false;
  if (Dl_info symbol{}; ::dladdr(caller, &symbol) != 0 && std::strstr(symbol.dli_fname, "/libfabric.") != nullptr) {
    return false;
  }
  if (refusal->has_happened_) return refusal->lasts_;
  return refusal->has_happened_ = refusal->left_-- == 0;
}

namespace {

/// Calls the C library's function of that name, unless the call is to be refused.
template <auto& stand_in, class Result, class... Arguments>
[[gnu::always_inline]] inline Result pass_on(const char* name, Result refused, int error,
                                             Arguments... arguments) noexcept {
  if (Refusal::refuses(Refusal::Of::handles, __builtin_return_address(0))) {
    errno = error;
    return refused;
  }
  static constinit std::atomic<void*> real{nullptr};  // A guarded static would call into a sanitizer.
  if (real == nullptr) real = ::dlsym(RTLD_NEXT, name);
  return reinterpret_cast<decltype(&stand_in)>(real.load())(arguments...);
}

}  // namespace
}  // namespace hetcomm::conformance

// The dynamic linker binds the library's calls to these.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {
using hetcomm::conformance::pass_on;

int socket(int family, int type, int protocol) noexcept {
  return pass_on<socket>("socket", -1, EMFILE, family, type, protocol);
}
int socketpair(int family, int type, int protocol, int ends[2]) noexcept {
  return pass_on<socketpair>("socketpair", -1, EMFILE, family, type, protocol, ends);
}
int accept4(int fd, sockaddr* address, socklen_t* size, int flags) {
  return pass_on<accept4>("accept4", -1, EMFILE, fd, address, size, flags);
}
int eventfd(unsigned count, int flags) noexcept { return pass_on<eventfd>("eventfd", -1, EMFILE, count, flags); }
int epoll_create1(int flags) noexcept { return pass_on<epoll_create1>("epoll_create1", -1, EMFILE, flags); }
int memfd_create(const char* name, unsigned flags) noexcept {
  return pass_on<memfd_create>("memfd_create", -1, EMFILE, name, flags);
}
void* mmap(void* address, size_t size, int protection, int flags, int fd, off_t offset) noexcept {
  return pass_on<mmap>("mmap", MAP_FAILED, ENOMEM, address, size, protection, flags, fd, offset);
}
int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*), void* argument) noexcept {
  return pass_on<pthread_create>("pthread_create", EAGAIN, EAGAIN, thread, attributes, body, argument);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
