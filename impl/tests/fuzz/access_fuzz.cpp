// Any bytes as one-sided requests or responses, in the rings or in one piece: nothing outside an exposed buffer or a
// read's blocks is touched, and no right is exceeded.
#include <vector>

#include "access/initiator.hpp"
#include "access/target.hpp"
#include "base/blocks.hpp"
#include "channel/window.hpp"
#include "os/socket.hpp"
#include "tests/fuzz/input.hpp"
#include "transport/shm/ring_stream.hpp"

namespace hetcomm::detail {
namespace {

constexpr std::size_t buffer_size = 100;

void scribble(RingStream::Ring& in, RingStream::Ring& out, fuzz::Input& input) {
  out.slots_taken = input.value<std::uint64_t>();
  out.bytes_taken = input.value<std::uint64_t>();
  for (std::size_t number = 0; number < in.slots.size() && !input.empty(); ++number) {
    in.slots[number].stamp = std::uint64_t{input.value<std::uint32_t>()} << 32 | (number + 1);
    in.slots[number].bytes = input.value<decltype(RingStream::Slot::bytes)>();
  }
}

/// Has all its bytes in one piece, as a frame does, and swallows the responses.
class BufferedStream final : public AccessStream {
 public:
  explicit BufferedStream(std::span<const std::byte> bytes) noexcept : bytes_(bytes) {}

  [[nodiscard]] std::size_t chunk_for(std::uint64_t /*size*/) const noexcept override { return max_payload; }
  bool has_room(std::size_t /*payload*/) noexcept override { return true; }
  void put(std::span<const std::byte> /*header*/, const Payload& /*payload*/) noexcept override {}
  void push() noexcept override {}
  bool next(std::span<std::byte> header) noexcept override {
    const Block block(header.data(), header.size());
    return bytes_.size() >= header.size() && take({{&block, 1}, 0, header.size()}) != 0;
  }
  std::size_t take(const Payload& payload) noexcept override {
    const std::size_t size = std::min(payload.size, bytes_.size());
    scatter(payload.blocks, payload.offset, bytes_.first(size));
    bytes_ = bytes_.subspan(size);
    return size;
  }
  std::span<const std::byte> buffered() noexcept override { return bytes_; }
  bool arm(os::PollSet& /*set*/, Interest /*interest*/) noexcept override { return true; }

 private:
  std::span<const std::byte> bytes_;
};

void respond(std::unique_ptr<AccessStream> stream) {
  std::vector<std::byte> writable(buffer_size);
  std::vector<std::byte> readable(buffer_size);
  Exposures exposures;
  exposures.add({.key = 1, .access = Access::read_write}, std::make_shared<Region>(writable.data(), buffer_size));
  exposures.add({.key = 2, .access = Access::read}, std::make_shared<Region>(readable.data(), buffer_size));
  for (AccessTarget target(std::move(stream), exposures); target.progress();) {
  }
  fuzz::check(std::ranges::count(readable, std::byte{}) == buffer_size);
}

void request(std::unique_ptr<AccessStream> stream) {
  std::vector<std::byte> source(buffer_size);
  std::vector<std::byte> landing(buffer_size);
  const std::array<Block, 2> blocks{source, landing};
  const Window window({.key = 1, .size = buffer_size});
  std::array<AccessOperation, 2> ops{
      {{Operation::Kind::write, {&blocks.front(), 1}, false}, {Operation::Kind::read, {&blocks.back(), 1}, false}}};
  Initiator initiator(std::move(stream));
  for (AccessOperation& op : ops) {
    op.window = &window;
    op.size = buffer_size;
    if (initiator.request(op) == Initiator::Outcome::no_room) op.finish(Status::busy);
  }
  while (initiator.read_responses()) {
  }
  initiator.end(Status::failed);
  fuzz::check(std::ranges::all_of(ops, &Operation::done) && std::ranges::count(source, std::byte{}) == buffer_size);
}

void run(fuzz::Input input) {
  const auto choice = input.value<std::uint8_t>();
  if (choice >= 128) return respond(std::make_unique<BufferedStream>(input.bytes(SIZE_MAX)));
  const bool initiates = (choice & 1) != 0;
  auto [theirs, ours] = os::socket_pair(SOCK_STREAM);
  const auto memory = os::SharedMemory::create_sparse(sizeof(RingStream::Layout)).first;
  auto& rings = *reinterpret_cast<RingStream::Layout*>(memory->bytes().data());
  initiates ? scribble(rings.responses, rings.requests, input) : scribble(rings.requests, rings.responses, input);
  auto stream = std::make_unique<RingStream>(std::move(ours), memory,
                                             initiates ? RingStream::End::initiator : RingStream::End::target);
  initiates ? request(std::move(stream)) : respond(std::move(stream));
}

}  // namespace
}  // namespace hetcomm::detail

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  hetcomm::detail::run({data, size});
  return 0;
}
