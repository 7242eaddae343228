// Any bytes, cut anywhere, into receives of any size that may be taken back at any time.
#include <optional>
#include <vector>

#include "fuzz/input.hpp"
#include "handshake/transport.hpp"
#include "os/socket.hpp"
#include "transport/tcp/frame_reader.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace hetcomm;
  using detail::Operation;
  fuzz::Input input(data, size);
  const auto [theirs, ours] = os::socket_pair(SOCK_STREAM);
  Stats tally;
  detail::tcp::FrameReader reader(ours.get(), detail::max_reliable_message, tally);

  while (!input.empty()) {
    // Separate allocations of the exact sizes, so that AddressSanitizer sees a byte too many.
    std::vector<std::byte> head(input.value<std::uint8_t>());
    std::vector<std::byte> body(input.value<std::uint8_t>() * 200);
    const std::array<Block, 2> blocks{head, body};
    Operation op(Operation::Kind::recv, blocks, true);
    op.size = head.size() + body.size();
    if (body.empty()) op.only = head.data();
    reader.start(op);
    for (int part = input.value<std::uint8_t>() % 4; part >= 0; --part) {
      os::send_some(theirs.get(), input.bytes(input.value<std::uint16_t>()));
      reader.progress();
    }
    fuzz::check(op.done() || reader.cancel(op) || op.done());
    fuzz::check(!op.done() || (op.status == Status::truncated) == (op.bytes > op.size));
  }
  return 0;
}
