#include "os/module.hpp"

#include <csignal>
#include <thread>

#include <gmock/gmock.h>

#include "base/internals.hpp"
#include "handshake/transport.hpp"
#include "memory/region.hpp"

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

TEST(Module, ItsReleasesWaitForTheLibrarysPause) {
  Options options;
  options.buffers.push_back({Buffer::allocate(1), Access::read});
  const std::weak_ptr<Region> region = Internals::region(options.buffers[0].buffer)->weak_from_this();
  ReleasePause pause;
  pause.set(true);
  EXPECT_THROW(load("sample").listen(Address("sample://x"), options), Error);
  options = {};
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  EXPECT_FALSE(region.expired());
  pause.set(false);
  EXPECT_TRUE(await_releases(os::deadline_after(std::chrono::minutes(1))));
  EXPECT_TRUE(region.expired());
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
