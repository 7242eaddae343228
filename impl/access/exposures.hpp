#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "channel/grant.hpp"
#include "memory/region.hpp"

namespace hetcomm::detail {

/// The most buffers that one side of a connection exposes at a time.
inline constexpr std::size_t max_exposures = 1024;

/// The buffers that the peer may reach.
class Exposures {
 public:
  struct Entry {
    Grant grant;
    std::shared_ptr<Region> region;
    bool known_to_channel = false;
    bool may_stage = true;  ///< If not, the target refuses, and only the peer's devices get at it.
  };

  /// Throws Error if the table is full.
  std::uint64_t next_key() {
    if (entries_.size() >= max_exposures) {
      throw Error(Status::busy, "an endpoint exposes at most " + std::to_string(max_exposures) +
                                    " buffers at a time; withdraw one, or expose parts of one larger buffer");
    }
    return ++keys_;
  }

  void add(const Grant& grant, std::shared_ptr<Region> region, bool known_to_channel = false, bool may_stage = true) {
    entries_.emplace(grant.key, Entry{grant, std::move(region), known_to_channel, may_stage});
  }

  std::optional<Entry> remove(std::uint64_t key) {
    last_found_ = nullptr;
    auto node = entries_.extract(key);
    return node ? std::optional(std::move(node.mapped())) : std::nullopt;
  }

  /// Null if there is none.
  [[nodiscard]] const Entry* find(std::uint64_t key) const noexcept {
    if (last_found_ != nullptr && last_found_->grant.key == key) return last_found_;
    const auto found = entries_.find(key);
    return last_found_ = found != entries_.end() ? &found->second : nullptr;
  }

 private:
  std::unordered_map<std::uint64_t, Entry> entries_;
  mutable const Entry* last_found_ = nullptr;  // The table's own search divides, which takes as long as a short write.
  std::uint64_t keys_ = 0;
};

}  // namespace hetcomm::detail
