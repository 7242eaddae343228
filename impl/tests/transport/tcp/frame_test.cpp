// Frames cut at every byte, which real sockets do too rarely for the conformance suite to see.
#include "protocol/frame.hpp"

#include <deque>
#include <numeric>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "access/target.hpp"
#include "base/wire.hpp"
#include "os/socket.hpp"
#include "transport/tcp/tcp.hpp"

namespace hetcomm::detail::protocol {
namespace {

constexpr std::size_t flat_limit = Layout::most_flat;
constexpr std::size_t padded_limit = Layout::least_padded;
constexpr std::size_t alignment = Layout::alignment;

std::unique_ptr<Channel> channel_on(os::Fd socket, os::Fd lifeline) {
  return make_channel(make_tcp_driver(std::move(socket), forever), std::move(lifeline),
                      {.delivery = Delivery::reliable, .peer_timeout = forever});
}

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
  std::pair<os::Fd, os::Fd> lifeline = os::socket_pair(SOCK_STREAM);
  int writers_socket = out.first.get();
  std::unique_ptr<Channel> writer = channel_on(std::move(out.first), std::move(lifeline.first));
  std::unique_ptr<Channel> reader = channel_on(std::move(in.second), std::move(lifeline.second));

  void pass(std::size_t most) const {
    writer->progress();
    std::vector<std::byte> bytes(most);
    const ssize_t count = os::receive_some(out.second.get(), bytes);
    if (count > 0) inject(std::span(bytes).first(static_cast<std::size_t>(count)));
    reader->progress();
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
    relay.writer->start_send(send.op);
    relay.reader->start_recv(receive.op);
    for (std::size_t step = 0; step < size + 2 * alignment && !receive.op.done(); ++step) relay.pass(1);
    ASSERT_TRUE(receive.op.done());
    EXPECT_EQ(receive.op.bytes, size);
    EXPECT_EQ(receive.bytes, send.bytes);
  }
}

TEST(Frames, ShortOnesArriveWholeWhenTheSocketTakesOnlyAPart) {
  Relay relay;
  os::set_option(relay.writers_socket, SOL_SOCKET, SO_SNDBUF, 1);  // The kernel's least, which is under two frames.
  std::deque<Transfer> sends;
  for (std::uint8_t first = 0; first < 8; ++first) {
    Transfer& send = sends.emplace_back(Operation::Kind::send, flat_limit - first, first);
    send.op.only = send.block.bytes().data();
    relay.writer->start_send(send.op);
  }
  ASSERT_FALSE(sends.back().op.done());
  for (const Transfer& send : sends) {
    Transfer receive(Operation::Kind::recv, send.bytes.size(), 99);
    receive.op.only = receive.block.bytes().data();
    relay.reader->start_recv(receive.op);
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
    relay.writer->start_send(withdrawn.op);
    relay.reader->start_recv(receive.op);
    for (int step = 0; step < steps_before_cancel; ++step) relay.pass(30001);
    ASSERT_FALSE(withdrawn.op.done());
    ASSERT_TRUE(relay.writer->cancel(withdrawn.op));

    relay.writer->start_send(next.op);
    for (int step = 0; step < 1000 && !receive.op.done(); ++step) relay.pass(30001);
    ASSERT_EQ(receive.op.bytes, 100U);
    receive.bytes.resize(100);
    EXPECT_EQ(receive.bytes, next.bytes);
  }
}

TEST(Frames, RecordsPassMessagesThatAreSetAsideWhereverTheStreamIsCut) {
  for (const std::size_t cut : {1, 7, 1000, 50'000}) {
    Relay relay;
    const auto target = relay.reader->open_access_stream(AccessStream::End::target);
    const auto initiator = relay.writer->open_access_stream(AccessStream::End::initiator);
    std::deque<Transfer> sends;
    for (const std::size_t size : {5, 6000, 0})
      relay.writer->start_send(sends.emplace_back(Operation::Kind::send, size, 1).op);
    const Transfer written(Operation::Kind::write, 2 * flat_limit, 3);
    const std::array<std::byte, 3> header{std::byte{7}, std::byte{8}, std::byte{9}};
    ASSERT_TRUE(initiator->has_room(written.bytes.size()));
    initiator->put(header, {written.op.blocks, 0, written.bytes.size()});
    initiator->push();

    std::array<std::byte, 3> heard{};
    const Transfer place(Operation::Kind::write, written.bytes.size());
    for (int step = 0; step < 20'000 && !target->next(heard); ++step) relay.pass(cut);
    ASSERT_EQ(heard, header);
    for (std::size_t taken = 0, step = 0; taken != place.bytes.size() && step < 20'000; ++step, relay.pass(cut)) {
      taken += target->take({place.op.blocks, taken, place.bytes.size() - taken});
    }
    EXPECT_EQ(place.bytes, written.bytes);
    for (const Transfer& send : sends) {
      Transfer receive(Operation::Kind::recv, send.bytes.size(), 99);
      relay.reader->start_recv(receive.op);
      ASSERT_TRUE(receive.op.done());
      EXPECT_EQ(receive.bytes, send.bytes);
    }
  }
}

TEST(Frames, ARecordMayHaveTheMostBlocks) {
  Relay relay;
  const auto target = relay.reader->open_access_stream(AccessStream::End::target);
  const auto initiator = relay.writer->open_access_stream(AccessStream::End::initiator);
  const Transfer written(Operation::Kind::write, max_blocks * 128, 3);
  std::vector<Block> blocks;
  blocks.reserve(max_blocks);
  for (std::size_t index = 0; index < max_blocks; ++index)
    blocks.emplace_back(written.block.bytes().subspan(index * 128, 128));
  std::array<std::byte, 3> header{};
  ASSERT_TRUE(initiator->has_room(written.bytes.size()));
  initiator->put(header, {blocks, 0, written.bytes.size()});
  relay.pass(2 * written.bytes.size());
  ASSERT_TRUE(target->next(header));
  const Transfer place(Operation::Kind::write, written.bytes.size());
  for (std::size_t taken = 0, step = 0; taken != place.bytes.size() && step < 10; ++step) {
    taken += target->take({place.op.blocks, taken, place.bytes.size() - taken});
  }
  EXPECT_EQ(place.bytes, written.bytes);
}

TEST(Frames, EachWriteOfARunIsCheckedWhereverTheStreamIsCut) {
  for (const std::size_t cut : {1, 70, 5000}) {
    Relay relay;
    std::array<std::byte, 12> memory{};  // Four bytes to write, four to read, and four that are not exposed.
    Exposures exposures;
    exposures.add({.key = 1, .access = Access::write}, std::make_shared<Region>(memory.data(), 4));
    exposures.add({.key = 2, .access = Access::read}, std::make_shared<Region>(&memory[4], 4));
    AccessTarget target(relay.reader->open_access_stream(AccessStream::End::target), exposures);
    const auto initiator = relay.writer->open_access_stream(AccessStream::End::initiator);
    std::uint8_t value = 0;
    const Block block = Block::of(value);
    using Spot = std::pair<std::uint64_t, std::uint64_t>;
    for (const auto& [key, at] :
         {Spot{1, 0}, {1, 1}, {1, 8}, {1, 2}, {2, 0}, {3, 0}, {1, UINT64_MAX}, {1, 0}, {1, 3}}) {
      ++value;
      initiator->put(encode(AccessRequest{Operation::Kind::write, 1, 1, key, at, 1}), {{&block, 1}, 0, 1});
    }
    initiator->put(encode(AccessRequest{.kind = Operation::Kind::write}), {});
    initiator->push();
    for (int step = 0; step < 1000; ++step, relay.pass(cut)) target.progress();
    EXPECT_EQ((std::bit_cast<std::array<std::uint8_t, 12>>(memory)), (std::array<std::uint8_t, 12>{8, 2, 4, 9}));

    // The relay carries only one way, so the response is read from the socket.
    std::array<std::byte, alignment> frame{};
    ASSERT_EQ(os::receive_some(relay.in.first.get(), frame), static_cast<ssize_t>(frame.size()));
    EXPECT_EQ(decode<AccessResponse>(std::span(frame).subspan(FrameHeader::wire_size)).refused_posted, 1);
  }
}

// A kernel may put its acknowledgement off for 40 ms. Here the socket never tells that it has been read.
TEST(Frames, ASenderMayCloseOnceItsPeerSaysThatAllHasCome) {
  Relay relay;
  Transfer send(Operation::Kind::send, 1);
  Transfer receive(Operation::Kind::recv, 1);
  relay.writer->start_send(send.op);
  std::array<std::byte, 1 + Driver::frame_overhead> frame{};
  ASSERT_EQ(::recv(relay.out.second.get(), frame.data(), frame.size(), MSG_PEEK), static_cast<ssize_t>(frame.size()));
  relay.inject(frame);
  relay.reader->start_recv(receive.op);
  relay.reader->progress();
  ASSERT_TRUE(receive.op.done());
  relay.writer->stop_receiving();
  EXPECT_FALSE(relay.writer->drained());
  relay.reader->check_liveness();
  relay.writer->check_liveness();
  EXPECT_TRUE(relay.writer->drained());
}

TEST(Frames, ATargetLeavesMessagesAloneUntilARequestIsBehindThem) {
  Relay relay;
  const auto target = relay.reader->open_access_stream(AccessStream::End::target);
  const auto initiator = relay.writer->open_access_stream(AccessStream::End::initiator);
  os::set_option(relay.in.first.get(), SOL_SOCKET, SO_SNDBUF, 1 << 20);
  Transfer send(Operation::Kind::send, 150'000);
  relay.writer->start_send(send.op);
  std::array<std::byte, 3> header{};
  const auto target_hears = [&] {
    for (int step = 0; step < 100; ++step, relay.pass(30'000)) {
      relay.reader->check_liveness();
      if (target->next(header)) return true;
    }
    return false;
  };
  EXPECT_FALSE(target_hears());
  EXPECT_NE(os::unacknowledged_bytes(relay.in.first.get()), 0U) << "the message has been set aside";
  os::PollSet set;
  EXPECT_TRUE(target->arm(set, AccessStream::Interest::any) && relay.reader->arm(set, false));
  EXPECT_EQ(set.watches().size(), 1U) << "only the lifeline can bring anything new";
  ASSERT_TRUE(initiator->has_room(0));
  initiator->put(header, {});
  initiator->push();
  EXPECT_TRUE(target_hears());
}

TEST(Frames, AReceiverThatStopsAfterAPeekCanSleep) {
  Relay relay;
  Transfer send(Operation::Kind::send, 100);
  relay.writer->start_send(send.op);
  relay.pass(1000);
  ASSERT_EQ(relay.reader->peek().bytes, 100U);
  relay.reader->stop_receiving();
  while (relay.reader->progress()) {
  }
  os::PollSet set;
  EXPECT_TRUE(relay.reader->arm(set, false));
}

TEST(Frames, MessagesThatArePeekedAtKeepAnEndedPeerFromSeemingSilent) {
  using namespace std::chrono_literals;
  // The reader needs a `peer_timeout`, and so a lifeline over TCP.
  const os::Fd listener = os::bind_socket(os::SocketAddress::numeric("127.0.0.1", 0).front(), SOCK_STREAM, "loopback");
  ASSERT_EQ(::listen(listener.get(), 1), 0);
  os::SocketAddress address = os::SocketAddress::local_of(listener.get());
  os::Fd far_end = os::open_stream(address);
  (void)os::try_connect(far_end, address);
  ASSERT_TRUE(os::wait_for(listener.get(), POLLIN, os::deadline_after(10s)));
  Relay relay;
  const std::unique_ptr<Channel> writers_peer = std::move(relay.reader);
  relay.in = os::socket_pair(SOCK_STREAM);
  relay.reader =
      make_channel(make_tcp_driver(std::move(relay.in.second), forever), os::accept_stream(listener, address),
                   {.delivery = Delivery::reliable, .peer_timeout = 1s});
  std::deque<Transfer> sends;
  for (int count = 0; count < 40; ++count) relay.writer->start_send(sends.emplace_back(Operation::Kind::send, 1).op);
  far_end = {};
  for (std::size_t count = 0; count < sends.size(); ++count, std::this_thread::sleep_for(20ms)) {
    ASSERT_EQ(relay.reader->peek().status, Status::timed_out) << count;
    relay.pass(1 + Driver::frame_overhead);
    ASSERT_TRUE(relay.reader->peek().ok());
    Transfer receive(Operation::Kind::recv, 1);
    relay.reader->start_recv(receive.op);
    ASSERT_TRUE(receive.op.done());
  }
  EXPECT_EQ(relay.reader->status(), Status::disconnected);
}

TEST(Frames, GarbageFailsTheConnectionAndDeliversNothing) {
  using enum FrameKind;
  for (const FrameHeader header :
       {FrameHeader{.length = 3, .size = 3}, FrameHeader{.length = UINT64_MAX}, FrameHeader{.length = 2, .size = 3},
        FrameHeader{.length = 1 << 23, .size = 1 << 23}, FrameHeader{.sequence = 1}, FrameHeader{more},
        FrameHeader{offer}, FrameHeader{written}, FrameHeader{request}, FrameHeader{advert}}) {
    Relay relay;
    Transfer receive(Operation::Kind::recv, 8);
    relay.reader->start_recv(receive.op);
    std::array<std::byte, 100> frame{};
    header.write_to(frame);
    frame[FrameHeader::wire_size] = mark_good;  // So an empty frame is wrong only in its header.
    relay.inject(frame);
    relay.reader->progress();
    EXPECT_EQ(relay.reader->status(), Status::failed);
    EXPECT_EQ(receive.op.status, Status::failed);
  }
}

TEST(Frames, APeekShowsNoLengthThatWasRefused) {
  Relay relay;
  std::array<std::byte, FrameHeader::wire_size + 1> frame{};
  FrameHeader{.length = UINT64_MAX}.write_to(frame);
  relay.inject(frame);
  relay.reader->progress();
  EXPECT_EQ(relay.reader->peek().status, Status::failed);
}

TEST(Frames, NoMessageTakesThePlaceOfOneThatWasRefused) {
  Relay relay;
  constexpr std::size_t size = FrameHeader::wire_size + 1;
  std::array<std::byte, 3 * size> frames{};
  for (std::uint16_t number = 0; number < 3; ++number) {
    FrameHeader{.sequence = number}.write_to(std::span(frames).subspan(number * size));
    frames.at(number * size + size - 1) = number == 1 ? std::byte{} : mark_good;
  }
  relay.inject(frames);
  for (const Status expected : {Status::ok, Status::failed}) {
    Transfer receive(Operation::Kind::recv, 8);
    relay.reader->start_recv(receive.op);
    relay.reader->progress();
    EXPECT_EQ(receive.op.status, expected);
  }
}

TEST(Frames, GarbageThatWasSetAsideFailsTheConnectionThoughMoreIsSetAsideAfterIt) {
  Relay relay;
  const auto initiator = relay.reader->open_access_stream(AccessStream::End::initiator);
  const auto await_response = [&] {
    std::array<std::byte, 3> header{};
    EXPECT_FALSE(initiator->next(header));
    os::PollSet set;
    initiator->arm(set, AccessStream::Interest::any);
  };
  std::array<std::byte, FrameHeader::wire_size + 40 + 1> frame{};
  FrameHeader{.length = 1, .size = 40}.write_to(frame);
  frame.back() = mark_good;
  relay.inject(frame);
  for (int round = 0; round < 4; ++round, await_response()) relay.reader->progress();
  relay.inject(frame);
  for (int round = 0; round < 2; ++round, await_response()) relay.reader->progress();

  Transfer receive(Operation::Kind::recv, 0);  // So the message would be saved, in room for its declared length.
  relay.reader->start_recv(receive.op);
  relay.reader->progress();
  EXPECT_EQ(relay.reader->status(), Status::failed);
  EXPECT_EQ(receive.op.status, Status::failed);
}

}  // namespace
}  // namespace hetcomm::detail::protocol
