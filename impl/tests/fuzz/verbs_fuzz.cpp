// Any offer for verbs in each mode, and then any packets, between sends and receives of any size. The adapter is never
// asked for what it would refuse, and nothing is written outside a receive.
#include "os/module.hpp"
#include "tests/fuzz/fake_adapter.hpp"
#include "tests/fuzz/offers.hpp"

namespace hetcomm::detail {
namespace {

constexpr Timeout momentary = std::chrono::seconds(0);

void exchange_packets(Endpoint& end, fuzz::Input& input) {
  static const Buffer allocated = Buffer::allocate(255 << 8);
  std::vector<Request> requests;
  for (int step = 0; step < 100 && !input.empty(); ++step) {
    const auto choice = input.value<std::uint8_t>();
    const std::size_t size = std::size_t{input.value<std::uint8_t>()} << ((choice & 8) != 0 ? 8 : 0);
    if (choice % 8 < 4) {
      fuzz::arrive(input.bytes(size), {.opcode = choice < 240 ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM,
                                       .wc_flags = (choice & 16) != 0 ? IBV_WC_WITH_IMM : 0U});
    } else if (choice % 8 == 4) {
      std::vector<std::byte> received(size);
      const Result result = end.recv(received, momentary);
      fuzz::check(!result || result.bytes <= size);
    } else if (choice % 8 == 5 || size > end.capabilities().max_message) {
      (void)requests.emplace_back(end.prepare_recv(allocated.block(0, size))).start();
    } else if (choice % 8 == 6) {
      (void)requests.emplace_back(end.prepare_send(allocated.block(0, size))).start();
    } else {
      for (Request& request : requests) (void)request.wait(momentary);
    }
  }
  end.abort();
}

void join_adapters(fuzz::Input input) {
  constexpr std::array addresses{"verbs://", "verbs://", "verbs://?mode=uc", "verbs://?mode=ud"};
  const auto choice = input.value<std::uint8_t>();
  fuzz::set_adapter({.is_ethernet = (choice & 4) != 0, .has_atomics = (choice & 8) != 0});
  fuzz::Offers offers(hetcomm_module.transports.front(), addresses.at(choice % 4),
                      choice % 4 == 0 ? Delivery::reliable : Delivery::unreliable);
  const bool is_garbled = offers.garble(input);
  std::unique_ptr<Channel> channel;
  try {
    channel = offers.complete(choice >> 7);
  } catch (const Error& error) {
    return fuzz::check(is_garbled &&
                       (error.status() == Status::invalid_argument || error.status() == Status::unsupported));
  }
  fuzz::check(channel->establish());
  Endpoint end = offers.endpoint_on(std::move(channel));
  exchange_packets(end, input);
}

}  // namespace
}  // namespace hetcomm::detail

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  hetcomm::detail::join_adapters({data, size});
  return 0;
}
