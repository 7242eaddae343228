#include <array>
#include <future>
#include <thread>
#include <vector>

#include <gtest/gtest.h>
#include <hetcomm/hetcomm.hpp>

#include "endpoint/endpoint_state.hpp"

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

TEST(WaitAny, ServesAnEmptyRawReceiveAmongManyEndpoints) {
  Listener listener("tcp+raw://127.0.0.1:0");
  std::vector<Endpoint> ends;
  std::array<char, 1> byte{};
  std::array<Request, 20> receives;
  std::vector<Request*> requests;
  for (Request& receive : receives) {
    ends.push_back(connect(listener.address(), 60s));
    receive = ends.emplace_back(listener.accept(60s)).prepare_recv(byte);
    ASSERT_EQ(receive.start_prefix(requests.size() == 7 ? 0 : 1), Status::ok);
    requests.push_back(&receive);
  }
  EXPECT_EQ(wait_any(requests, 0s).index, 7);
}

TEST(WaitAny, ARawStreamsNextLookIsNotPutOffByArmingAgain) {
  Listener listener("tcp+raw://127.0.0.1:0");
  Endpoint endpoint = connect(listener.address(), 60s);
  const Request request = endpoint.prepare_recv({});
  const auto wake_up = [&] {
    os::PollSet set;
    detail::EndpointState& state = *detail::RequestState::of(request)->endpoint;
    const detail::Source::Guard guard(state);
    state.connection()->channel().arm(set, false);
    return set.deadline();
  };
  const os::Time first = wake_up();
  std::this_thread::sleep_for(1ms);
  EXPECT_NE(first, os::never);
  EXPECT_EQ(wake_up(), first);
}

TEST(WaitAny, WorksWhileItsThreadIsEnding) {
  struct Last {
    ~Last() { *status = wait(); }
    static Status wait() {
      Request request = Endpoint().prepare_recv({});
      return request.start() == Status::ok ? wait_any(std::array{&request}, 0s).result.status : Status::failed;
    }
    Status* status;
  };
  Status late = Status::ok;
  std::jthread([&] {
    thread_local const Last last{&late};
    EXPECT_EQ(Last::wait(), Status::closed);
  }).join();
  EXPECT_EQ(late, Status::closed);
}

}  // namespace
}  // namespace hetcomm
