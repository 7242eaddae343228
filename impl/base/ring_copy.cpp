#include "base/ring_copy.hpp"

#include <utility>

#include "os/poll.hpp"
#include "os/uncached.hpp"

namespace hetcomm::detail {

RingWriter::Way RingWriter::fastest_for(std::size_t size) const noexcept {
  const Way cached = costs_[plain] < costs_[fetching] ? plain : fetching;
  // Going round the caches also slows the reader, which this side does not see, so it has to win clearly; the more so
  // for a short run, whose reading does not overlap with its writing.
  const float margin = size < trial_bytes ? 4.0F : 1.3F;
  return costs_[cached] > margin * costs_[uncached] ? uncached : cached;
}

void RingWriter::write_long(std::size_t place, std::span<std::byte> to, std::span<const Block> blocks,
                            std::uint64_t offset) noexcept {
  // Each way through the caches has the same bytes in every lap, so that its trial finds them as it leaves them.
  const bool is_cached_trial = place < 2 * trial_bytes;
  const bool is_trial = std::exchange(uncached_trial_due_, is_cached_trial) || is_cached_trial;
  const Way way = is_cached_trial ? static_cast<Way>(place / trial_bytes)
                  : is_trial      ? uncached
                                  : fastest_for(to.size());

  const os::Time began = is_trial ? os::Clock::now() : os::Time();
  if (way == fetching) {
    gather<copy_to_ring>(blocks, offset, to);
  } else if (way == plain) {
    gather(blocks, offset, to);
  } else {
    gather<os::copy_uncached>(blocks, offset, to);
  }
  if (!is_trial) return;
  const std::chrono::duration<float, std::nano> took = os::Clock::now() - began;
  costs_[way] = took.count() / static_cast<float>(to.size());
}

}  // namespace hetcomm::detail
