// libfabric's verbs provider, with nothing in the environment that only makes it safe.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "spy.hpp"
#include "support.hpp"

namespace hetcomm::test {
namespace {

constexpr std::uint32_t burst = 60;

/// libfabric reads its settings and lists the devices once, so each test has a process of its own.
void in_fresh_process(void (*body)()) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    ::setenv("FI_UNIVERSE_SIZE", "4", 1);  // Soft-RoCE's queues are short.
    // rxm then looks for a shutdown while packets are unread each time, instead of once in 128.
    ::setenv("FI_OFI_RXM_CQ_EQ_FAIRNESS", "1", 1);
    ::setenv("FI_OFI_RXM_MSG_RX_SIZE", "128", 1);
    body();
    const testing::TestResult& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
    if (result.Failed()) std::cerr << result.GetTestPartResult(0);
    ::_exit(result.Failed() ? 1 : 0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

/// Of the link between the devices lossy0 and lossy1.
void set_loss(const std::string& share) {
  const std::string command = "for end in 0 1; do tc qdisc change dev lossy$end root netem limit 100000 loss " + share;
  ASSERT_EQ(std::system((command + "; done").c_str()), 0);  // NOLINT(bugprone-command-processor)
}

void send_burst(Endpoint& endpoint) {
  for (std::uint32_t note = 0; note < burst; ++note) ASSERT_TRUE(endpoint.send("packet", patience, note));
}

void must_receive_burst_and_then(Endpoint& endpoint, Status end) {
  std::array<char, 8> text{};
  for (std::uint32_t note = 0; note < burst; ++note) {
    const Result result = endpoint.recv(text, patience);
    ASSERT_EQ(result.status, Status::ok) << note;
    ASSERT_EQ(result.note, note);
  }
  EXPECT_EQ(endpoint.recv(text, patience).status, end);
}

void survive_a_death() {
  const std::string address = "ofi://192.0.2.1:7411?provider=verbs&domain=rxe0";
  const pid_t child = ::fork();
  if (child == 0) {
    Endpoint endpoint = connect(address, patience);
    ASSERT_TRUE(endpoint.recv({}, patience));
    send_burst(endpoint);
    std::this_thread::sleep_for(200ms);
    ::raise(SIGKILL);
  }
  Endpoint endpoint = Listener(address).accept(patience);
  EXPECT_TRUE(endpoint.capabilities().has(Feature::peer_detection));
  ASSERT_TRUE(endpoint.send({}, patience));
  ::waitpid(child, nullptr, 0);
  std::this_thread::sleep_for(200ms);
  must_receive_burst_and_then(endpoint, Status::disconnected);
}

TEST(Libfabric, ADeathBehindUnreadMessagesIsSurvived) { in_fresh_process(survive_a_death); }

TEST(Libfabric, SoItIsOnAnAdapterWithoutSharedReceiveQueues) {
  in_fresh_process([] {
    spy.hides_shared_queues = true;
    survive_a_death();
    EXPECT_THAT([] { Listener("ofi://192.0.2.1:0?provider=verbs;ofi_rxm&domain=rxe0"); },
                fails(Status::unsupported, "shared receive queue", "verbs;ofi_rxd"));
  });
}

TEST(Libfabric, ACloseWaitsForWhatTheAdapterHasToSendAgain) {
  in_fresh_process([] {
    set_loss("0%");
    Listener listener("ofi://127.0.0.1:0?provider=verbs&domain=lossy0");
    const std::string address = listener.address();
    Pair pair = join(listener, address.substr(0, address.size() - 1) + "1");
    set_loss("100%");
    send_burst(pair.connected);
    set_loss("0%");
    EXPECT_EQ(pair.connected.close(patience), Status::ok);
    must_receive_burst_and_then(pair.accepted, Status::closed);
  });
  set_loss("5%");
}

}  // namespace
}  // namespace hetcomm::test
