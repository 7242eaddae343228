#include "base/address.hpp"

#include <gmock/gmock.h>
#include <hetcomm/hetcomm.hpp>

namespace hetcomm::detail {
namespace {

using testing::HasSubstr;

std::string objection_to(std::string_view address) {
  try {
    (void)connect(address, std::chrono::seconds(0));
  } catch (const Error& error) {
    return error.status() == Status::invalid_argument ? error.what() : "another status";
  }
  return "none";
}

TEST(Address, SplitsHostAndPort) {
  const auto [host, port] = Address("tcp://[fe80::1%eth0]:65535").host_and_port(false);
  EXPECT_EQ(host, "fe80::1%eth0");
  EXPECT_EQ(port, 65535);
  EXPECT_EQ(Address("udp://camera.local:0").host_and_port(true).host, "camera.local");
}

TEST(Address, ReadsWhatPeopleTypeLikeTheCleanForm) {
  for (const char* text : {"tcp://host:80", " TCP://host:80\r\n", "tcp://host:80/", "tcp://host:080?"}) {
    const Address address(text);
    EXPECT_EQ(address.scheme(), "tcp") << text;
    EXPECT_EQ(address.host_and_port(false).host, "host") << text;
    EXPECT_EQ(address.host_and_port(false).port, 80) << text;
  }
}

TEST(Address, KeepsParameters) {
  const Address address("mcast://239.1.2.3:5000?interface=eth0&hops=4");
  EXPECT_EQ(address.parameter("interface"), "eth0");
  EXPECT_EQ(address.parameter("hops"), "4");
  EXPECT_EQ(address.parameter("other"), "");
}

TEST(Address, NamesTheCauseAndTheCure) {
  EXPECT_THAT(objection_to("camera"), HasSubstr("shm://name"));
  EXPECT_THAT(objection_to("smh://camera"), HasSubstr("no transport 'smh'; choose from thread, shm, tcp, udp"));
  EXPECT_THAT(objection_to("shm://"), HasSubstr("needs a name"));
  EXPECT_THAT(objection_to("shm://" + std::string(65, 'n')), HasSubstr("1 to 64"));
  EXPECT_THAT(objection_to("shm://a?size=1"), HasSubstr("unknown parameter 'size'"));
  EXPECT_THAT(objection_to("tcp://127.0.0.1"), HasSubstr("needs a port"));
  EXPECT_THAT(objection_to("tcp://[::1]"), HasSubstr("needs a port"));
  EXPECT_THAT(objection_to("tcp://::1:80"), HasSubstr("brackets"));
  EXPECT_THAT(objection_to("tcp://:80"), HasSubstr("needs a host"));
  EXPECT_THAT(objection_to("tcp://127.0.0.1:65536"), HasSubstr("up to 65535"));
  EXPECT_THAT(objection_to("tcp://127.0.0.1:-1"), HasSubstr("up to 65535"));
  EXPECT_THAT(objection_to("tcp://127.0.0.1:0"), HasSubstr("only for listening"));
  EXPECT_THAT(objection_to("mcast://127.0.0.1:80"), HasSubstr("224.0.0.0/4"));
  EXPECT_THAT(objection_to("shm://a?x=1&x=2"), HasSubstr("twice"));
  EXPECT_THAT(objection_to(std::string("shm://a\0b", 9)), HasSubstr("control characters"));
  EXPECT_THAT(objection_to("shm://" + std::string(2000, 'n')), HasSubstr("at most 1024"));
}

}  // namespace
}  // namespace hetcomm::detail
