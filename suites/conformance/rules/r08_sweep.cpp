// R8 Disconnection: one side of a conversation is refused its n-th allocation, descriptor or mapping, for every n.
// A call that fails is made again, with all that it asks for. Nothing may abort, hang, leak, or skip a message.
#include <cstring>
#include <optional>

#include "support/far_host.hpp"
#include "support/resources.hpp"
#include "support/scarcity.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

constexpr Seed messages_each_way = 6;

/// Where delivery is reliable, more than a ring or a socket holds.
std::size_t size_in_sweep(Seed seed, const Endpoint& endpoint) {
  if (seed == 1) return 8;
  return endpoint.capabilities().delivery == Delivery::reliable ? 300 * kib : at_most(9000, endpoint);
}

Options with_buffers(const Area& mapped, const Area& served) {
  Options chosen = listing(mapped);
  chosen.buffers.push_back({served.buffer(), Access::read_write});
  return chosen;
}

/// Receives until the end, and answers the last message. Returns how many came, all of them whole and in order.
Seed receive_in_order(Endpoint& endpoint, Status& end) {
  const Area area(300 * kib);
  for (Seed seed = 1;; ++seed) {
    const Result result = endpoint.recv(area.block(), patience);
    end = result.status;
    if (!result) return seed - 1;
    must_be_pattern(result, area, size_in_sweep(seed, endpoint), seed);
    if (seed != messages_each_way) continue;
    for (Seed answer = 1; answer <= messages_each_way; ++answer) {
      const Area out(size_in_sweep(answer, endpoint), answer, answer % 2 == 0 ? heap_memory() : host_memory());
      if (!endpoint.send(out.block(), patience, answer)) break;
    }
  }
}

/// Lacks nothing. It listens if the other side gives no address, and copes with attempts that come to nothing.
void play_partner(Side& other) {
  const Area mapped(64, blank, host_memory());
  const Area served(64, blank, heap_memory());
  const Options chosen = with_buffers(mapped, served);
  for (std::string address; (address = other.hear()) != "stop";) {
    std::optional<Listener> listener;
    if (address.empty()) other.tell(listener.emplace(fresh_address(), chosen).address());
    Seed received = 0;
    Status end = Status::disconnected;
    while (received == 0 && !other.readable()) {
      try {
        Endpoint endpoint = listener ? listener->accept(moment) : connect(address, chosen, patience);
        received = receive_in_order(endpoint, end);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the other side will try again.
      }
    }
    const auto sent = std::stoul(other.hear());
    must_be_among(end, {Status::closed, Status::disconnected});
    must_hold(end != Status::closed || received == sent, "`closed` comes only after every message");
    listener.reset();
    other.signal();
  }
}

/// The side that runs short.
class Victim {
 public:
  /// With `descriptors`, that many are free until a call fails.
  Victim(const Side& partner, Refusal refusal, std::optional<int> descriptors)
      : partner_(partner), refusal_(refusal), descriptors_(descriptors) {}

  /// Returns whether anything was refused.
  bool converse(bool listens) {
    const Options chosen = with_buffers(mapped_, served_);
    std::string address = listens ? fresh_address() : "";
    if (!listens) partner_.signal();
    if (!listens) address = partner_.hear();
    if (descriptors_) few_.emplace(*descriptors_);

    std::optional<Listener> listener;
    if (listens) {
      retry([&] { listener.emplace(address, chosen); });
      partner_.tell(listener->address());
    }
    retry([&] { endpoint_ = listens ? listener->accept(patience) : connect(address, chosen, patience); });
    retry([&] { own_ = Buffer::allocate(300 * kib); });
    if (send_all() && receive_all() && endpoint_.capabilities().has(Feature::one_sided)) access();
    const Status closed = refusal_.apply([&] { return endpoint_.close(patience); });
    must(closed, has_ended_ ? closed : Status::ok);
    few_.reset();
    partner_.tell(std::to_string(sent_));
    partner_.await();
    return refusal_.has_happened() || ran_out_;
  }

 private:
  /// Calls `step`, and if that fails for want of something, once more.
  template <class Step>
  void retry(Step step) {
    try {
      return refusal_.apply(step);
    } catch (const Error& error) {
      if (!is_short()) throw;
      must(error.status(), Status::failed);
    } catch (const std::bad_alloc&) {
      if (!is_short()) throw;
    }
    step();
  }

  /// The same for a transfer. False if the endpoint has ended, and says why.
  template <class Transfer>
  bool retry_transfer(Result& result, Transfer transfer) {
    retry([&] { result = transfer(); });
    if (result.status == Status::failed && is_short()) result = transfer();
    if (result) return true;
    must_hold(is_short() && !endpoint_.reason().empty(), "only a refusal ends the endpoint, and there is a reason");
    must(result, Status::failed);
    has_ended_ = true;
    return false;
  }

  /// Whether something has been refused; and if so, there is no more shortage.
  bool is_short() {
    ran_out_ = ran_out_ || few_;
    few_.reset();
    return refusal_.has_happened() || ran_out_;
  }

