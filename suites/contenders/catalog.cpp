#include "contenders/catalog.hpp"

#include <deque>

#include "contenders/fabric_choice.hpp"

namespace hetbench {

extern const Adapter batched_sockets_adapter, floor_adapter, hetcomm_adapter, hetcomm_blocking_adapter,
    hetcomm_each_adapter, hetcomm_topic_adapter, sockets_adapter, spsc_queue_adapter;

namespace {

constexpr Home libfabric{nullptr, "hetbench-worker-libfabric", "libfabric-dev"};

/// The `bin` folder of a second UCX and Open MPI, or empty: see ci/newer-peers.
constexpr std::string_view newer_tools = HETBENCH_NEWER_TOOLS;

/// The libraries that a user might pick instead of hetcomm, or of their own.
std::vector<std::string_view> rivals_on_shm() {
  return {"mpi/shm", "ucx/shm", "shmem/shm", "iceoryx/shm", "zeromq/ipc", "mpi-newer/shm", "ucx-newer/shm"};
}
std::vector<std::string_view> rivals_on_tcp() {
  return {"mpi/tcp", "ucx/tcp", "zeromq/tcp", "mpi-newer/tcp", "ucx-newer/tcp"};
}

Contender when_named(Contender contender) {
  contender.needs_naming = true;
  return contender;
}

std::vector<Contender> with_newer_peers(std::vector<Contender> contenders) {
  if (newer_tools.empty()) return contenders;
  constexpr Home mpi{nullptr, "hetbench-worker-mpi-newer", "it with ci/newer-peers", Launch::mpi, newer_tools};
  constexpr Home ucx{nullptr, "hetbench-worker-ucx-newer", mpi.packages, Launch::processes, newer_tools};
  contenders.insert(
      contenders.end() - 1,
      {{"mpi-newer/shm",
        "A newer Open MPI than the system's, over shared memory",
        "process",
        mpi,
        {},
        {},
        machine_floor},
       {"mpi-newer/tcp", "The same over TCP, on this host only", "host", mpi, "sockets/tcp"},
       {"ucx-newer/shm", "A newer UCX than the system's, over shared memory", "process", ucx, {}, {}, machine_floor},
       {"ucx-newer/tcp", "The same over TCP, on this host only", "host", ucx, "sockets/tcp"}});
  return contenders;
}

std::vector<Contender>& known_contenders() {
  constexpr Home hetcomm{&hetcomm_adapter};
  constexpr Home hetcomm_threads{.adapter = &hetcomm_adapter, .launch = Launch::threads};
  constexpr Home blocking{&hetcomm_blocking_adapter};
  constexpr Home blocking_threads{.adapter = &hetcomm_blocking_adapter, .launch = Launch::threads};
  constexpr Home each{&hetcomm_each_adapter};
  constexpr Home topic{&hetcomm_topic_adapter};
  constexpr Home sockets{&sockets_adapter};
  constexpr Home batched{&batched_sockets_adapter};
  constexpr Home spsc{.adapter = &spsc_queue_adapter, .launch = Launch::threads};
  constexpr Home openssl{nullptr, "hetbench-worker-openssl", "libssl-dev"};
  constexpr Home mpi{nullptr, "hetbench-worker-mpi", "libopenmpi-dev openmpi-bin", Launch::mpi};
  constexpr Home shmem{nullptr, "hetbench-worker-shmem", mpi.packages, Launch::mpi};
  constexpr Home verbs{nullptr, "hetbench-worker-verbs", "libibverbs-dev"};
  constexpr Home ucx{nullptr, "hetbench-worker-ucx", "libucx-dev"};
  constexpr Home zeromq{nullptr, "hetbench-worker-zeromq", "libzmq3-dev", Launch::standalone};
  constexpr Home iceoryx{nullptr, "hetbench-worker-iceoryx", "libiceoryx-posh-dev iceoryx", Launch::standalone};
  static const std::vector<std::string_view> on_shm = rivals_on_shm();
  static const std::vector<std::string_view> on_tcp = rivals_on_tcp();

  static std::vector<Contender> contenders = with_newer_peers({
      {"hetcomm/thread", "hetcomm between two threads", "thread", hetcomm_threads, {}, on_shm, machine_floor},
      {"hetcomm/shm", "hetcomm over shared memory", "process", hetcomm, {}, on_shm, machine_floor},
      {"hetcomm/tcp", "hetcomm over TCP", "host", hetcomm, "sockets/tcp", on_tcp},
      {"hetcomm/udp", "hetcomm over UDP, unreliable", "host", hetcomm, "sockets/udp"},
      {"hetcomm/ofi", "hetcomm over libfabric's tcp; hetcomm/ofi-PROVIDER for another", "host", hetcomm,
       "libfabric/tcp"},
      {"hetcomm/auto", "hetcomm over the best way to each peer; only when named, or across hosts", "process", hetcomm},
      when_named({"hetcomm/tls", "hetcomm over TLS 1.3; only when named", "host", hetcomm, "openssl/tls"}),
      when_named({"hetcomm/thread-blocking",
                  "hetcomm's blocking calls between two threads; only when named",
                  "thread",
                  blocking_threads,
                  "boost/spsc",
                  {},
                  machine_floor}),
      when_named({"hetcomm/tcp-blocking", "The same over TCP", "host", blocking, "sockets/tcp", on_tcp}),
      when_named({"hetcomm/tcp-coalesce", "The same with Options::coalesce", "host", blocking, "sockets/tcp", on_tcp}),
      when_named({"hetcomm/udp-coalesce", "The same over UDP, unreliable", "host", blocking, "sockets/udp"}),
      when_named({"hetcomm/shm-topic",
                  "A topic each way in place of an endpoint; only when named",
                  "process",
                  topic,
                  "hetcomm/shm",
                  {},
                  machine_floor}),
      when_named({"hetcomm/tcp-topic", "The same over TCP", "host", topic, "hetcomm/tcp"}),
      when_named({"hetcomm/shm-each", "In fanout, a send to each reader in place of a topic; only when named",
                  "process", each, "hetcomm/shm"}),
      when_named({"hetcomm/tcp-each", "The same over TCP", "host", each, "hetcomm/tcp"}),
      {"sockets/tcp", "A raw TCP socket, with TCP_NODELAY", "host", sockets},
      {"sockets/udp", "A raw UDP socket, unreliable", "host", sockets},
      {"sockets/unix", "A raw Unix stream socket", "process", sockets, {}, {}, machine_floor},
      {"sockets/tcp-batch", "A raw TCP socket, on which short messages share a call", "host", batched, "sockets/tcp"},
      {"sockets/udp-gso", "The same on UDP, with the kernel's offloads; unreliable", "host", batched, "sockets/udp"},
      when_named({"openssl/tls", "OpenSSL's TLS 1.3 on a TCP socket; only when named", "host", openssl, "sockets/tcp"}),
      {"boost/spsc", "Boost's spsc_queue between two threads", "thread", spsc, {}, {}, machine_floor},
      {"hetcomm/verbs",
       "hetcomm over an RDMA reliable connection",
       "host",
       hetcomm,
       "verbs/rc",
       {"mpi/verbs", "ucx/verbs"}},
      {"hetcomm/verbs-uc", "hetcomm over an RDMA unreliable connection", "host", hetcomm, "verbs/uc"},
      {"hetcomm/verbs-ud", "hetcomm over RDMA unreliable datagrams", "host", hetcomm, "verbs/ud"},
      {"verbs/rc", "A raw reliable queue pair", "host", verbs},
      {"verbs/uc", "A raw unreliable connected queue pair", "host", verbs},
      {"verbs/ud", "A raw datagram queue pair", "host", verbs},
      {"mpi/shm", "MPI over shared memory", "process", mpi, {}, {}, machine_floor},
      {"mpi/tcp", "MPI over TCP", "host", mpi, "sockets/tcp"},
      {"mpi/verbs", "MPI over the RDMA adapter, through UCX", "host", mpi, "verbs/rc"},
      {"mpi/auto", "MPI over the fabric of its own choice", "process", mpi, {}, {}, machine_floor},
      {"ucx/shm", "UCX over shared memory", "process", ucx, {}, {}, machine_floor},
      {"ucx/tcp", "UCX over TCP", "host", ucx, "sockets/tcp"},
      {"ucx/verbs", "UCX over the RDMA adapter", "host", ucx, "verbs/rc"},
      {"ucx/auto", "UCX over the fabric of its own choice", "process", ucx, {}, {}, machine_floor},
      {"libfabric/tcp", "Raw libfabric over tcp; libfabric/PROVIDER for another", "host", libfabric, "sockets/tcp"},
      {"shmem/shm", "OpenSHMEM over shared memory, one-sided only", "process", shmem, {}, {}, machine_floor},
      {"zeromq/ipc", "ZeroMQ over a Unix socket", "process", zeromq, "sockets/unix", {}, machine_floor},
      {"zeromq/tcp", "ZeroMQ over TCP", "host", zeromq, "sockets/tcp"},
      {"iceoryx/shm", "iceoryx over shared memory, with loaned messages", "process", iceoryx, {}, {}, machine_floor},
      {machine_floor,
       "The hardware's limit: the best bare ring or copy, on one CPU or two, or a device's own copy",
       "process",
       {&floor_adapter}},
  });
  return contenders;
}

}  // namespace

const std::vector<Contender>& all_contenders() { return known_contenders(); }

void add_fabric_contenders(std::string_view name) {
  const std::string_view transport = Contender{.name = name}.transport();
  std::string choice(name.starts_with("libfabric/") ? transport : "");
  if (name.starts_with("hetcomm/ofi-")) choice = *FabricChoice::in_transport(transport);
  if (choice.empty()) return;

  static std::deque<std::string> names;
  const std::string_view raw = names.emplace_back("libfabric/" + choice);
  const std::string_view ours = names.emplace_back("hetcomm/ofi-" + choice);
  const bool local = FabricChoice(choice).provider == "shm";
  const std::string_view locality = local ? "process" : "host";
  const std::string_view floor = local ? machine_floor : "";
  std::vector<Contender>& known = known_contenders();
  for (const Contender& added : {Contender{ours, "", locality, {&hetcomm_adapter}, raw, {}, floor},
                                 Contender{raw, "", locality, libfabric, {}, {}, floor}}) {
    if (std::ranges::count(known, added.name, &Contender::name) == 0) known.push_back(added);
  }
}

void add_user_contender(UserContender described) {
  static std::deque<UserContender> texts;
  const UserContender& one = texts.emplace_back(std::move(described));
  Contender added{.name = one.name,
                  .summary = one.summary,
                  .locality = one.crosses_hosts ? "host" : "process",
                  .home = {.program = one.program, .packages = "what it links", .launch = Launch::standalone},
                  .raw = one.baseline,
                  .rivals = one.crosses_hosts ? rivals_on_tcp() : rivals_on_shm(),
                  .is_users = true,
                  .warning = one.warning};
  if (!one.crosses_hosts) {
    added.rivals.insert(added.rivals.end(), {"hetcomm/shm", "sockets/unix"});
    added.floor = machine_floor;
  } else if (one.unreliable) {
    added.rivals = {"hetcomm/udp"};
  } else {
    added.rivals.emplace_back("hetcomm/tcp");
  }
  if (added.raw.empty() && one.crosses_hosts) added.raw = one.unreliable ? "sockets/udp" : "sockets/tcp";
  known_contenders().push_back(std::move(added));
}

const std::vector<MemoryKind>& all_memory_kinds() {
  static const std::vector<MemoryKind> kinds{
      {"host", "Host memory from each stack's own allocator"},
      {"heap", "The caller's own memory, from the C++ heap"},
      {"cuda", "An NVIDIA GPU's own memory"},
      {"cuda-pinned", "Host memory, pinned by CUDA"},
      {"cuda-managed", "CUDA's managed memory"},
      {"hip", "An AMD GPU's own memory"},
      {"hip-pinned", "Host memory, pinned by HIP"},
      {"hip-managed", "HIP's managed memory"},
      {"opencl", "An OpenCL buffer object; opencl@accelerator for an FPGA's"},
      {"opencl-svm", "OpenCL's shared virtual memory"},
      {"sycl", "SYCL's unified shared memory, on the device"},
      {"ze", "An Intel GPU's own memory, by Level Zero"},
  };
  return kinds;
}

std::vector<std::string_view> memory_kind_names() {
  std::vector<std::string_view> names;
  for (const MemoryKind& kind : all_memory_kinds()) names.push_back(kind.name);
  return names;
}

}  // namespace hetbench
