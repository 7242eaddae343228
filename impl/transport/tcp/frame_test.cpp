// Frames cut at every byte, which real sockets do too rarely for the conformance suite to see.
#include <deque>
#include <numeric>
#include <vector>

#include <gtest/gtest.h>

#include "base/wire.hpp"
#include "handshake/transport.hpp"
#include "os/socket.hpp"
#include "transport/tcp/frame_reader.hpp"
#include "transport/tcp/frame_writer.hpp"

namespace hetcomm::detail::tcp {
namespace {

struct Transfer {
  Transfer(Operation::Kind kind, std::size_t size, std::uint8_t first = 0) : bytes(size), op(kind, {&block, 1}, true) {
    std::iota(bytes.data(), bytes.data() + std::min(size, 2 * flat_limit), first);  // No test compares more.
    op.size = size;
  }
  std::vector<std::uint8_t> bytes;
  Block block{bytes};
  Operation op;
};

/// A writer and a reader, with the test between them.
struct Relay {
  std::pair<os::Fd, os::Fd> out = os::socket_pair(SOCK_STREAM);
  std::pair<os::Fd, os::Fd> in = os::socket_pair(SOCK_STREAM);
  Stats tally;
  FrameWriter writer{out.first.get(), Delivery::reliable, tally};
  FrameReader reader{in.second.get(), max_reliable_message, tally};

  void pass(std::size_t most) {
    writer.progress();
    std::vector<std::byte> bytes(most);
    const ssize_t count = os::receive_some(out.second.get(), bytes);
    if (count > 0) inject(std::span(bytes).first(static_cast<std::size_t>(count)));
    reader.progress();
  }
  void inject(std::span<const std::byte> bytes) const {
    ASSERT_EQ(os::send_some(in.first.get(), bytes), static_cast<ssize_t>(bytes.size()));
  }
};

TEST(Frames, ArriveWholeAByteAtATime) {
  Relay relay;
  for (const std::size_t size : {std::size_t{0}, std::size_t{1}, padded_limit - 1, padded_limit, padded_limit + 52,
                                 flat_limit, flat_limit + 1, flat_limit + alignment}) {
    Transfer send(Operation::Kind::send, size, 1);
    Transfer receive(Operation::Kind::recv, size);
    relay.writer.start(send.op);
    relay.reader.start(receive.op);
    for (std::size_t step = 0; step < size + 2 * alignment && !receive.op.done(); ++step) relay.pass(1);
    ASSERT_TRUE(receive.op.done());
    EXPECT_EQ(receive.op.bytes, size);
    EXPECT_EQ(receive.bytes, send.bytes);
  }
}

TEST(Frames, ShortOnesArriveWholeWhenTheSocketTakesOnlyAPart) {
  Relay relay;
  os::set_option(relay.out.first.get(), SOL_SOCKET, SO_SNDBUF, 1);  // The kernel's least, which is under two frames.
  std::deque<Transfer> sends;
  for (std::uint8_t first = 0; first < 8; ++first) {
    Transfer& send = sends.emplace_back(Operation::Kind::send, flat_limit - first, first);
    send.op.only = send.block.bytes().data();
    relay.writer.start(send.op);
  }
  ASSERT_FALSE(sends.back().op.done());
  for (const Transfer& send : sends) {
    Transfer receive(Operation::Kind::recv, send.bytes.size(), 99);
    receive.op.only = receive.block.bytes().data();
    relay.reader.start(receive.op);
    for (int step = 0; step < 100 && !receive.op.done(); ++step) relay.pass(3 * flat_limit);
    ASSERT_TRUE(receive.op.done());
    EXPECT_EQ(receive.bytes, send.bytes);
  }
}

TEST(Frames, AWithdrawnMessageIsPassedOver) {
  for (const int steps_before_cancel : {0, 1, 30, 70}) {
    Relay relay;
    Transfer withdrawn(Operation::Kind::send, (3 << 20) + 5);
    Transfer next(Operation::Kind::send, 100, 9);
    Transfer receive(Operation::Kind::recv, 4 << 20);
    relay.writer.start(withdrawn.op);
    relay.reader.start(receive.op);
    for (int step = 0; step < steps_before_cancel; ++step) relay.pass(30001);
    ASSERT_FALSE(withdrawn.op.done());
    ASSERT_TRUE(relay.writer.cancel(withdrawn.op));

    relay.writer.start(next.op);
    for (int step = 0; step < 1000 && !receive.op.done(); ++step) relay.pass(30001);
    ASSERT_EQ(receive.op.bytes, 100U);
    receive.bytes.resize(100);
    EXPECT_EQ(receive.bytes, next.bytes);
  }
}

TEST(Frames, GarbageEndsTheStreamAndFinishesNoReceive) {
  for (const FrameHeader header : {FrameHeader{.length = 3}, FrameHeader{.length = UINT64_MAX}}) {
    Relay relay;
    Transfer receive(Operation::Kind::recv, 8);
    relay.reader.start(receive.op);
    relay.inject(encode(header));
    relay.inject(std::array<std::byte, 100>{});
    relay.reader.progress();
    EXPECT_EQ(relay.reader.stream(), FrameReader::Stream::garbled);
    EXPECT_FALSE(receive.op.done());
  }
}

}  // namespace
}  // namespace hetcomm::detail::tcp