  Result send(Seed seed, const Block& plain) {
    const Block shared = Block(own_).first(plain.size());
    std::ranges::copy(plain.bytes(), shared.bytes().begin());
    if (seed <= 3) return endpoint_.send(seed == 3 ? shared : plain, patience, seed);
    if (seed == 4) {
      const Block claimed = endpoint_.claim(shared.first(plain.size() - 8));
      std::ranges::copy(plain.bytes().subspan(8), claimed.bytes().begin());
      return endpoint_.send({plain.first(8), claimed}, patience, seed);
    }
    Request request = endpoint_.prepare_send(seed == 5 ? shared : plain);
    const Status status = request.start(seed);
    if (status != Status::ok || seed == 6) return {status};  // The last goes on without its request.
    const std::array list{&request};
    const Ready ready = wait_any(list, patience);
    return ready.index == Ready::none ? request.wait(patience) : ready.result;
  }

  bool send_all() {
    for (Result result; sent_ < messages_each_way; ++sent_) {
      const Area area(size_in_sweep(sent_ + 1, endpoint_), sent_ + 1, heap_memory());
      if (!retry_transfer(result, [&] { return send(sent_ + 1, area.block().bytes()); })) return false;
    }
    return true;
  }

  Result receive(Seed seed) {
    if (seed == 5) {
      // Its message goes to the next.
      Request request = endpoint_.prepare_recv(own_);
      if (request.start() == Status::ok) sleep_for(1ms);
    }
    Result result;
    for (const auto deadline = Clock::now() + patience; Clock::now() < deadline;) {
      result = endpoint_.recv(own_, seed % 2 == 0 ? Timeout(0s) : Timeout(patience));
      if (result.status != Status::timed_out) break;
    }
    return result;
  }

  bool receive_all() {
    for (Seed seed = 1; seed <= messages_each_way; ++seed) {
      Result result;
      if (!retry_transfer(result, [&] { return receive(seed); })) return false;
      const Area expected(size_in_sweep(seed, endpoint_), seed, heap_memory());
      must_hold(result.note == seed && result.bytes == expected.size() &&
                    std::memcmp(own_.bytes().data(), expected.block().bytes().data(), expected.size()) == 0,
                "the next message arrives whole");
    }
    return true;
  }

  void access() {
    for (std::size_t index = 0; index < 2; ++index) {
      Remote remote;
      try {
        retry([&] { remote = endpoint_.remote(index); });
      } catch (const Error&) {
        if (!is_short()) throw;
        continue;  // What the peer shared has been missed, which is an error until it shares that again.
      }
      for (std::uint64_t value = 1; value <= 3; ++value) {
        must(refusal_.apply([&] { return remote.write(0, Block::of(value), patience); }));
      }
      must(refusal_.apply([&] { return endpoint_.flush(patience); }));
      std::uint64_t word = 0;
      must(refusal_.apply([&] { return remote.read(0, Block::of(word), patience); }));
      EXPECT_EQ(word, 3U);
    }
  }

  const Side& partner_;
  Refusal refusal_;
  std::optional<int> descriptors_;
  std::optional<FewDescriptors> few_;
  bool ran_out_ = false;
  bool has_ended_ = false;
  const Area mapped_{64, blank, host_memory()};
  const Area served_{64, blank, heap_memory()};
  Buffer own_;
  Endpoint endpoint_;
  Seed sent_ = 0;
};

/// `make(partner, n)` gives the victim of each round.
template <class Make>
void sweep(Make make) {
  forget_far_host();
  const Peer partner([](Side& other) { play_partner(other); });
  for (const bool listens : {false, true}) {
    int n = 0;
    for (bool refused = true; refused; ++n) {
      SCOPED_TRACE(std::string(listens ? "listening" : "connecting") + ", refused after " + std::to_string(n));
      // What a first run keeps may be set up once for the process, so only a second run's growth is a leak.
      for (int run = 0;; ++run) {
        const Resources before = Resources::now();
        refused = make(partner, n).converse(listens);
        const Resources after = Resources::now();
        if (after.descriptors <= before.descriptors && after.shared_mappings <= before.shared_mappings &&
            after.heap_blocks <= before.heap_blocks)
          break;
        must_hold(run < 3, "nothing leaks");
      }
    }
    must_hold(n > 1, "something was refused");
  }
  partner.tell("stop");
}

Scope swept() { return natural().any_memory().in(Tier::slow); }

CONFORMANCE(R8, AnyAllocationMayBeRefused, swept()) {
  for (const bool lasts : {false, true}) {
    sweep([&](const Side& partner, int n) {
      return Victim(partner, {Refusal::Of::allocations, static_cast<std::uint64_t>(n), lasts}, {});
    });
  }
}

CONFORMANCE(R8, AnyDescriptorMappingOrThreadMayBeRefused, swept()) {
  sweep([](const Side& partner, int n) {
    return Victim(partner, {Refusal::Of::handles, static_cast<std::uint64_t>(n), false}, {});
  });
}

// This reaches the descriptors that come from a peer, or from the kernel by other calls.
CONFORMANCE(R8, AnyNumberOfDescriptorsMayBeLeft, swept().on(processes)) {
  sweep([](const Side& partner, int n) { return Victim(partner, {Refusal::Of::handles, UINT64_MAX, false}, n); });
}

}  // namespace
}  // namespace hetcomm::conformance
