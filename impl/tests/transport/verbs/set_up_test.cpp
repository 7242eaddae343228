// Choosing a device and a transport, and each way in which that fails.
#include <sys/resource.h>
#include <unistd.h>

#include "spy.hpp"
#include "support.hpp"

namespace hetcomm::test {
namespace {

constexpr uid_t nobody = 65534;

auto listening(const std::string& parameters, const Options& options = {}) {
  return [=] { Listener("verbs://127.0.0.1:0?" + parameters, options); };
}

TEST(AnyHost, NoDeviceIsOneErrorOnEitherSide) {
  spy.hides_devices = true;
  const auto says_so = fails(Status::unsupported, "no RDMA device", "ibverbs-providers");
  EXPECT_THAT(listening(""), says_so);
  EXPECT_THAT([] { (void)connect("verbs://127.0.0.1:1", patience); }, says_so);
  EXPECT_THAT([] { Listener("verbs+raw://camera"); }, says_so);
  EXPECT_THAT([] { Listener("verbs+mcast://239.1.2.3"); }, says_so);
  spy.hides_devices = false;
}

TEST(AnyHost, MemoryIsProtectedFromAForkOnlyWhereTheKernelDoesNotDoIt) {
  spy.hides_devices = true;
  for (const auto& [before, after] :
       {std::pair(IBV_FORK_DISABLED, IBV_FORK_ENABLED), {IBV_FORK_UNNEEDED, IBV_FORK_UNNEEDED}}) {
    spy.fork_status = before;
    EXPECT_THROW(listening("")(), Error);
    EXPECT_EQ(spy.fork_status, after);
  }
  spy.hides_devices = false;
}

TEST(AnyHost, BadParametersAreNamed) {
  EXPECT_THAT(listening("mode=xrc"), fails(Status::invalid_argument, "mode", "rc, uc or ud"));
  EXPECT_THAT(listening("gid=-1"), fails(Status::invalid_argument, "gid", "0 to 255"));
  EXPECT_THAT(listening("pkey=0x8000"), fails(Status::invalid_argument, "pkey", "no partition"));
  EXPECT_THAT(listening("ack_timeout=0"), fails(Status::invalid_argument, "ack_timeout", "1 to 31"));
  EXPECT_THAT(listening("mtu=1500"), fails(Status::invalid_argument, "mtu", "1024"));
  EXPECT_THAT(listening("colour=red"), fails(Status::invalid_argument, "colour", "device"));
  EXPECT_THAT(listening("mode=ud", {.delivery = Delivery::reliable}), fails(Status::unsupported, "reliable", "change"));
}

TEST(SetUp, AWrongDevicePortOrGidNamesTheChoices) {
  EXPECT_THAT(listening("device=mlx5_9"), fails(Status::invalid_argument, "'mlx5_9'", "rxe0"));
  EXPECT_THAT(listening("device=rxe0&port=2"), fails(Status::invalid_argument, "no port 2", "up to 1"));
  EXPECT_THAT(listening("device=rxe0&gid=7"), fails(Status::invalid_argument, "index 7", "1 (::ffff:192.0.2.1)"));
  EXPECT_THAT([] { join("device=rxe0&gid=0", "device=rxe0&gid=1"); },
              fails(Status::invalid_argument, "another IP version", "gid parameter"));
}

TEST(SetUp, TheSidesSettleOnTheSmallerLimit) {
  EXPECT_EQ(join("mode=ud&device=rxe0", "mode=ud&device=rxe0&mtu=512").accepted.capabilities().max_message, 512U);
  EXPECT_EQ(join("mode=uc&device=rxe0&message=100", "mode=uc&device=rxe0").connected.capabilities().max_message, 100U);
  const Capabilities plain =
      join("device=rxe0", "device=rxe0", {.delivery = Delivery::unreliable}).accepted.capabilities();
  EXPECT_EQ(plain.transport, "verbs-uc");
  EXPECT_EQ(plain.max_message, 65'503U);
  EXPECT_THAT([] { join("mode=ud", "mode=uc"); }, fails(Status::invalid_argument, "verbs-ud here", "verbs there"));
}

void limit_to(rlim_t bytes) {
  const rlimit limit{bytes, RLIM_INFINITY};
  ASSERT_EQ(::setrlimit(RLIMIT_MEMLOCK, &limit), 0);
}

/// Root may lock any amount, so this runs as another user.
class LockedMemory : public testing::Test {
 protected:
  void SetUp() override {
    listening("")();  // Loads the module, which that user may be unable to read.
    ASSERT_EQ(::seteuid(nobody), 0);
  }
  void TearDown() override {
    ASSERT_EQ(::seteuid(0), 0);
    limit_to(RLIM_INFINITY);
  }
};

TEST_F(LockedMemory, TooLittleForAnEndpointNamesTheLimit) {
  limit_to(64 << 10);
  EXPECT_THAT([] { Listener("verbs+raw://camera"); }, fails(Status::failed, "only 64 KiB", "RLIMIT_MEMLOCK"));
  Listener listener("verbs://127.0.0.1:0");
  [[maybe_unused]] const auto accepting = std::async(std::launch::async, [&] { return listener.accept(3s); });
  EXPECT_THAT([&] { (void)connect(listener.address(), patience); }, fails(Status::failed, "KiB", "RLIMIT_MEMLOCK"));
}

#ifdef HETCOMM_HAS_OFI
TEST_F(LockedMemory, TooLittleForLibfabricNamesTheLimit) {
  ASSERT_EQ(::seteuid(0), 0);
  ::setenv("FI_UNIVERSE_SIZE", "4", 0);
  Listener listener("ofi://192.0.2.1:0?provider=verbs&domain=rxe0");
  ASSERT_EQ(::seteuid(nobody), 0);
  limit_to(2 << 20);
  [[maybe_unused]] const auto accepting = std::async(std::launch::async, [&] { return listener.accept(3s); });
  EXPECT_THAT([&] { (void)connect(listener.address(), 10s); }, fails(Status::failed, "RLIMIT_MEMLOCK", "ulimit -l"));
}
#endif

TEST_F(LockedMemory, ABufferPastTheLimitIsRefusedWhenPreparedAndCopiedOtherwise) {
  limit_to(4 << 20);
  Pair pair = join("device=rxe0", "device=rxe0");
  const Buffer from = Buffer::allocate(3 << 20);
  const auto names_the_need = fails(Status::failed, "register 3072 KiB", "RLIMIT_MEMLOCK");
  EXPECT_THAT([&] { (void)pair.connected.prepare_send(from); }, names_the_need);
  EXPECT_THAT([&] { (void)pair.connected.expose(from, Access::read); }, names_the_need);

  fill(from.bytes(), 3);
  std::vector<std::byte> to(100'000);
  EXPECT_EQ(pair.connected.send(from.block(0, to.size()), patience).route, Route::buffered);
  EXPECT_TRUE(pair.accepted.recv(to, patience));
  EXPECT_TRUE(holds(to, 3));
}

/// A listener of another user is not reached through shared memory, just as one on another host is not.
std::string transport_between_hosts(const std::string& address, const std::string& connecting_scheme = "auto") {
  EXPECT_EQ(::seteuid(nobody), 0);
  Listener listener(address);
  EXPECT_EQ(::seteuid(0), 0);
  Pair pair = join(listener, connecting_scheme + listener.address().substr(address.find(':')));
  EXPECT_TRUE(pair.connected.send({}, patience, 7));
  EXPECT_EQ(pair.accepted.recv({}, patience).note, 7U);
  EXPECT_EQ(pair.accepted.capabilities().transport, pair.connected.capabilities().transport);
  return pair.accepted.capabilities().transport;
}

TEST(Auto, PrefersVerbsWhereBothSidesHaveItOnTheirAddress) {
  EXPECT_EQ(transport_between_hosts("auto://192.0.2.1:0"), "verbs");
  EXPECT_EQ(transport_between_hosts("auto://127.0.0.1:0"), "tcp");
  EXPECT_EQ(transport_between_hosts("auto://192.0.2.1:0", "tcp"), "tcp");
  EXPECT_EQ(transport_between_hosts("tcp://192.0.2.1:0"), "tcp");
}

TEST(Auto, TakesTcpWhereLockedMemoryIsLimited) {
  limit_to(8 << 20);
  EXPECT_EQ(transport_between_hosts("auto://192.0.2.1:0"), "tcp");
  limit_to(RLIM_INFINITY);
}

}  // namespace
}  // namespace hetcomm::test
