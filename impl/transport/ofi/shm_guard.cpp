#include "transport/ofi/shm_guard.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <csignal>

#include <hetcomm/result.hpp>

#include "os/system.hpp"

namespace hetcomm::detail::ofi {
namespace {

constexpr std::uint64_t file_mib = 16;
constexpr const char* cure_for_space =
    "; free some or enlarge it (`--shm-size` for a container), or use shm://, which needs none";

/// While it lasts, a file that would pass RLIMIT_FSIZE only fails with EFBIG in this thread.
class NoFileSizeSignal {
 public:
  NoFileSizeSignal() noexcept {
    ::sigemptyset(&signal_);
    ::sigaddset(&signal_, SIGXFSZ);
    ::pthread_sigmask(SIG_BLOCK, &signal_, &before_);
  }
  NoFileSizeSignal(const NoFileSizeSignal&) = delete;
  NoFileSizeSignal& operator=(const NoFileSizeSignal&) = delete;
  ~NoFileSizeSignal() {
    const timespec at_once{};
    ::sigtimedwait(&signal_, nullptr, &at_once);
    ::pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

 private:
  sigset_t signal_{};
  sigset_t before_{};
};

os::Fd open_file(const std::string& name, int flags) {
  os::Fd file(::shm_open(name.c_str(), O_RDWR | flags, S_IRUSR | S_IWUSR));
  if (file) return file;
  const int error = errno;
  if (error == ENOENT || error == EACCES) {
    throw Error(Status::disconnected, "its file in /dev/shm is out of reach; shm needs one host, user and /dev/shm");
  }
  os::throw_error("open a file in /dev/shm", error);
}

void reserve(const os::Fd& file, off_t size) {
  int error = EINTR;
  while (error == EINTR) error = ::posix_fallocate(file.get(), 0, size);
  if (error == ENOSPC) {
    throw Error(Status::failed, std::string("/dev/shm has no room for an endpoint of libfabric") + cure_for_space);
  }
  if (error != 0) os::throw_error("reserve space in /dev/shm", error);
}

struct stat status_of(const os::Fd& file) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) os::throw_error("examine a file in /dev/shm");
  return status;
}

void check_address_space(std::size_t size) {
  size += 1 << 20;  // The provider allocates a little before it maps.
  void* const pages = ::mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) os::throw_error("map a file of libfabric's shm provider");
  ::munmap(pages, size);
}

}  // namespace

void check_shm_space() {
  struct statvfs space{};
  if (::statvfs("/dev/shm", &space) != 0) return;
  const std::uint64_t free_mib = space.f_bsize * space.f_bavail >> 20;
  const std::uint64_t wanted_mib = file_mib * static_cast<std::uint64_t>(::sysconf(_SC_NPROCESSORS_ONLN));
  if (free_mib >= wanted_mib) return;
  throw Error(Status::failed, "/dev/shm has " + std::to_string(free_mib) +
                                  " MiB free, and libfabric's shm provider wants " + std::to_string(wanted_mib) +
                                  " MiB" + cure_for_space);
}

int create_shm_file(const std::string& name, const std::function<int()>& create) {
  // Some versions crash when they cannot make the file, so the limits are first tried on its usual size.
  check_address_space(file_mib << 20);
  rlimit limit{};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  const NoFileSizeSignal quiet;
  const int result = limit.rlim_cur < file_mib << 20 ? -EFBIG : create();
  if (result == -EFBIG) {
    throw Error(Status::failed, "libfabric's shm provider needs a file of " + std::to_string(file_mib) +
                                    " MiB; raise the limit on the size of files (RLIMIT_FSIZE, `ulimit -f`)");
  }
  if (result != 0) return result;
  const os::Fd file = open_file(name, 0);
  reserve(file, status_of(file).st_size);
  return 0;
}

void check_shm_mapping(const std::string& name) {
  check_address_space(static_cast<std::size_t>(status_of(open_file(name, 0)).st_size));
}

ShmLock::ShmLock(const std::string& mine, const std::string& theirs)
    : name_(std::min(mine, theirs) + "-lock"), due_here_(mine < theirs ? 2 : 4) {
  const os::Fd file = open_file(name_, O_CREAT);
  try {
    if (status_of(file).st_uid != ::geteuid()) {
      throw Error(Status::disconnected, "libfabric's shm provider connects only the processes of one user");
    }
    reserve(file, sizeof(File));
    void* const page = ::mmap(nullptr, sizeof(File), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file.get(), 0);
    if (page == MAP_FAILED) os::throw_error("map a file in /dev/shm");
    file_.reset(static_cast<File*>(page));
  } catch (...) {
    remove_file();
    throw;
  }
}

void ShmLock::remove_file() const noexcept { ::shm_unlink(name_.c_str()); }

void ShmLock::Unmapper::operator()(File* file) const noexcept { ::munmap(file, sizeof(File)); }

}  // namespace hetcomm::detail::ofi
