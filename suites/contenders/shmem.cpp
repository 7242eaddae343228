// shmem/shm: OpenSHMEM, which has only one-sided operations.
#include <shmem.h>

#include <array>

#include "contenders/adapter.hpp"
#include "contenders/open_mpi.hpp"
#include "contenders/posix.hpp"
#include "performance/suites.hpp"

namespace hetbench {
namespace {

struct Shmem {
  explicit Shmem(const Site& given) : site(given) {}
  const Site& site;
  class Window;
};

/// The targets are parts of one symmetric allocation.
class Shmem::Window {
 public:
  Window(const Shmem& shmem, const Exposure& exposure) : site_(shmem.site), bytes_(exposure.bytes) {
    if (site_.slice.memory == "heap") throw Unsupported("OpenSHMEM reaches only its symmetric heap");
    base_ = static_cast<std::byte*>(shmem_align(4096, bytes_ * exposure.targets));
    if (base_ == nullptr) throw Unsupported("the symmetric heap is too small; raise SHMEM_SYMMETRIC_SIZE");
    std::memset(base_, 0, bytes_ * exposure.targets);
  }
  ~Window() {
    if (std::uncaught_exceptions() == 0) shmem_free(base_);  // It is collective, and the peer may never come.
  }

  std::byte* memory(std::size_t target) { return base_ + target * bytes_; }
  void write(std::size_t target, std::size_t to, std::size_t from, std::size_t size) {
    shmem_putmem_nbi(memory(target) + to, base_ + from, size, 1);
  }
  static void flush() { shmem_quiet(); }
  void read(std::size_t offset, std::size_t size) { shmem_getmem(base_ + offset, base_ + offset, size, 1); }
  std::uint64_t fetch_add(std::size_t offset) {
    return shmem_ulong_atomic_fetch_add(reinterpret_cast<unsigned long*>(base_ + offset), 1, 1);
  }
  static void meet() { shmem_barrier_all(); }
  void describe(Outcome& outcome) const {
    outcome.transport = site_.transport;
    if (site_.rank == 0 && shmem_ptr(base_, 1) != nullptr) outcome.route = "mapped";
    warn_if_asked_to_sleep(site_, outcome);
  }

 private:
  const Site& site_;
  std::size_t bytes_;
  std::byte* base_ = nullptr;
};

std::string start(const Place& place, Peers& /*peers*/) {
  configure_open_mpi(place);
  // Open MPI's OpenSHMEM runs on UCX, and by default declines to where it finds no RDMA adapter.
  setenv("UCX_TLS", "sm,self", 1);
  setenv("OMPI_MCA_opal_common_ucx_tls", "any", 1);
  setenv("OMPI_MCA_opal_common_ucx_devices", "any", 1);
  shmem_init();
  std::array<char, SHMEM_MAX_NAME_LEN> name{};
  shmem_info_get_name(name.data());
  int major = 0;
  int minor = 0;
  shmem_info_get_version(&major, &minor);
  return "OpenSHMEM " + std::to_string(major) + "." + std::to_string(minor) + " of " + name.data();
}

}  // namespace

const Adapter linked_adapter{start, Suites::run<Shmem>};

}  // namespace hetbench
