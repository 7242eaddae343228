#include <array>
#include <future>
#include <thread>
#include <vector>

#include <gtest/gtest.h>
#include <hetcomm/hetcomm.hpp>

namespace hetcomm {
namespace {

using namespace std::chrono_literals;

TEST(WaitAny, ServesReceivesInOrderWhileAProgressThreadFinishesThem) {
  constexpr std::uint32_t rounds = 300;
  Listener listener("thread://wait-any-order", {.progress = Progress::thread});
  auto accepted = std::async(std::launch::async, [&] { return listener.accept(60s); });
  Endpoint sender = connect(listener.address(), 60s);
  Endpoint receiver = accepted.get();

  // The gap makes a sweep so long that both messages often arrive during it.
  std::array<Request, 2> receives{receiver.prepare_recv({}), receiver.prepare_recv({})};
  std::vector<Request*> requests(20'000);
  requests.front() = &receives.front();
  requests.back() = &receives.back();
  const std::jthread sending([&] {
    while (sender.recv({}, 60s) && sender.send({}, 60s) && sender.send({}, 60s)) {
    }
  });

  std::uint32_t out_of_order = 0;
  for (std::uint32_t round = 0; round < rounds; ++round) {
    for (Request& receive : receives) EXPECT_EQ(receive.start(), Status::ok);
    EXPECT_TRUE(receiver.send({}, 60s));
    if (wait_any(requests, 60s).index != 0) ++out_of_order;
    EXPECT_TRUE(wait_any(requests, 60s).result);
  }
  EXPECT_EQ(out_of_order, 0);
  receiver.abort();
}

}  // namespace
}  // namespace hetcomm
