// The suites over a stack whose faults are known.
#include "performance/suites.hpp"

#include <barrier>
#include <condition_variable>
#include <deque>
#include <mutex>

#include <gtest/gtest.h>

namespace hetbench {
namespace {

using namespace std::chrono_literals;

/// Two queues, and what happens to the messages that rank 0 sends.
struct Wire {
  std::mutex mutex;
  std::condition_variable changed;
  std::array<std::deque<std::vector<std::byte>>, 2> queues;
  std::barrier<> meeting{2};
  std::array<std::string, 2> said;
  bool closed = false;
  bool lossy = false;
  std::function<bool(std::vector<std::byte>&)> tamper = [](auto& /*message*/) { return true; };  // False drops it.
  std::function<void(Mark)> on_echo = [](Mark /*mark*/) {};
};

struct WirePeers : Peers {
  WirePeers(Wire& given, std::size_t rank) : wire(given), own_rank(rank) {}
  std::vector<std::string> exchange(const std::string& value) override {
    wire.said[own_rank] = value;
    wire.meeting.arrive_and_wait();
    std::vector<std::string> both(wire.said.begin(), wire.said.end());
    wire.meeting.arrive_and_wait();
    return both;
  }
  std::string swap_with(std::size_t rank, const std::string& value) override { return exchange(value).at(rank); }
  Wire& wire;
  std::size_t own_rank;
};

Wire* current_wire = nullptr;

struct Fake {
  explicit Fake(const Site& site) : wire(*current_wire), rank(site.rank) {}
  Wire& wire;
  std::size_t rank;

  struct Connection {
    Connection(Fake& fake, const Layouts& given) : wire(fake.wire), rank(fake.rank), layouts(given) {}
    ~Connection() {
      const std::scoped_lock lock(wire.mutex);
      wire.closed = true;
      wire.changed.notify_all();
    }
    std::byte* outboxes() { return out.data(); }
    std::byte* inboxes() { return in.data(); }
    [[nodiscard]] bool lossy() const { return wire.lossy; }
    void start_send(std::size_t slot) {
      const std::byte* const start = &out[slot * layouts.out.stride()];
      std::vector<std::byte> message(start, start + layouts.out.size);
      if (rank == 1) wire.on_echo(static_cast<Mark>(*start));
      if (rank == 0 && !wire.tamper(message)) return;
      const std::scoped_lock lock(wire.mutex);
      wire.queues[1 - rank].push_back(message);
      wire.changed.notify_all();
    }
    void wait_send(std::size_t /*slot*/) {}
    void post_recv(std::size_t /*slot*/) {}
    void wait_recv(std::size_t slot) {
      if (!wait_recv_for(slot, 60s)) throw PeerLost();
    }
    bool wait_recv_for(std::size_t slot, nanoseconds limit) {
      std::unique_lock lock(wire.mutex);
      auto& queue = wire.queues[rank];
      wire.changed.wait_for(lock, limit, [&] { return !queue.empty() || wire.closed; });
      if (queue.empty()) return false;
      std::ranges::copy(queue.front(), &in[slot * layouts.in.stride()]);
      queue.pop_front();
      return true;
    }
    void describe(Outcome& /*outcome*/) {}

    Wire& wire;
    std::size_t rank;
    Layouts layouts;
    std::vector<std::byte> out = std::vector<std::byte>(layouts.out.bytes());
    std::vector<std::byte> in = std::vector<std::byte>(layouts.in.bytes());
  };
};

class SuitesTest : public testing::Test {
 protected:
  void run(const Slice& slice) {
    current_wire = &wire;
    const auto run_rank = [&](std::size_t rank) {
      WirePeers peers(wire, rank);
      try {
        outcomes[rank] = Suites::run<Fake>({{.rank = rank}, slice, peers});
      } catch (const std::exception& error) {
        errors[rank] = error.what();
      }
    };
    const std::jthread other(run_rank, 1);
    run_rank(0);
  }
  double total(const char* name) { return outcomes[0].totals[name] + outcomes[1].totals[name]; }

