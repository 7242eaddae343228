#include "transport/shm/control.hpp"

#include <gtest/gtest.h>

#include "os/socket.hpp"

namespace hetcomm::detail::shm {
namespace {

TEST(Control, AFullSocketIsBusyUntilThePeerReads) {
  auto [first, second] = os::socket_pair(SOCK_SEQPACKET);
  os::set_option(first.get(), SOL_SOCKET, SO_SNDBUF, 4096);
  Control ours(std::move(first), {});
  Control theirs(std::move(second), {});
  for (int count = 0; count < 1000; ++count) ours.wake_peer();
  try {
    ours.open_stream();
    ADD_FAILURE() << "the socket was not full";
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), Status::busy) << error.what();
  }
  theirs.read();
  EXPECT_TRUE(ours.open_stream());
}

}  // namespace
}  // namespace hetcomm::detail::shm
