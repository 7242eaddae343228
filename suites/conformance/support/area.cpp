#include "support/area.hpp"

#include <algorithm>
#include <cstring>
#include <random>

namespace hetcomm::conformance {
namespace {

constexpr std::size_t chunk = 32 * kib;
constexpr std::size_t word_size = sizeof(std::uint64_t);
using Words = std::array<std::uint64_t, chunk / word_size + 1>;

// Generates whole words, and returns the part of them that was asked for. It is most of the suite's work, and
// touches only its own stack, so the sanitizers are spared it.
__attribute__((no_sanitize("address", "thread", "undefined"))) const std::byte* generate(Seed seed, std::size_t from,
                                                                                         std::size_t size,
                                                                                         std::uint64_t* words) {
  const std::size_t count = (from % word_size + size + word_size - 1) / word_size;
  for (std::size_t i = 0; i < count; ++i) {
    const std::uint64_t mixed = (from / word_size + i + 1) * 0x9e3779b97f4a7c15 + seed * 0xd1b54a32d192ed03;
    words[i] = seed == blank ? 0 : mixed ^ (mixed >> 29);
  }
  return reinterpret_cast<const std::byte*>(words) + from % word_size;
}

}  // namespace

Bytes pattern(Seed seed, std::size_t size) {
  Bytes bytes(size);
  Words words;
  for (std::size_t done = 0; done < size; done += chunk) {
    const std::size_t count = std::min(chunk, size - done);
    std::memcpy(&bytes[done], generate(seed, done, count, words.data()), count);
  }
  return bytes;
}

void fill(Block block, Seed seed) { current().memory->store(block, pattern(seed, block.size())); }

Area::Area(std::size_t size, Seed seed, const MemoryKind& kind)
    : kind_(&kind), size_(size), allocation_(kind.allocate_zeroed(std::max<std::size_t>(size, 1))) {
  if (seed != blank) fill(seed);
}

Block Area::block(std::size_t offset, std::size_t size) const {
  return buffer().block(offset, size == rest ? size_ - offset : size);
}

std::vector<Block> Area::split(std::size_t count, Seed seed, std::size_t size) const {
  if (size == rest) size = size_;
  std::mt19937_64 random(seed);
  std::vector<std::size_t> cuts{0, size};
  while (cuts.size() <= count) cuts.push_back(random() % (size + 1));
  std::ranges::sort(cuts);
  std::vector<Block> blocks;
  blocks.reserve(count);
  for (std::size_t i = 0; i < count; ++i) blocks.push_back(block(cuts[i], cuts[i + 1] - cuts[i]));
  return blocks;
}

void Area::fill(Seed seed, std::size_t offset, std::size_t size, std::size_t from) const {
  if (size == rest) size = size_ - offset;
  Words words;
  for (std::size_t done = 0; done < size; done += chunk) {
    const std::size_t count = std::min(chunk, size - done);
    kind_->store(block(offset + done, count), {generate(seed, from + done, count, words.data()), count});
  }
}

void Area::must_hold(Seed seed, std::size_t offset, std::size_t size, std::size_t from, Where where) const {
  if (size == rest) size = size_ - offset;
  Words words;
  std::array<std::byte, chunk> found;
  for (std::size_t done = 0; done < size; done += chunk) {
    const std::size_t count = std::min(chunk, size - done);
    kind_->load(block(offset + done, count), {found.data(), count});
    const std::byte* expected = generate(seed, from + done, count, words.data());
    if (std::memcmp(expected, found.data(), count) == 0) continue;
    const std::size_t wrong = done + (std::mismatch(expected, expected + count, found.data()).first - expected);
    throw Failure(std::string(seed == blank ? "memory that nothing should touch was written" : "wrong data") +
                      " at byte " + std::to_string(wrong) + " of " + std::to_string(size),
                  where);
  }
}

Bytes Area::load(std::size_t offset, std::size_t size) const {
  const Block range = block(offset, size);
  Bytes bytes(range.size());
  kind_->load(range, bytes);
  return bytes;
}

std::uint64_t Area::word(std::size_t offset) const {
  std::uint64_t value = 0;
  kind_->load(block(offset, word_size), std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

void send_pattern(Endpoint& endpoint, std::size_t size, Seed seed, Where where) {
  const Area area(size, seed);
  const Result result = must(endpoint.send(area.block(), patience, seed), Status::ok, where);
  must_hold(result.bytes == size, "a send reports its length", where);
}

void receive_pattern(Endpoint& endpoint, std::size_t size, Seed seed, Where where) {
  const Area area(size + 64);
  must_be_pattern(endpoint.recv(area.block(), patience), area, size, seed, where);
  area.must_hold(blank, size, Area::rest, 0, where);
}

void must_be_pattern(Result result, const Area& area, std::size_t size, Seed seed, Where where) {
  must(result, Status::ok, where);
  if (result.note != seed) {
    throw Failure("wrong message: expected note " + std::to_string(seed) + ", got " + std::to_string(result.note),
                  where);
  }
  if (result.bytes != size) {
    throw Failure("wrong length: expected " + std::to_string(size) + ", got " + std::to_string(result.bytes), where);
  }
  area.must_hold(seed, 0, size, 0, where);
}

std::vector<std::size_t> typical_sizes(const Endpoint& endpoint) {
  std::vector<std::size_t> sizes{8, 1000, 40 * kib + 1, mib + 3};
  std::erase_if(sizes, [&](std::size_t size) { return size > endpoint.capabilities().max_message; });
  return sizes;
}

}  // namespace hetcomm::conformance
