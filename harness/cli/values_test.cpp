#include "cli/values.hpp"

#include <gtest/gtest.h>

namespace hetbench {
namespace {

using namespace std::chrono_literals;
using Sizes = std::vector<std::size_t>;

TEST(Values, SizesAreReadAsPeopleTypeThem) {
  EXPECT_EQ(parse_sizes({"1MB", " 8", "4KiB", "4 kib\r", "4k", "4kB", "1.5M", "8B"}),
            (Sizes{8, 4000, 4096, 1'000'000, 1'572'864}));
  EXPECT_EQ(parse_sizes({"6..40"}), (Sizes{6, 8, 16, 32, 40}));
}

TEST(Values, BadSizesAreRefused) {
  for (const char* text : {"", "0", "-8", "1.5", "nan", "inf", "2GiB", "1e99", "8x", "64..8", "8..", "0x10"}) {
    EXPECT_THROW(parse_sizes({text}), UsageError) << text;
  }
}

TEST(Values, ATimeNeedsItsUnit) {
  EXPECT_EQ(parse_duration("--time", "1.5 s"), 1500ms);
  EXPECT_EQ(parse_duration("--time", "20us"), 20us);
  for (const char* text : {"10", "0s", "-1s", "25h"}) EXPECT_THROW(parse_duration("--time", text), UsageError) << text;
}

}  // namespace
}  // namespace hetbench
