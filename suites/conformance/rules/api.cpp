// What the API promises outside the numbered rules: set-up, no hidden work, and confined machines.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/network.hpp"
#include "support/resources.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

void exchange_typical_sizes() {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    for (const std::size_t size : typical_sizes(endpoint)) send_pattern(endpoint, size, 1);
    other.await();
  });
  Endpoint endpoint = peer.accept();
  for (const std::size_t size : typical_sizes(endpoint)) receive_pattern(endpoint, size, 1);
  peer.signal();
}

CONFORMANCE(API, EitherSideMayStartFirstAndTheTransportIsNamed, natural().any_memory()) {
  const ReservedAddress address;
  must_throw(Status::timed_out, [&] { (void)connect(address.get(), options(), moment); });
  const Peer peer([](Side& other) {
    other.signal();
    Endpoint endpoint = other.connect();
    answer(endpoint);
    other.await();
  });
  peer.tell(address.get());
  peer.await();
  sleep_for(moment);
  Endpoint endpoint = Listener(address.get(), options()).accept(patience);
  EXPECT_EQ(endpoint.capabilities().transport, current().transport->resolves_to);
  ask(endpoint);
  peer.signal();
}

CONFORMANCE(API, AResultNamesTheRouteTaken, reliable().on(local_processes)) {
  static constexpr auto must_be_expected = [](Route route) {
    // Whether a device reaches the other end's memory is up to its runtime.
    if (current().memory->named && (route == Route::staged || route == Route::mapped)) return;
    EXPECT_EQ(route, current().memory->shareable ? Route::mapped : Route::buffered);
  };
  const Peer peer([](Side& other) {
    const Area area(mib, 1);
    Endpoint endpoint = other.connect();
    must_be_expected(must(endpoint.send(area.block(), patience)).route);
    other.await();
  });
  const Area area(mib);
  must_be_expected(must(peer.accept().recv(area.block(), patience)).route);
  peer.signal();
}

CONFORMANCE(API, BadAddressesAndOptionsAreRefused, natural().on(threads).any_memory()) {
  for (const char* address :
       {"", "camera", "shm://", "pigeon://loft", "tcp://127.0.0.1", "tcp://127.0.0.1:65536", "tcp://[::1:0"}) {
    must_throw(Status::invalid_argument, [&] { const Listener listener(address); });
    must_throw(Status::invalid_argument, [&] { (void)connect(address, 0s); });
  }
  for (const Options& wrong : {Options{.depth = 0}, Options{.depth = 4097}, Options{.peer_timeout = 499ms}}) {
    must_throw(Status::invalid_argument, [&] { const Listener listener(fresh_address(), wrong); });
  }
  Pair pair = make_pair();
  must(pair.accepted.recv("constant", 0s), Status::invalid_argument);
  must(pair.accepted.send(std::vector<Block>(max_blocks + 1), 0s), Status::invalid_argument);
  must_throw(Status::invalid_argument, [] { (void)Buffer::allocate(8).block(SIZE_MAX, 2); });
}

bool copies_allocate() {
  bool any = false;
  for (const bool peers : {true, false}) {
    plays_peer() = peers;
    const Area area(8, 1);
    const std::int64_t before = heap_counts().allocated;
    area.fill(2);
    any = any || heap_counts().allocated != before;
  }
  return any;
}

