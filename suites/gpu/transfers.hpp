// What the tests of device memory share.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <functional>
#include <future>
#include <ostream>
#include <string>
#include <thread>
#include <vector>

#include <gmock/gmock.h>
#include <hetcomm/hetcomm.hpp>

namespace hetcomm {

inline void PrintTo(Status status, std::ostream* out) { *out << to_string(status); }
inline void PrintTo(Route route, std::ostream* out) { *out << to_string(route); }

namespace test {

using namespace std::chrono_literals;  // NOLINT(google-global-names-in-headers)
inline constexpr auto patience = 30s;
inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = kib * kib;

inline std::vector<std::uint32_t> pattern(std::size_t size, std::uint32_t seed) {
  std::vector<std::uint32_t> words((size + 3) / 4);
  std::uint32_t* const data = words.data();
  for (std::uint32_t i = 0, count = static_cast<std::uint32_t>(words.size()); i < count; ++i) {
    data[i] = (i + 1) * 2654435761U + seed;
  }
  return words;
}

inline void fill(Block block, std::uint32_t seed) {
  ASSERT_EQ(copy(block, Block(pattern(block.size(), seed)).first(block.size())), Status::ok);
}

inline Buffer filled(std::size_t size, const Memory& memory, std::uint32_t seed) {
  Buffer buffer = Buffer::allocate(size, memory);
  fill(buffer, seed);
  return buffer;
}

inline bool holds(Block block, std::uint32_t seed) {
  std::vector<std::byte> found(block.size());
  return copy(found, block) == Status::ok &&
         std::memcmp(found.data(), pattern(found.size(), seed).data(), found.size()) == 0;
}

/// For the name of a transport; or a whole address, as it is.
inline std::string fresh_address(const std::string& transport) {
  static int count = 0;
  if (transport.find(':') != std::string::npos) return transport;
  if (transport == "tcp") return "tcp://127.0.0.1:0";
  return transport + "://device-test-" + std::to_string(::getpid()) + "-" + std::to_string(count++);
}

/// For what another thread of the library's does.
inline bool comes_true(const std::function<bool()>& condition) {
  for (const auto end = std::chrono::steady_clock::now() + patience; !condition(); std::this_thread::sleep_for(1ms)) {
    if (std::chrono::steady_clock::now() > end) return false;
  }
  return true;
}

inline Request started(Request request) {
  EXPECT_EQ(request.start(), Status::ok);
  return request;
}

/// Both ends in this thread.
struct Pair {
  explicit Pair(const std::string& transport, const Options& options = {}) {
    Listener listener(fresh_address(transport), options);
    auto accepted = std::async(std::launch::async, [&] { return listener.accept(patience); });
    near = connect(listener.address(), options, patience);
    far = accepted.get();
  }

  struct Moved {
    Result sent, received;
  };
  /// One message from `near` to `far`.
  Moved move(const Blocks& from, const Blocks& to) {
    Request receive = started(far.prepare_recv(to));
    return finish(started(near.prepare_send(from)), receive);
  }
  /// Waits for two started requests.
  static Moved finish(auto&& send, auto&& receive) {
    Moved moved;
    for (int turn = 0; turn < 2; ++turn) {
      const Ready ready = wait_any(std::array{&send, &receive}, patience);
      (ready.index == 0 ? moved.sent : moved.received) = ready.result;
    }
    return moved;
  }

  Endpoint near, far;
};

/// Runs `there` in a second process and `here` in this one, joined by shared memory. The process must have no other
/// thread, and no device in use.
inline void between_processes(const std::function<void(Endpoint&)>& here, const std::function<void(Endpoint&)>& there) {
  const std::string address = fresh_address("shm");
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(120);
    try {
      Endpoint endpoint = connect(address, patience);
      there(endpoint);
      (void)endpoint.recv({}, patience);  // Device memory does not outlive its process.
    } catch (const Error& error) {
      ADD_FAILURE() << error.what();
    }
    std::fflush(nullptr);
    ::_exit(testing::Test::HasFailure() ? 1 : 0);
  }
  {
    Endpoint endpoint = Listener(address).accept(patience);
    here(endpoint);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0) << "the second process failed";
}

inline auto throws(Status status, const std::string& words) {
  return testing::Throws<Error>(testing::AllOf(testing::Property(&Error::status, status),
                                               testing::Property(&Error::what, testing::HasSubstr(words))));
}

}  // namespace test
}  // namespace hetcomm
