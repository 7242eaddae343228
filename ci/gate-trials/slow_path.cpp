// Preloaded into a worker, this really slows a transfer path, with no hook in the library. Each delay follows what the
// slowed call itself takes, so that the slowdown keeps about the same size while the machine's speed moves.
//   SLOW_SEND=0.1  waits before each small send(), for a tenth of the time that the last two took
//   SLOW_COPY=0.1  makes each large memmove() copy a tenth of its bytes twice
// Compile with -fno-builtin, or memmove would call itself.
#include <strings.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>

namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t small = 256;
constexpr std::size_t large = 4096;

double share_in(const char* variable) {
  const char* const text = std::getenv(variable);
  return text != nullptr ? std::strtod(text, nullptr) : 0;
}

const double send_share = share_in("SLOW_SEND");
const double copy_share = share_in("SLOW_COPY");

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved.
extern "C" [[gnu::visibility("default")]] ssize_t send(int socket, const void* bytes, std::size_t size, int flags) {
  if (send_share == 0 || size > small) return sendto(socket, bytes, size, flags, nullptr, 0);
  thread_local std::array<Clock::duration, 2> recent{};
  const auto end = Clock::now() + std::min(recent[0], recent[1]) * send_share;  // A stall is not paid for twice.
  while (Clock::now() < end) {
  }
  const auto start = Clock::now();
  const ssize_t sent = sendto(socket, bytes, size, flags, nullptr, 0);
  recent = {Clock::now() - start, recent[0]};
  return sent;
}

extern "C" [[gnu::visibility("default")]] void* memmove(void* to, const void* from, std::size_t size) noexcept {
  // NOLINTBEGIN(bugprone-unsafe-functions): bcopy is the same code as memmove, under a name that is not taken here.
  if (size >= large) {
    static std::array<char, 1 << 16> spare;
    const auto extra = static_cast<std::size_t>(static_cast<double>(size) * copy_share);
    bcopy(from, spare.data(), std::min({extra, size, spare.size()}));
  }
  bcopy(from, to, size);
  // NOLINTEND(bugprone-unsafe-functions)
  return to;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