CONFORMANCE(API, SteadyTransfersAllocateNothing, both_deliveries()) {
  if (is_sanitized && (current().transport->reach & encrypted) != 0) throw Unsupported("OpenSSL allocates");
  if (current().memory->named && copies_allocate()) {
    throw NotAvailable("the device's runtime allocates for each copy, so the library's own count cannot be seen");
  }
  static constexpr auto count_allocations = [](Endpoint endpoint, const Area& area, const Side& other, bool serves) {
    const std::vector<std::size_t> sizes = typical_sizes(endpoint);
    const std::vector<Block> blocks = area.split(3, 1, sizes.back());
    Request send = endpoint.prepare_send(blocks);
    Request receive = endpoint.prepare_recv(blocks);
    const Remote remote = endpoint.capabilities().has(Feature::one_sided) ? endpoint.remote(0) : Remote();
    const auto round = [&] {
      for (const std::size_t size : sizes) {
        const Block block = area.block(0, size);
        must(serves ? endpoint.send(block, patience) : endpoint.recv(block, patience));
        must(serves ? receive.start() : send.start_prefix(size));
        must(wait_any(std::array{&send, &receive}, patience).result);
        if (remote.size() == 0 || !serves) continue;
        must(remote.write(2 * mib, block, patience));
        must(remote.read(4 * mib, block, patience));
        must(endpoint.flush(patience));
      }
    };
    for (int i = 0; i < 3; ++i) round();
    other.meet();
    const std::int64_t before = heap_counts().allocated;
    must_hold(before > 0, "the counter sees allocations");
    for (int i = 0; i < 5; ++i) round();
    other.meet();
    // Whether a wait sleeps is a matter of luck, so the first one to do so may come only now.
    must(endpoint.recv({}, moment), Status::timed_out);
    const std::int64_t after = heap_counts().allocated;
    other.meet();
    EXPECT_EQ(after - before, 0) << "allocations in steady transfers";
  };
  const Peer peer([](Side& other) {
    const Area area(6 * mib);
    count_allocations(other.connect(listing(area)), area, other, false);
  });
  const Area area(6 * mib);
  count_allocations(peer.accept(listing(area)), area, peer, true);
}

CONFORMANCE(API, TransfersWorkWhereCrossMemoryAttachIsRefused, reliable().on(threads | local_processes)) {
  in_own_process([] {
    std::array<sock_filter, 5> rules{{{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
                                      {BPF_JMP | BPF_JEQ | BPF_K, 1, 0, SYS_process_vm_readv},
                                      {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, SYS_process_vm_writev},
                                      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EPERM},
                                      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW}}};
    const sock_fprog filter{static_cast<std::uint16_t>(rules.size()), rules.data()};
    if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
      throw NotAvailable("the kernel has no seccomp filters");
    }
    must_hold(::syscall(SYS_process_vm_readv, ::getpid(), 0, 0, 0, 0, 0) < 0, "the filter refuses the call");
    exchange_typical_sizes();
  });
}

CONFORMANCE(API, WithNoLockableMemoryItWorksOrNamesTheLimit, reliable()) {
  in_own_process([] {
    const rlimit none{};
    system_call(::setrlimit(RLIMIT_MEMLOCK, &none));
    try {
      exchange_typical_sizes();
    } catch (const Error& error) {
      EXPECT_NE(std::string(error.what()).find("RLIMIT_MEMLOCK"), std::string::npos) << error.what();
    }
  });
}

// By processor time, which load does not inflate. A waiter that spins here burns a time slice of some 4 ms a hop.
CONFORMANCE(API, TheDefaultWaitSharesOneCpuAndRestsWhenIdle, natural().any_memory()) {
  require_rdma_device(/*real=*/true);
  in_own_process([] {
    constexpr int trips = 100;
    cpu_set_t one{};
    CPU_SET(::sched_getcpu(), &one);
    system_call(::sched_setaffinity(0, sizeof one, &one));
    const Peer peer([](Side& other) {
      Endpoint endpoint = other.connect();
      while (endpoint.recv({}, patience).ok()) must(endpoint.send({}, patience));
    });
    Endpoint endpoint = peer.accept();
    const auto before = cpu_time();
    for (int i = 0; i < trips; ++i) {
      must(endpoint.send({}, patience));
      must(endpoint.recv({}, patience));
    }
    const auto busy = cpu_time();
    must_hold(busy - before < trips * 1ms, "a waiter gives way to its peer");
    must(endpoint.recv({}, 100ms), Status::timed_out);
    must_hold(cpu_time() - busy < 30ms, "an idle waiter sleeps");
  });
}

CONFORMANCE(API, ABlockWhoseBytesAreInDoubtIsRefused, natural().on(threads).any_memory()) {
  Pair pair = make_pair();
  const char bytes[] = {'a', 0, 'b', 'c'};
  must(pair.connected.send(bytes, patience), Status::invalid_argument);
  must_mention(pair.connected.reason(), "Block::of");
  must_throw(
      Status::invalid_argument, [&] { (void)pair.connected.prepare_send(Block(std::string(99, 'x'))); }, "temporary");
  EXPECT_EQ(must(pair.connected.send(Block::of(bytes), patience)).bytes, 4U);
  EXPECT_EQ(must(pair.connected.send("text", patience)).bytes, 4U);
}

}  // namespace
}  // namespace hetcomm::conformance
