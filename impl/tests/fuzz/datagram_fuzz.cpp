// Any datagrams for udp and udp+raw, into receives of any size, and any bytes on a lifeline, which every networked
// transport has. A peek and a receive must give exactly the datagrams that are messages, in order.
#include <deque>

#include "tests/fuzz/input.hpp"
#include "transport/udp/datagram_channel.hpp"

namespace hetcomm::detail {
namespace {

using Bytes = std::span<const std::byte>;

class MeetingOfZeros final : public Meeting {
 public:
  bool establish(int /*socket*/) override { return true; }
  [[nodiscard]] bool is_hello(const Hello& datagram) const noexcept override { return datagram == Hello(); }
};

/// Takes the next message, which must be this datagram.
void receive(Channel& channel, Bytes datagram, std::size_t header, fuzz::Input& input) {
  std::uint32_t note = 0;
  std::ranges::copy(datagram.first(header), reinterpret_cast<std::byte*>(&note));
  const Bytes message = datagram.subspan(header);
  if (const Result next = input.value<std::uint8_t>() % 2 == 0 ? channel.peek() : Result{Status::timed_out})
    fuzz::check(next.bytes == message.size() && next.note == note);

  // Separate allocations of the exact sizes, so that AddressSanitizer sees a byte too many.
  std::vector<std::byte> head(input.value<std::uint8_t>());
  std::vector<std::byte> body(std::size_t{input.value<std::uint8_t>()} * 64);
  const std::array<Block, 2> blocks{head, body};
  Operation op(Operation::Kind::recv, blocks, true);
  op.size = head.size() + body.size();
  channel.start_recv(op);
  for (int turn = 0; turn < 12 && !op.done(); ++turn) channel.progress();
  fuzz::check(op.done());
  if (op.status != Status::ok && op.status != Status::truncated) return fuzz::check(channel.status() != Status::ok);
  head.insert(head.end(), body.begin(), body.end());
  const std::size_t kept = std::min(message.size(), op.size);
  fuzz::check(op.bytes == message.size() && op.note == note && (op.status == Status::ok) == (kept == message.size()));
  fuzz::check(std::ranges::equal(message.first(kept), std::span(head).first(kept)));
}

void run(fuzz::Input input) {
  const auto choice = input.value<std::uint8_t>();
  const std::size_t header = choice % 4 == 0 ? 0 : sizeof(std::uint32_t);
  const Options options{.delivery = Delivery::unreliable, .peer_timeout = forever, .coalesce = choice >= 128};
  // Both sockets are connected, so nothing else can reach them.
  const os::SocketAddress loopback = os::SocketAddress::resolve("127.0.0.1", 0).front();
  os::Fd ours = os::bind_socket(loopback, SOCK_DGRAM, "a UDP port");
  const os::Fd theirs = os::bind_socket(loopback, SOCK_DGRAM, "a UDP port");
  const os::SocketAddress here = os::SocketAddress::local_of(ours.get());
  const os::SocketAddress there = os::SocketAddress::local_of(theirs.get());
  fuzz::check(::connect(ours.get(), there.get(), there.size) == 0 &&
              ::connect(theirs.get(), here.get(), here.size) == 0);
  const int socket = ours.get();
  auto [their_lifeline, our_lifeline] = os::socket_pair(SOCK_STREAM);
  const auto channel =
      header == 0 ? std::make_unique<DatagramChannel>(std::move(ours), options, there)
                  : std::make_unique<DatagramChannel>(std::move(ours), options,
                                                      Lifeline({std::move(our_lifeline)}, forever, options.delivery),
                                                      std::make_unique<MeetingOfZeros>());

  for (int step = 0; step < 40 && !input.empty(); ++step) {
    std::deque<Bytes> messages;
    for (int count = input.value<std::uint8_t>() % 8; count != 0; --count) {
      const Bytes datagram = input.bytes(input.value<std::uint8_t>());
      fuzz::check(os::send_some(theirs.get(), datagram) == std::ssize(datagram));
      const bool is_hello = header != 0 && std::ranges::equal(datagram, Hello());
      if (datagram.size() >= header && !is_hello) messages.push_back(datagram);
    }
    if (!messages.empty()) fuzz::check(os::wait_for(socket, POLLIN, os::never));
    for (const Bytes message : messages) receive(*channel, message, header, input);
    fuzz::check(channel->peek().status != Status::ok);
    os::send_some(their_lifeline.get(), input.bytes(input.value<std::uint8_t>()));
    channel->check_liveness();
    const Report report = channel->report();
    fuzz::check(report.delivered <= report.sent);
    if (channel->status() != Status::ok) break;
  }
}

}  // namespace
}  // namespace hetcomm::detail

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  hetcomm::detail::run({data, size});
  return 0;
}
