// Message memory of the current case's kind, and the patterns that show where each byte came from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <hetcomm/hetcomm.hpp>

#include "support/catalog.hpp"
#include "support/must.hpp"

namespace hetcomm::conformance {

using Bytes = std::vector<std::byte>;

/// Names an endless run of bytes, which differ from seed to seed and from place to place.
using Seed = std::uint32_t;
/// All zeros, as a new Area is.
inline constexpr Seed blank = 0;

Bytes pattern(Seed seed, std::size_t size);

/// Fills a block that is not known to lie in an Area, such as the result of `claim`.
void fill(Block block, Seed seed);

class Area {
 public:
  static constexpr std::size_t rest = SIZE_MAX;

  explicit Area(std::size_t size, Seed seed = blank, const MemoryKind& kind = *current().memory);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const Buffer& buffer() const { return allocation_.buffer; }
  [[nodiscard]] Block block(std::size_t offset = 0, std::size_t size = rest) const;

  /// The first `size` bytes in `count` adjacent blocks, cut at random places. Some may be empty.
  [[nodiscard]] std::vector<Block> split(std::size_t count, Seed seed, std::size_t size = rest) const;

  /// Writes the pattern, from its byte `from` onwards, to the range.
  void fill(Seed seed, std::size_t offset = 0, std::size_t size = rest, std::size_t from = 0) const;
  /// Throws Failure, naming the first wrong byte, unless the range is as `fill` would leave it.
  void must_hold(Seed seed, std::size_t offset = 0, std::size_t size = rest, std::size_t from = 0,
                 Where where = Where::current()) const;

  [[nodiscard]] Bytes load(std::size_t offset = 0, std::size_t size = rest) const;
  [[nodiscard]] std::uint64_t word(std::size_t offset) const;

 private:
  const MemoryKind* kind_;
  std::size_t size_;
  Allocation allocation_;
};

/// Sends `size` bytes of the pattern, with the seed as its note.
void send_pattern(Endpoint& endpoint, std::size_t size, Seed seed, Where where = Where::current());

/// The next message must be exactly that, and leave the bytes after it alone.
void receive_pattern(Endpoint& endpoint, std::size_t size, Seed seed, Where where = Where::current());

/// `result` must be the whole of that message, and `area` must begin with it.
void must_be_pattern(Result result, const Area& area, std::size_t size, Seed seed, Where where = Where::current());

/// One size for each way in which a transport is likely to move a message, as far as this endpoint allows.
std::vector<std::size_t> typical_sizes(const Endpoint& endpoint);

}  // namespace hetcomm::conformance
