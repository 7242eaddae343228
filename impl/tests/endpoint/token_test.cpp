#include <future>
#include <vector>

#include <gtest/gtest.h>
#include <hetcomm/hetcomm.hpp>

namespace hetcomm {
namespace {

using namespace std::chrono_literals;

TEST(Token, NoDamageReachesOutsideTheExposedBuffer) {
  for (const char* address : {"tcp://127.0.0.1:0", "thread://damaged-token"}) {
    std::vector<std::byte> memory(16);
    const Options options{.progress = Progress::thread};
    Listener listener(address, options);
    auto accepted = std::async(std::launch::async, [&] { return listener.accept(30s); });
    Endpoint initiator = connect(listener.address(), options, 30s);
    Endpoint target = accepted.get();
    const Token token = target.expose(Buffer::wrap(std::span(memory).first(8)), Access::read_write);

    for (std::size_t bit = 0; bit < 8 * sizeof(Token); ++bit) {
      Token damaged = token;
      damaged.bytes[bit / 8] ^= std::byte{1} << bit % 8;
      try {
        const Remote remote = initiator.attach(damaged);
        EXPECT_NE(remote.write(0, "x", 30s).status, Status::timed_out) << address << ", bit " << bit;
        EXPECT_FALSE(remote.write(8, "x", 30s)) << address << ", bit " << bit;
      } catch (const Error& error) {
        EXPECT_EQ(error.status(), Status::invalid_argument) << address << ", bit " << bit;
      }
    }
    target.withdraw(token);
    EXPECT_EQ(memory[8], std::byte{0});
  }
}

}  // namespace
}  // namespace hetcomm
