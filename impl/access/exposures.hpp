#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "channel/grant.hpp"
#include "memory/region.hpp"

namespace hetcomm::detail {

/// The most buffers that one side of a connection exposes at a time.
inline constexpr std::size_t max_exposures = 1024;

/// The buffers that the peer may reach. The endpoint's thread changes the table, and the server's thread reads it.
class Exposures {
 public:
  struct Entry {
    Grant grant;
    std::shared_ptr<Region> region;
    bool known_to_channel = false;
    bool may_stage = true;  ///< If not, the server refuses, and only the peer's devices get at it.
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
    const std::scoped_lock lock(mutex_);
    entries_.emplace(grant.key, Entry{grant, std::move(region), known_to_channel, may_stage});
  }

  /// On return, the server has finished with the buffer.
  std::optional<Entry> remove(std::uint64_t key) {
    const std::scoped_lock lock(mutex_);
    auto node = entries_.extract(key);
    return node ? std::optional(std::move(node.mapped())) : std::nullopt;
  }

  /// Calls `use` with the entry, or with null, while it cannot be removed.
  template <class Use>
  void with(std::uint64_t key, Use use) {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(key);
    use(found != entries_.end() ? &found->second : nullptr);
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::uint64_t, Entry> entries_;
  std::uint64_t keys_ = 0;
};

}  // namespace hetcomm::detail
