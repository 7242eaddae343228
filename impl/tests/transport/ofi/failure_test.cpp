// What a provider does to its process when a peer stops, a child exits, or a limit is reached.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <sstream>

#include "../../os/namespaces.hpp"
#include "pair.hpp"

namespace hetcomm::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// A forked process, which is killed when this ends.
class Child {
 public:
  explicit Child(const std::function<void()>& body) : id_((std::fflush(nullptr), ::fork())) {
    if (id_ != 0) return;
    body();
    std::fflush(nullptr);
    ::_exit(testing::Test::HasFailure() ? 1 : 0);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (id_ > 0) send(SIGKILL), join();
  }

  void send(int signal) const {
    ::kill(id_, signal);
    if (signal == SIGSTOP) ::waitpid(id_, nullptr, WUNTRACED);
  }
  /// Zero if it exited without a failure.
  int join() {
    int status = -1;
    ::waitpid(std::exchange(id_, 0), &status, 0);
    return status;
  }

 private:
  pid_t id_;
};

class OwnSharedMemory : public testing::Test {
 protected:
  void SetUp() override {
    if (Child([] { ::_exit(mount_shared_memory(4096) ? 0 : 1); }).join() != 0) GTEST_SKIP() << "no user namespaces";
  }
};

TEST_F(OwnSharedMemory, TooLittleIsNamedAsTheCause) {
  Child child([] {
    ASSERT_TRUE(mount_shared_memory(1 << 20));
    EXPECT_THAT([] { const Listener listener(address_for("shm")); },
                ThrowsMessage<Error>(AllOf(HasSubstr("/dev/shm has 1 MiB free"), HasSubstr("--shm-size"))));
  });
  EXPECT_EQ(child.join(), 0);
}

TEST_F(OwnSharedMemory, FillingItLaterHarmsNoEndpoint) {
  Child child([] {
    ASSERT_TRUE(mount_shared_memory(static_cast<std::size_t>(::sysconf(_SC_NPROCESSORS_ONLN) + 3) << 24));
    Pair pair(address_for("shm"));
    const int filler = ::open("/dev/shm/filler", O_CREAT | O_WRONLY, 0600);
    std::vector<std::byte> bytes(100'000);
    while (::write(filler, bytes.data(), bytes.size()) > 0) {
    }
    EXPECT_TRUE(pair.near.send(bytes, patience));
    EXPECT_EQ(pair.far.recv(bytes, patience).bytes, bytes.size());
  });
  EXPECT_EQ(child.join(), 0);
}

TEST(OfiFailure, AFileSizeLimitIsAnErrorThatNamesIt) {
  Child child([] {
    Listener listener(address_for("shm"));
    const rlimit limit{1 << 20, 1 << 20};
    ASSERT_EQ(::setrlimit(RLIMIT_FSIZE, &limit), 0);
    [[maybe_unused]] const auto accepting = std::async(std::launch::async, [&] { return listener.accept(1s); });
    EXPECT_THAT([&] { (void)connect(listener.address(), patience); }, ThrowsMessage<Error>(HasSubstr("ulimit -f")));
  });
  EXPECT_EQ(child.join(), 0);
}

TEST(OfiFailure, ALackOfDescriptorsIsNotTakenForAMissingProvider) {
  Child child([] {
    (void)Listener(address_for("tcp"));
    const rlimit limit{3, 3};
    ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &limit), 0);
    EXPECT_THAT([] { const Listener listener(address_for("tcp")); }, ThrowsMessage<Error>(HasSubstr("ulimit -n")));
  });
  EXPECT_EQ(child.join(), 0);
}

TEST(OfiFailure, AnyLimitOnAddressSpaceIsAnErrorOrAConnection) {
  if (!std::string_view(HETCOMM_SANITIZE).empty()) GTEST_SKIP() << "a sanitizer cannot run with little address space";
  Listener listener(address_for("shm"));
  const Child server([&] {
    for (;;) try {
        (void)listener.accept(forever).recv({}, patience);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the other side will try again.
      }
  });
  Child client([&] {
    std::uint64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    for (rlim_t room = 4 << 20; room < 256 << 20; room += 4 << 20) try {
        const rlimit limit{pages * ::getpagesize() + room, RLIM_INFINITY};
        ::setrlimit(RLIMIT_AS, &limit);
        ::_exit(connect(listener.address(), patience).send({}, patience) ? 0 : 1);
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      }
    ::_exit(1);
  });
  EXPECT_EQ(client.join(), 0);
}