  Wire wire;
  std::array<Outcome, 2> outcomes;
  std::array<std::string, 2> errors;
};

TEST_F(SuitesTest, LatencyIsHalfARoundTrip) {
  wire.on_echo = [](Mark /*mark*/) { std::this_thread::sleep_for(400ms); };
  run({.suite = "latency", .duration = 1ms});
  EXPECT_GE(outcomes[0].samples.min_ns, 190e6);
  EXPECT_LT(outcomes[0].samples.min_ns, 390e6);
}

TEST_F(SuitesTest, ThroughputWaitsForTheReceiver) {
  wire.on_echo = [](Mark /*mark*/) { std::this_thread::sleep_for(20ms); };
  run({.suite = "throughput", .duration = 1ms});
  EXPECT_EQ(total("messages"), 128);
  EXPECT_GE(total("timed_ns"), 39e6);
  EXPECT_EQ(total("sent"), total("received"));
}

TEST_F(SuitesTest, OnASlowLossyLinkTheClockRunsUntilTheQueueIsEmpty) {
  wire.lossy = true;
  // Each answer comes after the sender has taken it for lost. A batch is two of these messages.
  wire.on_echo = [](Mark mark) { std::this_thread::sleep_for(mark == end_of_batch ? 3 * loss_patience : 0ms); };
  run({.suite = "throughput", .size = 256 * kibibyte, .duration = 1ms});
  EXPECT_EQ(total("arrived"), 4);
  EXPECT_GE(total("timed_ns"), (2 * 3 * loss_patience).count());
}

TEST_F(SuitesTest, OneWrongByteFailsTheCase) {
  wire.tamper = [](auto& message) {
    message[77] ^= std::byte{1};
    return true;
  };
  run({.suite = "throughput", .size = 100, .duration = 1ms});
  EXPECT_EQ(errors[1], "wrong data at byte 77 of 100");
}

TEST_F(SuitesTest, StaleDataFailsTheCase) {
  wire.tamper = [first = std::vector<std::byte>()](auto& message) mutable {
    if (first.empty()) first = message;
    std::copy(first.begin() + 1, first.end(), message.begin() + 1);
    return true;
  };
  run({.suite = "latency", .size = 64, .touch = true, .duration = 1ms});
  EXPECT_EQ(errors[1].find("wrong data"), 0);
}

TEST_F(SuitesTest, AStallShowsInEveryMessageThatQueued) {
  wire.on_echo = [stalled = false](Mark mark) mutable {
    if (mark == 10 && !std::exchange(stalled, true)) std::this_thread::sleep_for(100ms);
  };
  run({.suite = "jitter", .duration = 1s, .rate = 2000, .deadline = 10ms});
  // The 180 messages due in the first 90 ms of the stall are late, though only 64 could be in flight.
  EXPECT_GE(total("late"), 179);
  EXPECT_GE(quantile(outcomes[0].samples, 0.99), 85e6);
  EXPECT_EQ(count(outcomes[0].samples), total("issued"));
}

TEST_F(SuitesTest, AnUnreachableRateEndsAndCountsWhatWasNotSent) {
  run({.suite = "jitter", .duration = 10ms, .rate = 1e9, .deadline = 1s});
  EXPECT_EQ(total("offered"), 1e7);
  EXPECT_LT(total("issued"), 5e6);
  EXPECT_GE(total("late"), total("offered") - total("issued"));
}

TEST_F(SuitesTest, AFlowIsTimedOneWayFromWhenEachMessageWasDue) {
  // The receiver stalls as it acknowledges the eighth message, which has arrived by then.
  wire.on_echo = [stalled = false](Mark mark) mutable {
    if (mark == 7 && !std::exchange(stalled, true)) std::this_thread::sleep_for(200ms);
  };
  run({.suite = "flows", .duration = 500ms, .flows = {{64, 1000, 20ms}}});
  ASSERT_EQ(errors[0] + errors[1], "");
  const Outcome& received = outcomes[1].flows.at(0);
  EXPECT_EQ(count(received.samples), 500);
  // Those due in the first 180 ms of the stall are late, though only 32 could be in flight.
  EXPECT_GE(received.totals.at("late"), 179);
  EXPECT_GE(received.samples.max_ns, 198e6);
  EXPECT_EQ(outcomes[0].flows.at(0).totals.at("offered"), 500);
}

TEST_F(SuitesTest, AFlowsLostMessagesAreLateAndTheOthersKeepTheirPlaces) {
  wire.lossy = true;
  // One alone, and then more than a window in a row.
  wire.tamper = [](auto& message) {
    const auto mark = static_cast<Mark>(message[0]);
    return mark != 3 && (mark < 40 || mark >= 80);
  };
  run({.suite = "flows", .duration = 100ms, .flows = {{64, 1000, 100s}}});
  ASSERT_EQ(errors[0] + errors[1], "");
  EXPECT_EQ(outcomes[1].flows.at(0).totals.at("late"), 41);
  EXPECT_GT(outcomes[1].flows.at(0).samples.min_ns, 0);
}

TEST_F(SuitesTest, AfterAnOutageAFlowsMessagesKeepTheirNumbers) {
  wire.lossy = true;
  // The outage is longer than the marks can count. The 95th message is repeated until it ends.
  wire.tamper = [sent = 0](auto& message) mutable { return static_cast<Mark>(message[0]) >= marks - 1 || ++sent > 98; };
  run({.suite = "flows", .duration = 300ms, .flows = {{64, 1000, 100s}}});
  ASSERT_EQ(errors[0] + errors[1], "");
  EXPECT_EQ(outcomes[1].flows.at(0).totals.at("late"), 94);
  EXPECT_EQ(outcomes[0].flows.at(0).totals.at("issued"), 300);
}

TEST_F(SuitesTest, AFlowThatCannotBeCarriedEndsAndCountsWhatWasNotSent) {
  wire.on_echo = [](Mark /*mark*/) { std::this_thread::sleep_for(5ms); };
  run({.suite = "flows", .duration = 10ms, .flows = {{64, 1e6, 200ms}}});
  ASSERT_EQ(errors[0] + errors[1], "");
  const double issued = outcomes[0].flows.at(0).totals.at("issued");
  EXPECT_LT(issued, 1000);
  EXPECT_EQ(count(outcomes[1].flows.at(0).samples), issued);
  EXPECT_GE(outcomes[1].flows.at(0).totals.at("late"), 10'000 - issued);
}

TEST_F(SuitesTest, LossesAreCounted) {
  for (const char* suite : {"latency", "throughput", "jitter", "bidirectional"}) {
    int dropped = 0;
    wire.lossy = true;
    wire.closed = false;
    wire.queues = {};
    wire.tamper = [&, sent = 0](auto& message) mutable {
      ++sent;
      const bool drop = sent % 30 == 1 && sent < 200 && message[0] != std::byte{last_mark};
      dropped += drop ? 1 : 0;
      return !drop;
    };
    run({.suite = suite, .duration = 5ms, .rate = 10'000});
    EXPECT_EQ(errors[0] + errors[1], "") << suite;
    EXPECT_GT(dropped, 0) << suite;
    EXPECT_EQ(total("sent") - total("received"), dropped) << suite;
  }
}

}  // namespace
}  // namespace hetbench
