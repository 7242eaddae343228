// counter owner|worker ADDRESS
//
// The worker draws tickets from a counter in the owner's memory, while the owner only waits to be told it is over.
#include <cstdint>
#include <cstring>
#include <iostream>

#include <hetcomm/hetcomm.hpp>

namespace {

constexpr std::uint64_t tickets = 1000;
constexpr std::chrono::seconds patience(30);

int owner(const char* address) {
  const hetcomm::Buffer counter = hetcomm::Buffer::allocate(sizeof(std::uint64_t));
  hetcomm::Listener listener(
      address, {.buffers = {{counter, hetcomm::Access::read_write}}, .require = {hetcomm::Feature::atomics}});
  hetcomm::Endpoint worker = listener.accept(patience);
  if (!worker.recv({}, patience)) return 1;
  std::uint64_t count = 0;
  std::memcpy(&count, counter.bytes().data(), sizeof(count));
  std::cout << "the counter stands at " << count << '\n';
  return 0;
}

int worker(const char* address) {
  hetcomm::Endpoint owner = hetcomm::connect(address, {.require = {hetcomm::Feature::atomics}}, patience);
  const hetcomm::Remote counter = owner.remote(0);
  for (std::uint64_t expected = 0; expected < tickets; ++expected) {
    const hetcomm::Result ticket = counter.atomic(0, hetcomm::AtomicOp::add(1), patience);
    if (!ticket || ticket.previous != expected) return 1;
  }
  return owner.send({}, patience) ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view role = argc == 3 ? argv[1] : "";
  if (role == "owner") return owner(argv[2]);
  if (role == "worker") return worker(argv[2]);
  std::cerr << "usage: counter owner|worker ADDRESS\n";
  return 2;
} catch (const hetcomm::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
