// A rank of a Group that calls with any notes, sends any tokens, and says anything at a barrier. Rank 0 gets an Error
// or goes on, and whatever the tokens let it write lands inside the buffers that were exposed.
#include <unistd.h>

#include <thread>

#include <hetcomm/group.hpp>

#include "tests/fuzz/input.hpp"

namespace hetcomm {
namespace {

using namespace std::chrono_literals;
constexpr auto patience = 20s;
constexpr std::size_t size = 100;

/// What the other rank does. Zeros make it honest.
struct Changes {
  std::array<std::uint32_t, 3> notes;
  std::array<std::array<std::byte, sizeof(Token)>, 2> tokens;
  std::uint8_t bytes_left_out;
};

void play_other_rank(const std::string& address, const Changes& changes, const std::stop_token& stop) {
  std::array<Endpoint, 2> ends;
  for (std::size_t call = 0; call < ends.size(); ++call) {
    Connector connector(address, {}, patience);
    while (ends.at(call).capabilities().transport.empty()) {
      if (stop.stop_requested()) return;
      if (std::optional<Endpoint> endpoint = connector.try_connect()) ends.at(call) = std::move(*endpoint);
      std::this_thread::yield();
    }
    (void)ends.at(call).send({}, patience, (call == 0 ? 1U << 31 | 1 : 1) ^ changes.notes.at(call));
  }
  auto& [collective, direct] = ends;
  // Separate allocations of the exact sizes, so that AddressSanitizer sees a byte too many.
  std::vector<std::byte> own(size);
  std::array tokens{direct.expose(Buffer::allocate(size), Access::read_write),
                    direct.expose(Buffer::wrap(own), Access::read)};
  for (std::size_t at = 0; at < sizeof tokens; ++at)
    std::as_writable_bytes(std::span(tokens))[at] ^= changes.tokens.at(at / sizeof(Token)).at(at % sizeof(Token));
  (void)collective.send(Block(tokens).first(sizeof tokens - changes.bytes_left_out % sizeof tokens), patience);
  (void)collective.send({}, patience, changes.notes[2]);
  while (!stop.stop_requested()) (void)direct.recv({}, 100us);  // It serves one-sided access meanwhile.
  for (Endpoint& end : ends) end.abort();
  (void)direct.close(0s);
  fuzz::check(std::ranges::count(own, std::byte{}) == size);
}

void run(fuzz::Input input) {
  const std::string name = "shm://fuzz-group-" + std::to_string(::getpid());
  const std::array addresses{name, name + "-1"};
  Changes changes{};
  const auto choice = input.value<std::uint8_t>();
  changes.tokens = input.value<decltype(changes.tokens)>();
  if (choice >= 224) changes.notes = input.value<decltype(changes.notes)>();
  if (choice % 16 == 15) changes.bytes_left_out = input.value<std::uint8_t>();
  const bool is_honest = changes.notes == decltype(changes.notes)() && changes.bytes_left_out == 0 &&
                         changes.tokens == decltype(changes.tokens)();

  const std::jthread other([&](const std::stop_token& stop) {
    try {
      play_other_rank(name, changes, stop);
    } catch (const Error&) {
      fuzz::check(!is_honest);
    }
  });
  try {
    Group group(0, addresses, {}, patience);
    GroupBuffer buffer = group.allocate(size, is_honest || choice < 224 ? Timeout(patience) : 5ms);
    const std::vector<std::byte> ones(size, std::byte{1});
    const Result written = buffer.remotes.at(1).write(is_honest ? 0 : choice % 4 * 40, ones, 1s);
    const Status met = group.barrier(patience);
    fuzz::check(!is_honest || (written && met == Status::ok));
  } catch (const Error&) {
    fuzz::check(!is_honest);
  }
}

}  // namespace
}  // namespace hetcomm

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  hetcomm::run({data, size});
  return 0;
}
