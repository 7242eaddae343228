#include "contenders/catalog.hpp"

namespace hetbench {

extern const Adapter floor_adapter, hetcomm_adapter, sockets_adapter;

const std::vector<Contender>& all_contenders() {
  constexpr Home hetcomm{&hetcomm_adapter};
  constexpr Home hetcomm_threads{.adapter = &hetcomm_adapter, .launch = Launch::threads};
  constexpr Home sockets{&sockets_adapter};
  constexpr Home mpi{nullptr, "hetbench-worker-mpi", "libopenmpi-dev openmpi-bin", Launch::mpi};
  constexpr Home shmem{nullptr, "hetbench-worker-shmem", mpi.packages, Launch::mpi};
  constexpr Home ucx{nullptr, "hetbench-worker-ucx", "libucx-dev"};
  static const std::vector<std::string_view> on_shm{"mpi/shm", "ucx/shm", "shmem/shm"};
  static const std::vector<std::string_view> on_tcp{"mpi/tcp", "ucx/tcp"};

  static const std::vector<Contender> contenders{
      {"hetcomm/thread", "hetcomm between two threads", "thread", hetcomm_threads, {}, on_shm, machine_floor},
      {"hetcomm/shm", "hetcomm over shared memory", "process", hetcomm, {}, on_shm, machine_floor},
      {"hetcomm/tcp", "hetcomm over TCP", "host", hetcomm, "sockets/tcp", on_tcp},
      {"hetcomm/udp", "hetcomm over UDP, unreliable", "host", hetcomm, "sockets/udp"},
      {"sockets/tcp", "A raw TCP socket, with TCP_NODELAY", "host", sockets},
      {"sockets/udp", "A raw UDP socket, unreliable", "host", sockets},
      {"sockets/unix", "A raw Unix stream socket", "process", sockets, {}, {}, machine_floor},
      {"mpi/shm", "MPI over shared memory", "process", mpi, {}, {}, machine_floor},
      {"mpi/tcp", "MPI over TCP", "host", mpi, "sockets/tcp"},
      {"ucx/shm", "UCX over shared memory", "process", ucx, {}, {}, machine_floor},
      {"ucx/tcp", "UCX over TCP", "host", ucx, "sockets/tcp"},
      {"shmem/shm", "OpenSHMEM over shared memory, one-sided only", "process", shmem, {}, {}, machine_floor},
      {machine_floor, "The hardware's limit: a bare cache-line ring, or a bare memcpy", "process", {&floor_adapter}},
  };
  return contenders;
}

const std::vector<MemoryKind>& all_memory_kinds() {
  static const std::vector<MemoryKind> kinds{
      {"host", "Host memory from each stack's own allocator"},
      {"heap", "The caller's own memory, from the C++ heap"},
  };
  return kinds;
}

}  // namespace hetbench
