// mpi/{shm,tcp,verbs,auto}: standard MPI only. An error ends the job, as it does by default.
#include <mpi.h>

#include <array>

#include "contenders/adapter.hpp"
#include "contenders/mpi_path.hpp"
#include "contenders/open_mpi.hpp"
#include "contenders/posix.hpp"
#include "contenders/waiting.hpp"
#include "performance/suites.hpp"

namespace hetbench {
namespace {

#ifdef OMPI_MAJOR_VERSION
constexpr int open_mpi_version = OMPI_MAJOR_VERSION;
#else
constexpr int open_mpi_version = 0;
#endif

Allocation allocate(const Slice& slice, std::size_t size) {
  if (slice.memory == "heap") return heap_memory(size);
  void* memory = nullptr;
  std::size_t room = size + 4096;
  MPI_Alloc_mem(static_cast<MPI_Aint>(room), MPI_INFO_NULL, &memory);
  const std::shared_ptr<void> owner(memory, MPI_Free_mem);
  return {owner, static_cast<std::byte*>(std::memset(std::align(4096, size, memory, room), 0, size))};
}

MpiPath job_path;

struct Mpi {
  explicit Mpi(const Site& given) : site(given) {
    if (site.far_rank == 0) return;
    const std::array members{0, static_cast<int>(site.far_rank)};
    MPI_Group world = MPI_GROUP_NULL;
    MPI_Group two = MPI_GROUP_NULL;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, members.size(), members.data(), &two);
    MPI_Comm_create_group(MPI_COMM_WORLD, two, 0, &pair);
    MPI_Group_free(&two);
    MPI_Group_free(&world);
  }
  Mpi(const Mpi&) = delete;
  Mpi& operator=(const Mpi&) = delete;
  ~Mpi() {
    if (pair != MPI_COMM_WORLD) MPI_Comm_free(&pair);
  }
  void describe(Outcome& outcome) const {
    job_path.describe(site, outcome);
    warn_if_asked_to_sleep(site, outcome);
  }
  const Site& site;
  MPI_Comm pair = MPI_COMM_WORLD;
  class Connection;
  class Window;
};

/// Receives are persistent. Sends are not, because Open MPI sends short messages much faster by MPI_Isend.
class Mpi::Connection {
 public:
  Connection(const Mpi& mpi, const Layouts& layouts)
      : mpi_(mpi), peer_(1 - static_cast<int>(mpi.site.rank)), out_(mpi.site, layouts.out), in_(mpi.site, layouts.in) {
    for (std::size_t slot = 0; slot < layouts.in.slots; ++slot) {
      MPI_Recv_init(in_.at(slot), in_.count, in_.type, peer_, 0, mpi.pair, &in_.requests[slot]);
    }
  }
  ~Connection() {
    for (MPI_Request& request : in_.requests) {
      int idle = 0;
      MPI_Test(&request, &idle, MPI_STATUS_IGNORE);
      if (idle == 0) MPI_Cancel(&request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      MPI_Request_free(&request);
    }
  }

  std::byte* outboxes() { return out_.at(0); }
  std::byte* inboxes() { return in_.at(0); }
  [[nodiscard]] static bool lossy() { return false; }

  void start_send(std::size_t slot) {
    MPI_Isend(out_.at(slot), out_.count, out_.type, peer_, 0, mpi_.pair, &out_.requests[slot]);
  }
  void wait_send(std::size_t slot) { MPI_Wait(&out_.requests[slot], MPI_STATUS_IGNORE); }
  void post_recv(std::size_t slot) { MPI_Start(&in_.requests[slot]); }
  void wait_recv(std::size_t slot) { MPI_Wait(&in_.requests[slot], MPI_STATUS_IGNORE); }
  bool wait_recv_for(std::size_t slot, nanoseconds limit) {
    const auto arrived = [&] {
      int done = 0;
      MPI_Test(&in_.requests[slot], &done, MPI_STATUS_IGNORE);
      return done != 0;
    };
    return await(Wait::spin, limit, arrived, [](nanoseconds /*longest*/) {});
  }
  void describe(Outcome& outcome) const { mpi_.describe(outcome); }

 private:
  struct Flow {
    Flow(const Site& site, const Layout& layout)
        : memory(allocate(site.slice, layout.bytes())),
          stride(layout.stride()),
          count(static_cast<int>(layout.size)),
          requests(layout.slots, MPI_REQUEST_NULL) {
      if (layout.blocks == 1) return;
      std::vector<int> sizes;
      std::vector<int> offsets;
      for (std::size_t block = 0; block < layout.blocks; ++block) {
        sizes.push_back(static_cast<int>(layout.piece(block).size));
        offsets.push_back(static_cast<int>(layout.piece(block).offset));
      }
      MPI_Type_indexed(static_cast<int>(layout.blocks), sizes.data(), offsets.data(), MPI_BYTE, &type);
      MPI_Type_commit(&type);
      count = 1;
    }
    ~Flow() {
      if (type != MPI_BYTE) MPI_Type_free(&type);
    }
    [[nodiscard]] std::byte* at(std::size_t slot) const { return memory.get() + slot * stride; }

    Allocation memory;
    std::size_t stride;
    int count;
    MPI_Datatype type = MPI_BYTE;
    std::vector<MPI_Request> requests;
  };

  const Mpi& mpi_;
  int peer_;
  Flow out_, in_;
};

/// A window for each target, locked once for the whole slice.
class Mpi::Window {
 public:
  Window(const Mpi& mpi, const Exposure& exposure)
      : mpi_(mpi), own_(allocate(mpi.site.slice, exposure.bytes)), is_on_one_host_(is_on_one_host(mpi.pair)) {
    if (mpi.site.slice.memory == "heap") throw Unsupported("this adapter exposes only MPI_Win_allocate's memory");
    if (open_mpi_version >= 5 && mpi.site.transport == "tcp" && is_on_one_host_) {
      throw Unsupported("within a host, Open MPI 5 maps a window whatever transport it is given");
    }
    for (std::size_t target = 0; target < exposure.targets; ++target) {
      MPI_Win_allocate(static_cast<MPI_Aint>(exposure.bytes), 1, MPI_INFO_NULL, mpi.pair,
                       static_cast<void*>(&exposed_.emplace_back()), &windows_.emplace_back());
      std::memset(exposed_.back(), 0, exposure.bytes);
      MPI_Win_lock_all(MPI_MODE_NOCHECK, windows_.back());
    }
  }
  ~Window() {
    if (std::uncaught_exceptions() != 0) return;  // Freeing is collective, and the peer may never come.
    for (MPI_Win& window : windows_) {
      MPI_Win_unlock_all(window);
      MPI_Win_free(&window);
    }
  }