// The target spends most of its time inside the provider, copying what is written.
TEST(OfiFailure, AnShmPeerThatIsStoppedOrKilledAtAnyMomentBlocksNoCall) {
  const Buffer source = Buffer::allocate(8 << 20);
  Listener listener(address_for("shm"));
  const Child child([&, address = listener.address()] {
    Endpoint endpoint = connect(address, {.buffers = {{Buffer::allocate(source.size()), Access::write}}}, patience);
    (void)endpoint.recv({}, forever);
  });
  Endpoint endpoint = listener.accept(patience);
  const Remote remote = endpoint.remote(0);
  auto calls = std::async(std::launch::async, [&] {
    for (int round = 0; round < 100; ++round) {
      child.send(SIGCONT);
      EXPECT_TRUE(remote.write(0, source, patience));
      child.send(SIGSTOP);
      EXPECT_EQ(remote.write(0, source, 1ms).status, Status::timed_out);
    }
    child.send(SIGKILL);
    EXPECT_EQ(remote.write(0, source, patience).status, Status::disconnected);
  });
  if (calls.wait_for(patience) == std::future_status::timeout) {
    child.send(SIGKILL);
    ADD_FAILURE() << "a call is stuck inside the provider";
    ::_exit(1);
  }
}

/// The word of the one ShmLock that this process has mapped.
std::atomic<std::uint64_t>* shm_lock_word() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    void* start = nullptr;
    if (line.find("/dev/shm/hetcomm-") != line.npos && line.find("-lock") != line.npos) {
      std::istringstream(line) >> start;
      return static_cast<std::atomic<std::uint64_t>*>(start);
    }
  }
  return nullptr;
}

// The first 100 go round the outbox. The rest are sent while this side makes no call.
TEST(OfiFailure, TheMessagesOfAnShmPeerThatDiesHoldingTheLockArrive) {
  Listener listener(address_for("shm"));
  Child child([address = listener.address()] {
    Endpoint endpoint = connect(address, patience);
    for (std::uint32_t number = 0; number < 120; ++number) {
      if (number == 100) std::ignore = endpoint.recv({}, patience);
      const std::vector message(1024, number);
      EXPECT_TRUE(endpoint.send(Block(message).first(number * std::size_t{32}), patience, number));
    }
    std::atomic<std::uint64_t>* const word = shm_lock_word();
    if (word == nullptr) ::_exit(1);
    word->fetch_or(1);
    ::_exit(testing::Test::HasFailure() ? 1 : 0);
  });
  Endpoint endpoint = listener.accept(patience);
  std::vector<std::uint32_t> area(1024);
  for (std::uint32_t number = 0; number < 120; ++number) {
    if (number == 100) {
      ASSERT_TRUE(endpoint.send({}, patience));
      ASSERT_EQ(child.join(), 0);
    }
    const Result got = endpoint.recv(area, patience);
    ASSERT_TRUE(got) << number;
    EXPECT_EQ(std::pair(got.note, got.bytes), std::pair(number, std::uint64_t{number} * 32));
    EXPECT_EQ(std::ranges::count(area, number), number == 0 ? 1024 : number * 8);
  }
  EXPECT_EQ(endpoint.recv({}, patience).status, Status::disconnected);
}

TEST_P(OnProvider, AForkedChildThatExitsLeavesTheConnectionAlone) {
  Child child([&] {
    (void)Pair(std::move(pair));
    std::exit(0);  // NOLINT(concurrency-mt-unsafe): libfabric's own destructors run too.
  });
  const int status = child.join();
  ASSERT_TRUE(WIFEXITED(status));
  EXPECT_TRUE(pair.near.send({}, patience, 7));
  EXPECT_EQ(pair.far.recv({}, patience).note, 7U);
}

TEST_P(OnProvider, WrappedMemoryIsNotWrittenOnceWithdrawn) {
  const std::vector source(std::size_t{8} << 20, std::byte{1});
  std::vector<std::byte> own(source.size());
  for (int round = 0; round < 10; ++round) {
    const Token token = pair.near.expose(Buffer::wrap(own), Access::write);
    const Remote remote = pair.far.attach(token);
    ASSERT_TRUE(remote.write(0, source, patience));
    pair.near.withdraw(token);
    std::ranges::fill(own, std::byte{});
    EXPECT_THAT(pair.far.flush(patience), testing::Not(testing::AnyOf(Status::disconnected, Status::timed_out)));
    ASSERT_EQ(std::ranges::count(own, std::byte{}), std::ssize(own));
  }
}

}  // namespace
}  // namespace hetcomm::test
