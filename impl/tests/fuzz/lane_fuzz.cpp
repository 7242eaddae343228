// Real traffic on shared memory, with any word of the slots, records, adverts, permits or counters overwritten between
// any two calls. No call may crash or hang, or write outside its blocks.
#include <vector>

#include "tests/fuzz/input.hpp"
#include "tests/transport/shm/pair.hpp"

namespace hetcomm::detail::shm {
namespace {

constexpr std::size_t room = 80 << 10;
constexpr Timeout poll = std::chrono::seconds(0);

void scribble(const MappedLane& lane, fuzz::Input& input) {
  const std::array<void*, 6> areas{lane.lane,         lane->slots.data(),   lane->cells.data(),
                                   lane->ring.data(), lane->permits.data(), lane.adverts};
  auto* const words = static_cast<std::uint64_t*>(areas[input.value<std::uint8_t>() % areas.size()]);
  words[input.value<std::uint8_t>()] ^= input.value<std::uint64_t>();
}

void run(fuzz::Input input) {
  static const std::array shared{Buffer::allocate(room), Buffer::allocate(room)};
  std::vector<std::vector<std::byte>> private_memory;
  std::vector<Request> requests;
  TestPair pair;
  const Token token = pair.ends[1].expose(shared[1], Access::read_write);

  for (int step = 0; step < 24 && !input.empty(); ++step) {
    const auto choice = input.value<std::uint8_t>();
    const std::size_t side = choice & 1;
    Endpoint& end = pair.ends[side];
    const std::size_t size = (room * input.value<std::uint8_t>() / 255) >> input.value<std::uint8_t>() % 12;
    const Block block =
        (choice & 2) != 0 ? shared[side].block(room - size, size) : Block(private_memory.emplace_back(size));
    switch (choice >> 2 & 7) {
      case 0:
        (void)end.send(end.claim(block), poll);
        break;
      case 1:
        (void)end.recv(block, poll);
        break;
      case 2:
        (void)requests.emplace_back(end.prepare_send(block)).start();
        break;
      case 3:
        (void)requests.emplace_back(end.prepare_recv(block)).start();
        break;
      case 4:
        for (Request& request : requests) (void)request.wait(poll);
        break;
      case 5:
        if (!requests.empty()) requests[size % requests.size()].cancel();
        break;
      case 6:
        (void)pair.ends[0].attach(token).write(room - size, block, poll);
        break;
      default:
        scribble(pair.lanes[side], input);
    }
  }
  // Spares the run the moment that an ending endpoint gives a peer which holds an advert.
  for (const MappedLane& lane : pair.lanes) lane->end_state = EndState::closed;
}

}  // namespace
}  // namespace hetcomm::detail::shm

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  hetcomm::detail::shm::run({data, size});
  return 0;
}
