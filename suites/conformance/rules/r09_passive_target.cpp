// R9 Passive target: one-sided access needs no call by the target, and stays within its rights and bounds.
#include <algorithm>
#include <cstring>

#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

Token hear_token(const Side& other) {
  Token token;
  std::memcpy(token.bytes.data(), other.hear().data(), token.bytes.size());
  return token;
}

void tell_token(const Side& other, const Token& token) {
  other.tell({reinterpret_cast<const char*>(token.bytes.data()), token.bytes.size()});
}

void write_and_read_back(Endpoint& endpoint, const Remote& remote, Seed seed) {
  const Area source(remote.size(), seed);
  const Area copy(remote.size());
  must(remote.write(0, source.block(), patience));
  must(endpoint.flush(patience));
  must(remote.read(0, copy.block(), patience));
  copy.must_hold(seed);
}

void write_must_be_refused(const Remote& remote, std::uint64_t at, Block block, Where where = Where::current()) {
  must(remote.write(at, block, patience), Status::invalid_argument, where);
  must(remote.write(at, {block, Block()}, patience), Status::invalid_argument, where);
  must_throw(Status::invalid_argument, [&] { (void)remote.prepare_write(at, block); }, {}, where);
}

void read_must_be_refused(const Remote& remote, std::uint64_t at, Block block, Where where = Where::current()) {
  must(remote.read(at, block, patience), Status::invalid_argument, where);
  must_throw(Status::invalid_argument, [&] { (void)remote.prepare_read(at, block); }, {}, where);
}

void atomic_must_be_refused(const Remote& remote, std::uint64_t at, Where where = Where::current()) {
  must(remote.atomic(at, AtomicOp::swap(1), patience), Status::invalid_argument, where);
  must_throw(Status::invalid_argument, [&] { (void)remote.prepare_atomic(at, AtomicOp::add(1)); }, {}, where);
}

CONFORMANCE(R9, BothSidesAreServedWhileTheyMakeNoCall, one_sided().all_waits()) {
  static constexpr auto take_turns = [](const Side& other, bool listens) {
    const Area target(300 * kib);
    Endpoint endpoint = listens ? other.accept(listing(target)) : other.connect(listing(target));
    if (listens) other.await();
    write_and_read_back(endpoint, endpoint.remote(0), listens ? 1 : 2);
    other.signal();
    if (!listens) other.await();
    target.must_hold(listens ? 2 : 1);
    other.meet();
  };
  const Peer peer([](Side& other) { take_turns(other, false); });
  take_turns(peer, true);
}

CONFORMANCE(R9, AccessGoesOnWhileMessagesAreBackedUp, one_sided()) {
  const Peer peer([](Side& other) {
    const Area target(1000);
    Endpoint endpoint = other.connect(listing(target));
    other.await();
    receive_pattern(endpoint, beyond_buffering, 1);
    other.signal();
  });
  const Area area(beyond_buffering, 1);
  Endpoint endpoint = peer.accept();
  Request send = started(endpoint.prepare_send(area.block()), 1);
  write_and_read_back(endpoint, endpoint.remote(0), 2);
  peer.signal();
  must(send.wait(patience));
  peer.await();
}

CONFORMANCE(R9, ATokenWorksFromExposureUntilWithdrawal, one_sided().with(Feature::atomics)) {
  const Peer peer([](Side& other) {
    const Area target(5000);
    const Area successor(5000);
    Endpoint endpoint = other.connect();
    const Token token = endpoint.expose(target.buffer(), Access::read_write);
    tell_token(other, token);
    other.await();
    endpoint.withdraw(token);
    must_throw(Status::invalid_argument, [&] { endpoint.withdraw(token); });
    // A new exposure may take the old one's place, and must not revive it.
    const Token next = endpoint.expose(successor.buffer(), Access::read_write);
    must(endpoint.send(Block::of(next), patience));
    other.await();
    target.must_hold(1);
    successor.must_hold(2);
  });
  const Area area(8, 9);
  Endpoint endpoint = peer.accept();
  const Token token = hear_token(peer);
  const Remote remote = endpoint.attach(token);
  Request prepared = remote.prepare_write(0, area.block());
  write_and_read_back(endpoint, remote, 1);
  peer.signal();
  Token next;
  must(endpoint.recv(Block::of(next), patience));
  write_and_read_back(endpoint, endpoint.attach(next), 2);
  for (const Remote& stale : {remote, endpoint.attach(token)}) {
    must(stale.write(0, area.block(), patience), Status::invalid_argument);
    must(stale.read(0, area.block(), patience), Status::invalid_argument);
    must(stale.atomic(0, AtomicOp::add(1), patience), Status::invalid_argument);
  }
  const Status start = prepared.start();
  must(start == Status::ok ? prepared.wait(patience).status : start, Status::invalid_argument);
  must(endpoint.flush(patience));
  area.must_hold(9);
  peer.signal();
}

CONFORMANCE(R9, ManyExposuresComeAndGoWhileThePeerMakesNoCall, one_sided()) {
  const Area target(64);
  Pair pair = make_pair();
  for (int i = 0; i < 600; ++i) pair.accepted.withdraw(pair.accepted.expose(target.buffer(), Access::read));
  write_and_read_back(pair.connected, pair.connected.attach(pair.accepted.expose(target.buffer(), Access::read_write)),
                      1);
  target.must_hold(1);
}

