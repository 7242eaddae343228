// A send that is taken back leaves no trace in the messages after it (R6).
#include <algorithm>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "channel/reassembly.hpp"
#include "tests/transport/shm/pair.hpp"
#include "transport/shm/copy.hpp"

namespace hetcomm::detail::shm {
namespace {

using namespace std::chrono_literals;

/// Long enough to be pushed into an advertised receive, and short enough for one piece.
constexpr std::size_t pushable = ring_limit + 1;

/// A started receive that the peer can map.
struct Advertised {
  Advertised(Endpoint& endpoint, std::size_t size)
      : buffer(Buffer::allocate(size)), request(endpoint.prepare_recv(buffer)) {
    EXPECT_EQ(request.start(), Status::ok);
  }

  void expect(std::byte filling) {
    const Result result = request.wait(10s);
    EXPECT_EQ(result.status, Status::ok);
    EXPECT_EQ(result.bytes, pushable);
    EXPECT_EQ(std::ranges::count(buffer.bytes().first(pushable), filling), pushable);
  }

  Buffer buffer;
  Request request;
};

Result send_filled(Endpoint& endpoint, std::byte filling) { return endpoint.send(std::vector(pushable, filling), 10s); }

/// Marks the first offer as a receiver does while it is in the middle of a chunk.
void set_receiver_copying(TestPair& pair, bool copying) {
  constexpr std::uint64_t receiver_busy = 2;
  std::byte* const record = pair.lanes[1]->ring.data();
  Word& state = *reinterpret_cast<Word*>(record);
  state = copying ? state | receiver_busy : state & ~receiver_busy;
  EXPECT_EQ(OfferState(record, shared_copy_limit).receiver_is_copying(), copying);
}

TEST(Withdrawal, PiecesLeftInTheRingDoNotOverwriteTheNextMessage) {
  TestPair pair;
  auto& [sender, receiver] = pair.ends;
  ASSERT_EQ(sender.send(std::vector(2 * ring_bytes, std::byte{1}), 0s).status, Status::timed_out);
  Advertised first(receiver, 2 * ring_bytes);
  Advertised second(receiver, pushable);

  const std::vector message(pushable, std::byte{2});
  Request next = sender.prepare_send(message);
  ASSERT_EQ(next.start(), Status::ok);
  for (std::size_t piece = 0; piece < ring_bytes / piece_bytes; ++piece) (void)second.request.wait(0s);
  ASSERT_TRUE(next.wait(10s));
  first.expect(std::byte{2});

  EXPECT_EQ(send_filled(sender, std::byte{3}).route, Route::mapped);
  second.expect(std::byte{3});
}

TEST(Withdrawal, AChunkBeingCopiedDoesNotOverwriteTheNextMessage) {
  TestPair pair;
  auto& [sender, receiver] = pair.ends;
  const Buffer offered = Buffer::allocate(shared_copy_limit);
  Request send = sender.prepare_send(offered);
  ASSERT_EQ(send.start(), Status::ok);
  Advertised receive(receiver, offered.size());

  // The receiver is stopped in the middle of a chunk, and finishes it after the next message has been sent.
  set_receiver_copying(pair, true);
  ASSERT_TRUE(send.cancel());
  ASSERT_TRUE(send_filled(sender, std::byte{2}));
  std::ranges::copy(offered.bytes(), receive.buffer.bytes().begin());
  set_receiver_copying(pair, false);

  receive.expect(std::byte{2});
}

TEST(Withdrawal, AReceiveThatTheSenderHadCopiedIntoCanBeCancelledAgain) {
  TestPair pair;
  auto& [sender, receiver] = pair.ends;
  const Buffer offered = Buffer::allocate(shared_copy_limit);
  Request send = sender.prepare_send(offered);
  ASSERT_EQ(send.start(), Status::ok);
  Advertised receive(receiver, offered.size());

  set_receiver_copying(pair, true);
  ASSERT_EQ(send.wait(0s).status, Status::timed_out);
  ASSERT_FALSE(receive.request.cancel());
  ASSERT_TRUE(send.cancel());
  set_receiver_copying(pair, false);

  EXPECT_TRUE(receive.request.cancel());
}

TEST(Withdrawal, AFastReceiverDoesNotKeepAStreamFromTimingOut) {
  TestPair pair;
  const std::vector<char> message(Reassembly::max_saved_excess + 1);
  // It copies nothing once the message is too long to be saved, so the sender never finds the ring full.
  std::jthread receiver([&] {
    while (pair.ends[1].recv({}, forever).status == Status::truncated) {
    }
  });
  for (int round = 0; round < 50; ++round) {
    EXPECT_EQ(pair.ends[0].send(message, 0s).status, Status::timed_out);
    std::this_thread::sleep_for(1ms);
  }
  pair.ends[0].abort();
}

TEST(Withdrawal, MessagesKeepTheirOrderAfterOneThatWasReportedAsTruncated) {
  TestPair pair;
  auto& [sender, receiver] = pair.ends;
  ASSERT_EQ(sender.send(std::vector<char>(Reassembly::max_saved_excess + 2), 0s).status, Status::timed_out);
  char first = 0;
  ASSERT_EQ(receiver.recv(Block::of(first), 0s).status, Status::truncated);

  std::array receives{Advertised(receiver, pushable), Advertised(receiver, pushable), Advertised(receiver, pushable)};
  for (std::size_t piece = 0; piece < ring_bytes / piece_bytes; ++piece) (void)receives[0].request.wait(0s);
  for (std::size_t index = 0; index < receives.size(); ++index) ASSERT_TRUE(send_filled(sender, std::byte(index + 1)));
  for (std::size_t index = 0; index < receives.size(); ++index) receives[index].expect(std::byte(index + 1));
}

}  // namespace
}  // namespace hetcomm::detail::shm
