#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include <hetcomm/buffer.hpp>

namespace hetcomm::detail {

struct Operation;

/// The memory of `Endpoint::recv_whole`: a head of fixed size, and a vector that grows for the rest of the message.
/// Only this side ever writes there, so such a receive is neither registered nor advertised.
class Overflow {
 public:
  Overflow(const Block& head, std::vector<std::byte>& rest) noexcept : blocks_{head, {}}, rest_(rest) {}
  Overflow(const Overflow&) = delete;
  Overflow& operator=(const Overflow&) = delete;

  [[nodiscard]] std::span<const Block> head() const noexcept { return std::span(blocks_).first(1); }

  /// Gives `op` room for that many bytes, and keeps those that it has. With no memory, it is left to be truncated.
  void enlarge(Operation& op, std::uint64_t length) noexcept;

  /// Call it as `op` is handed over. Leaves in the vector only what was received there.
  void trim(const Operation& op) noexcept;

 private:
  std::array<Block, 2> blocks_;
  std::vector<std::byte>& rest_;
  bool has_failed_ = false;  // Bytes may have been dropped since, so more room would leave a hole in the message.
};

}  // namespace hetcomm::detail
