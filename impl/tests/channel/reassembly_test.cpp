#include "channel/reassembly.hpp"

#include <string>

#include <gtest/gtest.h>

namespace hetcomm::detail {
namespace {

struct Receive {
  explicit Receive(std::size_t size) : text(size, '.') { op.size = size; }
  std::string text;
  Block block{text};
  Operation op{Operation::Kind::recv, {&block, 1}, true};
};

std::span<const std::byte> bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

TEST(Reassembly, KeepsAMessageWholeAcrossReceivesOfAnySize) {
  Reassembly message;
  message.begin(10, 7);
  for (const auto& [room, piece] : {std::pair(10, "012"), {2, "34"}, {20, "56"}, {0, "7"}}) {
    Receive timed_out(room);
    message.append(timed_out.op, bytes_of(piece));
    ASSERT_EQ(message.detach(timed_out.op), Detached::yes);
  }
  Receive last(12);
  message.append(last.op, bytes_of("89"));
  message.deliver(last.op, Route::direct);
  EXPECT_EQ(last.text, "0123456789..");
  EXPECT_EQ(last.op.status, Status::ok);
  EXPECT_EQ(last.op.note, 7U);
}

TEST(Reassembly, ReportsTruncationWhenTheExcessWasTooLongToKeep) {
  constexpr std::uint64_t length = std::uint64_t{1} << 40;
  Reassembly message;
  message.begin(length, 0);
  Receive receive(4);
  message.append(receive.op, bytes_of("abcdefgh"));
  ASSERT_EQ(message.detach(receive.op), Detached::truncated);
  message.disown(receive.op, Route::direct);
  EXPECT_EQ(receive.text, "abcd");
  EXPECT_EQ(receive.op.status, Status::truncated);
  EXPECT_EQ(receive.op.bytes, length);

  Receive next(4);
  message.append(next.op, bytes_of("ijkl"));
  EXPECT_EQ(next.text, "....");
  EXPECT_FALSE(message.wanted());
}

}  // namespace
}  // namespace hetcomm::detail
