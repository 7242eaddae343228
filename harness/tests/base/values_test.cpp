#include "base/values.hpp"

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

TEST(Values, APercentageIsNeverMistakenForAShare) {
  for (const char* text : {"5%", "5 %", "5"}) EXPECT_DOUBLE_EQ(parse_percentage("--threshold", text), 0.05) << text;
  EXPECT_DOUBLE_EQ(parse_percentage("--threshold", "0.5%"), 0.005);
  for (const char* text : {"0.05", "-5%", "5,5%", "nan%", "%"})
    EXPECT_THROW(parse_percentage("", text), UsageError) << text;
}

TEST(Values, BitsAreNeverMistakenForBytes) {
  for (const char* text : {"5 GB/s", "5000MB/s", "40 Gbit/s", "40Gbps"}) EXPECT_EQ(parse_bandwidth(text), 5e9) << text;
  EXPECT_EQ(parse_bandwidth("1 MiB/s"), 1'048'576);
  for (const char* text : {"5", "5 GB", "40 Gb/s", "5 GBps"}) EXPECT_THROW(parse_bandwidth(text), UsageError) << text;
}

}  // namespace
}  // namespace hetbench
