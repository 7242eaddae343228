#include "channel/overflow.hpp"

#include <gtest/gtest.h>

#include "channel/operation.hpp"

namespace hetcomm::detail {
namespace {

TEST(Overflow, AReceiveThatWasRefusedRoomGetsNoneUntilItsEnd) {
  std::vector<std::byte> rest;
  Overflow overflow({}, rest);
  Operation op(Operation::Kind::recv, overflow.head(), true);
  op.overflow = &overflow;
  op.make_room(UINT64_MAX);
  op.make_room(100);
  op.deliver(100, 0, Route::buffered);
  EXPECT_EQ(op.status, Status::truncated);

  overflow.trim(op);
  op.make_room(100);
  EXPECT_EQ(op.size, 100U);
  EXPECT_EQ(rest.size(), 100U);
}

}  // namespace
}  // namespace hetcomm::detail
