#include "os/module.hpp"

#include <csignal>

#include <gmock/gmock.h>

#include "handshake/transport.hpp"

namespace hetcomm::detail {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Property;

const Transport& load(std::string_view module) {
  return load_item({"sample", module, "libv1", "libv-dev"}, "sample://", &Module::transports, &Transport::scheme);
}

auto fails(Status status, const std::string& cause, const std::string& cure) {
  return testing::Throws<Error>(
      AllOf(Property(&Error::status, status), Property(&Error::what, AllOf(HasSubstr(cause), HasSubstr(cure)))));
}

void own_handler(int /*signal*/) {}

TEST(Module, LoadsOnceAndLeavesSignalHandlersAlone) {
  std::signal(SIGUSR1, own_handler);
  std::signal(SIGINT, SIG_DFL);
  const Transport& transport = load("sample");
  EXPECT_EQ(std::signal(SIGUSR1, SIG_DFL), &own_handler);
  EXPECT_EQ(std::signal(SIGINT, SIG_DFL), SIG_DFL);
  EXPECT_EQ(&load("sample"), &transport);
  EXPECT_THAT([&] { transport.listen(Address("sample://x"), {}); },
              fails(Status::invalid_argument, "sample://x", "sampled"));
}

TEST(Module, OneThatWasNotBuiltNamesTheHeaders) {
  EXPECT_THAT([] { load("absent"); }, fails(Status::unsupported, "libhetcomm-absent.so", "install libv-dev"));
}

TEST(Module, AMissingVendorLibraryIsNamed) {
  EXPECT_THAT([] { load("sample-orphan"); }, fails(Status::unsupported, "libhetcomm_sample_vendor", "install libv1"));
}

TEST(Module, AnotherVersionIsRefused) {
  EXPECT_THAT([] { load("sample-old"); }, fails(Status::unsupported, "from hetcomm 0.0.0", "one build"));
}

}  // namespace
}  // namespace hetcomm::detail
