// When sends are held, and what a held or corked one may rely on.
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <deque>
#include <thread>

#include <gtest/gtest.h>

#include "transport/tcp/tcp.hpp"

namespace hetcomm::detail {
namespace {

using Step = Burst::Step;

/// It never goes off.
struct IdleTimer final : PushTimer {
  bool set(os::Time /*time*/) noexcept override { return works; }
  bool works = true;
};

/// A send must take much longer than the gap to the next, also under a sanitizer.
void take_a_while() {
  for (const os::Time end = os::deadline_after(std::chrono::microseconds(40)); os::Clock::now() < end;) {
  }
}

/// It changes no byte.
struct SlowCipher final : os::Cipher {
  explicit SlowCipher(int its_socket) : socket(its_socket) {}
  ssize_t send(std::span<iovec> pieces, int flags) noexcept override {
    take_a_while();
    return os::send_some(socket, pieces, flags);
  }
  ssize_t receive(std::span<iovec> pieces, int flags) noexcept override {
    return os::receive_some(socket, pieces, flags);
  }
  bool flush() noexcept override { return true; }
  [[nodiscard]] std::size_t unsent() const noexcept override { return 0; }
  [[nodiscard]] bool has_buffered() const noexcept override { return false; }
  void mark() noexcept override {}
  [[nodiscard]] bool is_marked() const noexcept override { return false; }
  [[nodiscard]] short events(short wanted) const noexcept override { return wanted; }
  [[nodiscard]] const Failure* failure() const noexcept override { return nullptr; }
  int socket;
};

/// Sends until one is held, and says false if none of so many is. `between` comes after each.
template <class Between>
bool comes_to_hold(Burst& burst, int sends, Between between) {
  for (; sends != 0; --sends) {
    if (burst.next() != Step::send) return true;
    take_a_while();
    burst.note_sent();
    between();
  }
  return false;
}

class Bursts : public testing::Test {
 protected:
  Bursts() { burst.use(timer); }
  bool holds_a_stream() {
    return comes_to_hold(burst, 50'000, [] {});
  }

  IdleTimer timer;
  Burst burst;
};

TEST_F(Bursts, AStreamIsHeldAndWantsTheTimerUntilItIsPushed) {
  ASSERT_TRUE(holds_a_stream());
  EXPECT_TRUE(burst.is_holding() && timer.is_wanted);
  burst.note_pushed(Burst::Pusher::application);
  EXPECT_FALSE(burst.is_holding() || timer.is_wanted);
}

TEST_F(Bursts, AFewSendsBetweenWaitsAreNeverHeld) {
  EXPECT_FALSE(comes_to_hold(burst, 1000, [&, count = 0]() mutable {
    if (++count % 5 == 0) burst.note_wait();
  }));
}

TEST_F(Bursts, PacedSendsAreNeverHeld) {
  EXPECT_FALSE(comes_to_hold(burst, 100, [] { std::this_thread::sleep_for(std::chrono::microseconds(50)); }));
}

TEST_F(Bursts, NothingIsHeldWithoutATimerThatWorks) {
  timer.works = false;
  EXPECT_FALSE(comes_to_hold(burst, 1000, [] {}));
  EXPECT_FALSE(timer.is_wanted);
}

TEST_F(Bursts, HoldingThatDoesNotPayIsSeldomTriedButNeverGivenUp) {
  for (int miss = 0; miss < 10; ++miss) {
    ASSERT_TRUE(holds_a_stream());
    burst.note_pushed(Burst::Pusher::timer);
  }
  EXPECT_FALSE(comes_to_hold(burst, 1000, [] {}));
  EXPECT_TRUE(holds_a_stream());
}

/// A channel on TCP whose peer is a bare socket.
class HeldFrames : public testing::Test {
 protected:
  void open(bool coalesce) {
    const os::Fd listener = os::bind_socket(os::SocketAddress::numeric("127.0.0.1", 0).front(), SOCK_STREAM, "a port");
    ASSERT_EQ(::listen(listener.get(), 1), 0);
    os::SocketAddress address = os::SocketAddress::local_of(listener.get());
    os::Fd socket = os::open_stream(address);
    os::try_connect(socket, address);
    ASSERT_TRUE(os::wait_for(listener.get(), POLLIN, os::never) && os::wait_for(socket.get(), POLLOUT, os::never));
    peer = os::accept_stream(listener, address);
    own = socket.get();
    channel = make_channel(make_tcp_driver({std::move(socket), std::make_shared<SlowCipher>(own)}, forever),
                           std::move(lifeline.first),
                           {.delivery = Delivery::reliable, .peer_timeout = forever, .coalesce = coalesce});
    channel->use(timer);
  }

