// Any offer of a lane, with any files, and then any messages on the control socket of shm. The connection is refused or
// goes on, a message that the peer really sent is never changed, and no descriptor is left open.
#include <fcntl.h>
#include <sys/eventfd.h>

#include "endpoint/endpoint_state.hpp"
#include "os/shared_memory.hpp"
#include "tests/fuzz/input.hpp"
#include "transport/shm/shm.hpp"

namespace hetcomm::detail {
namespace {

constexpr Timeout at_once = std::chrono::seconds(0);

os::Fd any_file(fuzz::Input& input) {
  switch (input.value<std::uint8_t>() % 4) {
    case 0:
      return {};
    case 1:
      return os::Fd(::eventfd(0, EFD_CLOEXEC));
    case 2:
      return os::socket_pair(SOCK_STREAM).first;
    default:
      return os::SharedMemory::create_sparse(1 + (std::size_t{input.value<std::uint8_t>()} << 12)).second;
  }
}

void talk(Endpoint& ours, Endpoint& theirs, int control, fuzz::Input& input) {
  static const Buffer sent = Buffer::allocate(40'000);
  std::ranges::fill(sent.block(0, sent.size()).bytes(), std::byte{7});
  for (int step = 0; step < 40 && !input.empty(); ++step) {
    const os::Fd file = any_file(input);
    const int number = file.get();
    os::send_with_files(control, input.bytes(1 + input.value<std::uint8_t>()), std::span(&number, file ? 1 : 0));
    if (input.value<std::uint8_t>() < 192) continue;
    Request send = theirs.prepare_send(sent);
    (void)send.start();
    std::vector<std::byte> received(sent.size());
    const Result result = ours.recv(received, at_once);
    fuzz::check(!result || std::ranges::count(received, std::byte{7}) == std::ssize(received));
  }
  (void)ours.stats();
}

void connect_and_talk(fuzz::Input& input) {
  const Options options{.delivery = Delivery::reliable, .waiting = Waiting::spin, .depth = 3};
  const SharedFactory factory = shm_transport.factory(Address("shm://fuzz"));
  Offer listeners;
  Offer connectors;
  const Completion listener = factory->begin(Side::listener, options, -1, listeners);
  const Completion connector = factory->begin(Side::connector, options, -1, connectors);
  const os::Fd control(::fcntl(listeners.files.at(1).get(), F_DUPFD_CLOEXEC, 0));

  const auto changes = input.value<std::uint8_t>();
  for (std::size_t at = 0; at < 16 && (changes & 1) != 0; ++at) connectors.data.at(at) ^= input.value<std::byte>();
  if ((changes & 2) != 0) connectors.files.at(input.value<std::uint8_t>() % connectors.files.size()) = any_file(input);
  const auto open = [&](const Completion& complete, Offer& offer) {
    return make_endpoint(std::make_unique<Connection>(complete(std::move(offer), {}), factory->capabilities(options),
                                                      options, Connection::Identity()),
                         options);
  };
  try {
    Endpoint ours = open(listener, connectors);
    Endpoint theirs = open(connector, listeners);
    talk(ours, theirs, control.get(), input);
    for (Endpoint* end : {&ours, &theirs}) end->abort();
  } catch (const Error& error) {
    fuzz::check((changes & 3) != 0 || error.status() == Status::failed || error.status() == Status::disconnected);
  }
}

int count_descriptors() {
  int count = 0;
  for (int fd = 0; fd < 64; ++fd) count += ::fcntl(fd, F_GETFD) >= 0 ? 1 : 0;
  return count;
}

void run(fuzz::Input input) {
  connect_and_talk(input);
  static const int at_first = count_descriptors();
  fuzz::check(count_descriptors() <= at_first + 4);  // A thread makes a few of its own when it first needs them.
}

}  // namespace
}  // namespace hetcomm::detail

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  hetcomm::detail::run({data, size});
  return 0;
}
