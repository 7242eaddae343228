// R8 Disconnection: running out of memory or descriptors gives an error or success, and never skips a message.
#include "support/far_host.hpp"
#include "support/resources.hpp"
#include "support/scarcity.hpp"
#include "support/turns.hpp"

namespace hetcomm::conformance {
namespace {

CONFORMANCE(R8, ABufferThatTheReceiverHasNoDescriptorForStillArrives, reliable().on(local_processes | plain_tcp)) {
  static constexpr std::size_t size = mib + 77;
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    other.await();
    const Area first(size, 1);
    const Area second(size, 3);
    std::array sends{started(endpoint.prepare_send(first.split(3, 1)), 1),
                     started(endpoint.prepare_send(first.block(0, 8)), 1),
                     started(endpoint.prepare_send(second.block()), 3)};
    for (Request& send : sends) must(send.wait(patience));
    answer(endpoint);
    other.await();
  });
  const Area area(size);
  Endpoint endpoint = peer.accept();
  (void)endpoint.prepare_recv(area.block());  // A device's runtime may want descriptors of its own.
  {
    const FewDescriptors none(0);
    peer.signal();
    must_be_pattern(endpoint.recv(area.block(), patience), area, size, 1);
    must_be_pattern(endpoint.recv(area.block(), patience), area, 8, 1);
    Result result;
    for (const auto deadline = Clock::now() + patience;
         (result = endpoint.recv(area.block(), 0s)).status == Status::timed_out;) {
      must_hold(Clock::now() < deadline, "the message arrives");
      area.fill(9, 0, 100 * kib);
    }
    must_be_pattern(result, area, size, 3);
  }
  ask(endpoint);
  peer.signal();
}

CONFORMANCE(R6, ALongMessageArrivesWholeInShortCallsWithLittleMemory, reliable().on(local_processes | plain_tcp)) {
  static constexpr std::size_t size = 96 * mib;
  if (is_sanitized) throw NotAvailable("a sanitizer cannot run with little address space");
  if (current().memory->named) throw NotAvailable("a device's runtime cannot run with little address space");
  require_memory(4 * size);
  in_own_process([] {
    const Peer peer([](Side& other) {
      Endpoint endpoint = other.connect();
      other.await();
      send_pattern(endpoint, size, 1);
      send_pattern(endpoint, 8, 2);
      other.await();
    });
    const Area area(size);
    Endpoint endpoint = peer.accept();
    Result result;
    {
      const Limit little(RLIMIT_AS, address_space() + 16 * mib);
      peer.signal();
      while ((result = endpoint.recv(area.block(), 1ms)).status == Status::timed_out) {
      }
    }
    must_be_pattern(result, area, size, 1);
    receive_pattern(endpoint, 8, 2);
    peer.signal();
  });
}

CONFORMANCE(R6, AMessageThatCannotBeKeptEndsTheEndpoint, reliable().on(processes).any_memory()) {
  const Peer peer([](Side& other) {
    const Area area(beyond_buffering, 1, heap_memory());
    Endpoint endpoint = other.connect();
    Request send = started(endpoint.prepare_send(area.block().bytes()), 1);
    (void)send.wait(moment);
    other.meet();  // Stalled in the middle.
    if (send.wait(patience).ok()) (void)endpoint.send({}, patience, 2);
  });
  const Area area(beyond_buffering, blank, heap_memory());
  const std::span<std::byte> bytes = area.block().bytes();
  Endpoint endpoint = peer.accept();
  peer.await();
  Refusal refusal(Refusal::Of::allocations, 0, true);
  const Result first = refusal.apply([&] { return endpoint.recv(bytes, 5 * moment); });
  peer.signal();
  const Result second = endpoint.recv(bytes, patience);
  if (first.status == Status::failed) {
    must(second, Status::failed);
    must_mention(endpoint.reason(), "memory");
  } else {
    // Nothing had to be kept.
    must(first, Status::timed_out);
    must_be_pattern(second, area, area.size(), 1);
  }
}

CONFORMANCE(API, ALimitOnFileSizeIsAnErrorThatNamesIt, natural().on(threads | local_processes).any_memory()) {
  in_own_process([] {
    Listener listener(fresh_address(), options());
    const Limit small(RLIMIT_FSIZE, 64 * kib);
    must_throw(Status::failed, [] { (void)Buffer::allocate(mib); }, "ulimit -f");
    Connector connector(listener.address(), options(), patience);
    must_throw(Status::failed, [&] { (void)take_turns(listener, connector); }, "ulimit -f");
  });
}

}  // namespace
}  // namespace hetcomm::conformance