  /// Returns once a send has been held or corked, which is then the last in `sent`.
  void send_until_held(bool blocking) {
    while (!timer.is_wanted) {
      ASSERT_LT(sent.size(), 50'000U);
      Operation& op = sent.emplace_back(Operation::Kind::send, std::span<const Block>(), blocking);
      channel->start_send(op);
    }
  }

  /// The bytes that the kernel has been given, all of which the peer then has.
  std::size_t received_after_death() {
    ::shutdown(own, SHUT_WR);
    std::size_t total = 0;
    for (ssize_t count = 1; count != 0 && os::wait_for(peer.get(), POLLIN, os::never);) {
      total += static_cast<std::size_t>(count = os::discard_received(peer.get()));
    }
    return total;
  }

  IdleTimer timer;
  std::pair<os::Fd, os::Fd> lifeline = os::socket_pair(SOCK_STREAM);
  os::Fd peer;
  int own = -1;
  std::deque<Operation> sent;
  std::unique_ptr<Channel> channel;
};

TEST_F(HeldFrames, ARequestIsNotOkWhileOnlyThisProcessHasIt) {
  open(false);
  send_until_held(false);
  EXPECT_FALSE(sent.back().done());
  EXPECT_EQ(received_after_death(), (sent.size() - 1) * Driver::frame_overhead);
}

TEST_F(HeldFrames, TheTimerFinishesARequest) {
  open(false);
  send_until_held(false);
  EXPECT_EQ(channel->push(), Pushed::all);
  EXPECT_TRUE(sent.back().done() && sent.back().status == Status::ok);
  EXPECT_EQ(received_after_death(), sent.size() * Driver::frame_overhead);
}

TEST_F(HeldFrames, TheTimerFinishesShortRequestsThatFoundNoRoom) {
  timer.works = false;  // So that none is held.
  open(false);
  static const std::array<std::byte, 4000> bytes{};
  const Block block(bytes);
  for (int pending = 0; pending != 100; pending += sent.back().done() ? 0 : 1) {
    Operation& op = sent.emplace_back(Operation::Kind::send, std::span(&block, 1), false);
    op.size = bytes.size();
    channel->start_send(op);
  }
  ASSERT_NE(timer.backlog_turns, 0U);
  while (channel->push() != Pushed::all) os::discard_received(peer.get());
  EXPECT_TRUE(sent.back().done() && sent.back().status == Status::ok);
  EXPECT_EQ(timer.backlog_turns, 0U);
}

TEST_F(HeldFrames, ALongRequestHasAShortTurnAndTheTimerGoesOn) {
  struct : TurnPolicy {
    [[nodiscard]] bool wants_short_turns() const noexcept override { return true; }
  } const policy;
  open(false);
  channel->use(policy);
  const std::vector<std::byte> bytes(500'000);
  const Block block(bytes);
  Operation& op = sent.emplace_back(Operation::Kind::send, std::span(&block, 1), false);
  op.size = bytes.size();
  channel->start_send(op);
  ASSERT_TRUE(os::wait_for(peer.get(), POLLIN, os::never));
  EXPECT_LT(os::discard_received(peer.get()), 130'000);
  EXPECT_FALSE(op.done());
  ASSERT_NE(timer.backlog_turns, 0U);
  EXPECT_EQ(channel->push(), Pushed::some);
  EXPECT_EQ(channel->push(), Pushed::all);
  EXPECT_TRUE(op.done() && op.status == Status::ok);
}

TEST_F(HeldFrames, ABlockingSendIsWithTheKernelAndLeavesNothingUnread) {
  open(false);
  ASSERT_EQ(os::send_some(peer.get(), std::array<std::byte, 10>{}), 10);
  ASSERT_TRUE(os::wait_for(own, POLLIN, os::never));
  send_until_held(true);
  EXPECT_TRUE(sent.back().done());
  int unread = -1;
  ASSERT_EQ(::ioctl(own, SIOCINQ, &unread), 0);
  EXPECT_EQ(unread, 0);
  EXPECT_EQ(received_after_death(), sent.size() * Driver::frame_overhead);
}

TEST_F(HeldFrames, ACoalescedSendIsOkAtOnceAndFlushHandsItOver) {
  open(true);
  send_until_held(true);
  EXPECT_TRUE(sent.back().done() && sent.back().route == Route::buffered);
  EXPECT_TRUE(channel->flushed());
  EXPECT_EQ(received_after_death(), sent.size() * Driver::frame_overhead);
}

}  // namespace
}  // namespace hetcomm::detail