  std::byte* memory(std::size_t target) { return mpi_.site.rank == 0 ? own_.get() : exposed_[target]; }
  void write(std::size_t target, std::size_t to, std::size_t from, std::size_t size) {
    const int count = static_cast<int>(size);
    MPI_Put(own_.get() + from, count, MPI_BYTE, 1, static_cast<MPI_Aint>(to), count, MPI_BYTE, windows_[target]);
  }
  void flush() {
    for (MPI_Win window : windows_) MPI_Win_flush(1, window);
  }
  void read(std::size_t offset, std::size_t size) {
    const int count = static_cast<int>(size);
    MPI_Get(own_.get() + offset, count, MPI_BYTE, 1, static_cast<MPI_Aint>(offset), count, MPI_BYTE, windows_[0]);
    MPI_Win_flush_local(1, windows_[0]);
  }
  std::uint64_t fetch_add(std::size_t offset) {
    const std::uint64_t one = 1;
    std::uint64_t previous = 0;
    MPI_Fetch_and_op(&one, &previous, MPI_UINT64_T, 1, static_cast<MPI_Aint>(offset), MPI_SUM, windows_[0]);
    MPI_Win_flush_local(1, windows_[0]);
    return previous;
  }
  void meet() {
    for (MPI_Win window : windows_) MPI_Win_sync(window);
    MPI_Barrier(mpi_.pair);
    for (MPI_Win window : windows_) MPI_Win_sync(window);
  }
  /// Windows have components of their own, after which Open MPI names them: "ucx window 3".
  void describe(Outcome& outcome) const {
    mpi_.describe(outcome);
    if (mpi_.site.transport == "shm" || mpi_.site.transport == "tcp") return;
    std::string name(MPI_MAX_OBJECT_NAME, '\0');
    int length = 0;
    MPI_Win_get_name(windows_[0], name.data(), &length);
    const std::size_t end = name.find(" window");
    const std::string component = end != std::string::npos ? name.substr(0, end) : "";
    // Within a host, all but these two map the window, whatever carries messages.
    if (is_on_one_host_ && component != "ucx" && component != "pt2pt") {
      outcome.transport = "shm";
      outcome.adapter.clear();
      outcome.is_rdma = false;
    } else if (!component.empty()) {
      outcome.transport += ", with osc " + component;
    }
  }

 private:
  const Mpi& mpi_;
  Allocation own_;
  bool is_on_one_host_;
  std::vector<std::byte*> exposed_;
  std::vector<MPI_Win> windows_;
};

std::string start(const Place& place, Peers& /*peers*/) {
  configure_open_mpi(place);
  if (place.transport == "tcp" && open_mpi_version >= 5) setenv("OMPI_MCA_osc", "rdma", 1);  // It has no pt2pt.
  if (place.transport == "tcp") setenv("MPIR_CVAR_NOLOCAL", "1", 1);                         // The same for MPICH.
  MPI_Init(nullptr, nullptr);
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks == 1) throw std::runtime_error("the mpiexec on the PATH is not of the MPI that hetbench was built with");
  job_path = MpiPath::find();
  if (Outcome taken; place.transport == "verbs" && place.rank < 2) {
    job_path.describe(place, taken);
    if (!taken.is_rdma) {
      throw Unsupported("this MPI took " + taken.transport + " and not the RDMA adapter; it must be built with UCX");
    }
  }
  std::string version(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
  int length = 0;
  MPI_Get_library_version(version.data(), &length);
  return version.substr(0, version.find_first_of(std::string_view(",\n\0", 3)));
}

}  // namespace

const Adapter linked_adapter{start, Suites::run<Mpi>};

}  // namespace hetbench
