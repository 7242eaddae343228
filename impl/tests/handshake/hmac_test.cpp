#include "handshake/hmac.hpp"

#include <string>

#include <gtest/gtest.h>

namespace hetcomm::detail {
namespace {

std::string hex_hmac(const std::string& key, const std::string& message) {
  std::string text;
  for (const std::byte byte : hmac_sha256(std::as_bytes(std::span(key)), std::as_bytes(std::span(message)))) {
    for (const std::byte half : {byte >> 4, byte & std::byte{15}})
      text += "0123456789abcdef"[std::to_integer<int>(half)];
  }
  return text;
}

TEST(Hmac, MatchesTheVectorsOfRfc4231) {
  EXPECT_EQ(hex_hmac(std::string(20, '\x0b'), "Hi There"),
            "b0344c61d8db38535ca8afceaf0bf12b881dc200c9833da726e9376c2e32cff7");
  EXPECT_EQ(hex_hmac("Jefe", "what do ya want for nothing?"),
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
  EXPECT_EQ(hex_hmac(std::string(131, '\xaa'), "Test Using Larger Than Block-Size Key - Hash Key First"),
            "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54");
}

// The expected values are from Python's hmac module.
TEST(Hmac, PadsOnEitherSideOfABlock) {
  EXPECT_EQ(hex_hmac("", std::string(55, 'x')), "9f1c3c9a24122d4c2b05ca8e592d7062631f20915bd3a2742a46870efe738731");
  EXPECT_EQ(hex_hmac("", std::string(56, 'x')), "c5d1f92f84cfc270242e57f5eb58b7926b6f13a6a9df97113ae679829e3d6602");
}

}  // namespace
}  // namespace hetcomm::detail
