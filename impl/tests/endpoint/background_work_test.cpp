#include <sched.h>

#include <atomic>
#include <thread>

#include <gtest/gtest.h>

#include "endpoint/endpoint_state.hpp"

namespace hetcomm::detail {
namespace {

using namespace std::chrono_literals;

/// A connection on which nothing happens, and which counts the sleeps of the application and of the library's thread.
class QuietChannel final : public Channel {
 public:
  explicit QuietChannel(std::atomic<int>& sleeps) : sleeps_(sleeps) {}

  void start_send(Operation& /*op*/) noexcept override {}
  void start_recv(Operation& /*op*/) noexcept override {}
  Result peek() noexcept override { return {Status::timed_out}; }
  bool cancel(Operation& /*op*/) noexcept override { return true; }
  bool progress() noexcept override { return false; }
  bool arm(os::PollSet& /*set*/, bool /*peeking*/) noexcept override {
    ++sleeps_;
    return true;
  }
  Status status() noexcept override { return Status::ok; }
  Report report() noexcept override { return {}; }
  bool drained() noexcept override { return true; }
  void end(Status /*status*/) noexcept override {}

 private:
  std::atomic<int>& sleeps_;
};

TEST(BackgroundWork, AnIdleWaitAndTheThreadDoNotKeepWakingEachOther) {
  // A batch thread does not preempt the one that wakes it, which is how the two behave on separate CPUs.
  std::jthread([] {
    const sched_param no_priority{};
    ASSERT_EQ(::sched_setscheduler(0, SCHED_BATCH, &no_priority), 0);
    std::atomic<int> sleeps{0};
    const Options options{.waiting = Waiting::sleep, .progress = Progress::thread};
    Endpoint endpoint = make_endpoint(std::make_unique<Connection>(std::make_unique<QuietChannel>(sleeps),
                                                                   Capabilities{}, options, Connection::Identity()),
                                      options);
    EXPECT_EQ(endpoint.recv({}, 300ms).status, Status::timed_out);
    EXPECT_LT(sleeps, 30);
  }).join();
}

}  // namespace
}  // namespace hetcomm::detail
