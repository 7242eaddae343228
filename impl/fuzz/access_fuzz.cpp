// Any bytes as one-sided requests: nothing outside an exposed buffer is touched, and no right is exceeded.
#include <vector>

#include "core/access/server.hpp"
#include "fuzz/input.hpp"
#include "os/socket.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace hetcomm;
  std::vector<std::byte> writable(100);
  std::vector<std::byte> readable(100);
  detail::Exposures exposures;
  exposures.add({.key = 1, .access = Access::read_write},
                std::make_shared<detail::Region>(writable.data(), writable.size()));
  exposures.add({.key = 2, .access = Access::read}, std::make_shared<detail::Region>(readable.data(), readable.size()));

  const auto [theirs, ours] = os::socket_pair(SOCK_STREAM);
  const auto hang_up = [socket = ours.get()] { ::shutdown(socket, SHUT_RDWR); };
  {
    const detail::AccessServer server(os::Fd(::dup(ours.get())), exposures, hang_up);
    os::send_some(theirs.get(), std::as_bytes(std::span(data, size)));
    // Zeros finish a request that was cut short, and are garbage after that, at which the server hangs up.
    const std::vector<std::byte> zeros(detail::access_chunk + 2 * detail::AccessQuestion::wire_size);
    os::send_some(theirs.get(), zeros);
    fuzz::check(os::wait_for(theirs.get(), POLLRDHUP, os::deadline_after(std::chrono::seconds(30))));
  }
  fuzz::check(std::ranges::count(readable, std::byte{}) == 100);
  return 0;
}