CONFORMANCE(R9, ForeignAndForgedTokensAreRefused, one_sided().any_memory()) {
  const Area target(64);
  Pair pair = make_pair();
  Pair another = make_pair();
  const Token token = pair.accepted.expose(target.buffer(), Access::read_write);
  (void)another.accepted.expose(target.buffer(), Access::read_write);
  Token garbage;
  std::ranges::copy(pattern(1, garbage.bytes.size()), garbage.bytes.begin());
  for (const Token& wrong : {token, garbage, Token()}) {
    must_throw(Status::invalid_argument, [&] { (void)another.connected.attach(wrong); });
    must_throw(Status::invalid_argument, [&] { another.accepted.withdraw(wrong); });
  }
  must_throw(Status::invalid_argument, [&] { (void)pair.accepted.attach(token); });
  must_throw(Status::invalid_argument, [&] { (void)pair.connected.remote(0); });
  must_throw(Status::invalid_argument, [&] { (void)pair.connected.remote(SIZE_MAX); });
}

CONFORMANCE(R9, AnAlteredTokenGainsNoRight, one_sided()) {
  const Area target(64, 1);
  const Area area(8, 2);
  Pair pair = make_pair();
  const Token token = pair.accepted.expose(target.buffer(), Access::read);
  for (std::size_t i = 0; i < token.bytes.size(); ++i) {
    Token altered = token;
    altered.bytes[i] ^= std::byte{3};
    try {
      // A refusal may come from the target, and so only later; what counts is that nothing is written.
      (void)pair.connected.attach(altered).write(0, area.block(), patience);
      (void)pair.connected.flush(patience);
    } catch (const Error& refusal) {
      must_be_among(refusal.status(), {Status::invalid_argument, Status::disconnected, Status::failed});
    }
  }
  target.must_hold(1);
}

CONFORMANCE(R9, BoundsAndAlignmentAreCheckedWithoutOverflow, one_sided().with(Feature::atomics)) {
  static constexpr std::uint64_t size = 1004;
  const Peer peer([](Side& other) {
    const Area target(size, 1);
    const Endpoint endpoint = other.connect(listing(target));
    other.await();
    target.must_hold(1);
  });
  const Area area(size + 1, 2);
  Endpoint endpoint = peer.accept();
  const Remote remote = endpoint.remote(0);
  for (const std::uint64_t at : {size - 15, size, size + 1, std::uint64_t{1} << 32, UINT64_MAX - 7, UINT64_MAX}) {
    write_must_be_refused(remote, at, area.block(0, 16));
    read_must_be_refused(remote, at, area.block(0, 16));
  }
  write_must_be_refused(remote, 0, area.block());
  write_must_be_refused(remote, size + 1, Block());
  for (const std::uint64_t at : {std::uint64_t{1}, std::uint64_t{4}, size - 4, size + 4, UINT64_MAX - 7}) {
    atomic_must_be_refused(remote, at);
  }
  read_must_be_refused(remote, 0, "constant");
  area.must_hold(2);
  must(remote.write(size, Block(), patience));
  must(remote.read(size - 16, area.block(0, 16), patience));
  area.must_hold(1, 0, 16, size - 16);
  must(endpoint.flush(patience));
  peer.signal();
}

CONFORMANCE(R9, RightsAreChecked, one_sided().with(Feature::atomics)) {
  const Peer peer([](Side& other) {
    const std::array targets{Area(64, 1), Area(64, 1), Area(64, 1)};
    Options chosen = options();
    chosen.buffers = {
        {targets[0].buffer(), Access::none}, {targets[1].buffer(), Access::read}, {targets[2].buffer(), Access::write}};
    const Endpoint endpoint = other.connect(chosen);
    other.await();
    targets[0].must_hold(1);
    targets[1].must_hold(1);
    targets[2].must_hold(2);
  });
  const Area area(64, 2);
  Endpoint endpoint = peer.accept();
  const std::array remotes{endpoint.remote(0), endpoint.remote(1), endpoint.remote(2)};
  for (const Remote& remote : remotes) {
    atomic_must_be_refused(remote, 0);
    EXPECT_TRUE(remote.direct().empty());
  }
  write_must_be_refused(remotes[0], 0, area.block());
  write_must_be_refused(remotes[1], 0, area.block());
  read_must_be_refused(remotes[0], 0, area.block());
  read_must_be_refused(remotes[2], 0, area.block());
  must(remotes[2].write(0, area.block(), patience));
  must(remotes[1].read(0, area.block(), patience));
  area.must_hold(1);
  must(endpoint.flush(patience));
  peer.signal();
}

CONFORMANCE(R9, DirectShowsTheBufferItself, one_sided().with(Feature::direct_access).any_memory()) {
  const Peer peer([](Side& other) {
    const Area target(5000, 1);
    const Endpoint endpoint = other.connect(listing(target));
    other.await();
    target.must_hold(2);
  });
  Endpoint endpoint = peer.accept();
  const Remote remote = endpoint.remote(0);
  ASSERT_TRUE(std::ranges::equal(remote.direct(), pattern(1, 5000)));
  std::ranges::copy(pattern(2, 5000), remote.direct().begin());
  peer.signal();
}

}  // namespace
}  // namespace hetcomm::conformance
