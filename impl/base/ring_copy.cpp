#include "base/ring_copy.hpp"

#include "os/poll.hpp"
#include "os/uncached.hpp"

namespace hetcomm::detail {

// Each way through the caches has the same bytes in every lap, so that its trial finds them as it leaves them.
std::optional<CopyTrials::Way> CopyTrials::trial_at(std::size_t place) noexcept {
  if (place < trial_bytes) return last_trial_ = fetching;
  if (last_trial_ == fetching || (last_trial_ == plain && place < 2 * trial_bytes)) return last_trial_ = plain;
  return last_trial_ = last_trial_ == plain ? std::optional(uncached) : std::nullopt;
}

CopyTrials::Way CopyTrials::fastest_for(std::size_t size) const noexcept {
  const Way cached = costs_[plain] < costs_[fetching] ? plain : fetching;
  // Going round the caches also slows the reader, which this side does not see, so it has to win clearly; the more so
  // for a short run, whose reading does not overlap with its writing.
  const float margin = size < trial_bytes ? 4.0F : 1.3F;
  return costs_[cached] > margin * costs_[uncached] ? uncached : cached;
}

void RingWriter::write_long(std::size_t place, std::span<std::byte> to, std::span<const Block> blocks,
                            std::uint64_t offset) noexcept {
  const std::optional<CopyTrials::Way> trial = trials_.trial_at(place);
  const CopyTrials::Way way = trial.value_or(trials_.fastest_for(to.size()));
  const os::Time began = trial ? os::Clock::now() : os::Time();
  if (way == CopyTrials::fetching) {
    gather<copy_to_ring>(blocks, offset, to);
  } else if (way == CopyTrials::plain) {
    gather(blocks, offset, to);
  } else {
    gather<os::copy_uncached>(blocks, offset, to);
  }
  if (!trial) return;
  const std::chrono::duration<float, std::nano> took = os::Clock::now() - began;
  trials_.record(way, took.count() / static_cast<float>(to.size()));
}

}  // namespace hetcomm::detail
