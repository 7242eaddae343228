#pragma once

#include <array>
#include <cstdint>

#include "channel/operation.hpp"

namespace hetcomm::detail {

/// The messages of one direction whose results the application has had.
class MessageCounts {
 public:
  /// `op` has succeeded, or has neither bytes nor a route.
  [[gnu::always_inline]] void add(const Operation& op) noexcept { add(op.route, op.bytes); }
  [[gnu::always_inline]] void add(Route route, std::uint64_t bytes) noexcept {
    Count& count = by_route_[static_cast<std::size_t>(route)];
    ++count.messages;
    count.bytes += bytes;
  }

  /// Without those that have no route, which cannot be told from requests that had no result yet.
  [[nodiscard]] RouteCounts messages() const noexcept {
    RouteCounts all;
    for (std::size_t route = 1; route < by_route_.size(); ++route) all.counts[route] = by_route_[route].messages;
    return all;
  }

  [[nodiscard]] std::uint64_t bytes() const noexcept {
    std::uint64_t sum = 0;
    for (const Count& count : by_route_) sum += count.bytes;
    return sum;
  }

 private:
  struct Count {
    std::uint64_t messages = 0;
    std::uint64_t bytes = 0;
  };
  std::array<Count, std::tuple_size_v<decltype(RouteCounts::counts)>> by_route_{};
};

}  // namespace hetcomm::detail
