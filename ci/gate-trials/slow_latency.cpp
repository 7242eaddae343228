// Preloaded into a whole `hetbench run`, this really slows the latency of two of hetcomm's transports, with no hook in
// the library. It acts only in their workers, so the baselines of the same rounds keep their speed.
//   SLOW_TCP=0.1  hetcomm/tcp waits before each send(), for a tenth of the time that the last two took
//   SLOW_SHM=0.1  hetcomm/shm does dependent multiplications after each wait that was not over at once: one for every
//                 10 ns that lately lay between two such waits. So the share stays when the machine changes its speed.
#include <dlfcn.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace {

using Clock = std::chrono::steady_clock;

double send_share = 0;
double multiplications_per_ns = 0;

double number_in(const char* variable) {
  const char* const text = std::getenv(variable);
  return text != nullptr ? std::strtod(text, nullptr) : 0;
}

// The C library hands a constructor the program's arguments, which for a worker are `worker VIA ...`.
[[gnu::constructor]] void choose(int count, char** words) {
  if (count < 3 || std::string_view(words[1]) != "worker") return;
  if (std::string_view(words[2]) == "hetcomm/tcp") send_share = number_in("SLOW_TCP");
  if (std::string_view(words[2]) == "hetcomm/shm") multiplications_per_ns = number_in("SLOW_SHM");
}

/// The clock is read once in many calls, as reading it takes longer than the slowdown.
std::uint64_t multiplications_now() {
  constexpr int calls_in_block = 256;
  static int calls = 0;
  static std::uint64_t multiplications = 0;
  static Clock::time_point start;
  static std::array<Clock::duration, 3> blocks{};
  if (++calls < calls_in_block) return multiplications;
  const Clock::time_point now = Clock::now();
  blocks = {now - start, blocks[0], blocks[1]};
  const std::chrono::duration<double, std::nano> usual = std::ranges::min(blocks);  // A stall is not paid for twice.
  multiplications = std::llround(usual.count() / calls_in_block * multiplications_per_ns);
  start = now;
  calls = 0;
  return multiplications;
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's names are reserved.
extern "C" [[gnu::visibility("default")]] ssize_t send(int socket, const void* bytes, std::size_t size, int flags) {
  if (send_share == 0) return sendto(socket, bytes, size, flags, nullptr, 0);
  thread_local std::array<Clock::duration, 2> recent{};
  const auto end = Clock::now() + std::min(recent[0], recent[1]) * send_share;  // A stall is not paid for twice.
  while (Clock::now() < end) {
  }
  const auto start = Clock::now();
  const ssize_t sent = sendto(socket, bytes, size, flags, nullptr, 0);
  recent = {Clock::now() - start, recent[0]};
  return sent;
}

/// Has the size of `hetcomm::Result`, and so is returned in the same way.
struct Result {
  std::array<std::uint64_t, 3> words;
};

#define REQUEST_AWAIT "_ZN7hetcomm7Request5awaitENS_7TimeoutE"

/// Takes the place of `hetcomm::Request::await`.
[[gnu::visibility("default")]] Result slow_await(void* request, std::int64_t timeout) asm(REQUEST_AWAIT);

Result slow_await(void* request, std::int64_t timeout) {
  static const auto await = reinterpret_cast<decltype(&slow_await)>(dlsym(RTLD_NEXT, REQUEST_AWAIT));
  const Result result = await(request, timeout);
  std::uint64_t product = result.words[1];
  for (std::uint64_t turns = multiplications_now(); turns > 0; --turns) {
    product *= product;
    asm volatile("" : "+r"(product));
  }
  return result;
}
