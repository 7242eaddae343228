#include "base/ring_copy.hpp"

#include <utility>

#include "os/poll.hpp"
#include "os/uncached.hpp"

namespace hetcomm::detail {

void RingWriter::write_long(std::size_t place, std::span<std::byte> to, std::span<const Block> blocks,
                            std::uint64_t offset) noexcept {
  // The same bytes go through the caches in every lap, so that the trial finds them as that way leaves them.
  const bool through_trial = place < trial_bytes;
  const bool round_trial = std::exchange(round_trial_due_, through_trial) && !through_trial;
  // Going round the caches also slows the reader, which this side does not see, so it has to win clearly; the more so
  // for a short run, whose reading does not overlap with its writing.
  const float margin = to.size() < trial_bytes ? 4.0F : 1.3F;
  const bool goes_round = !through_trial && (round_trial || through_caches_ > margin * round_caches_);

  const os::Time began = through_trial || round_trial ? os::Clock::now() : os::Time();
  goes_round ? gather<os::copy_uncached>(blocks, offset, to) : gather<copy_to_ring>(blocks, offset, to);
  if (!through_trial && !round_trial) return;
  const std::chrono::duration<float, std::nano> took = os::Clock::now() - began;
  (goes_round ? round_caches_ : through_caches_) = took.count() / static_cast<float>(to.size());
}

}  // namespace hetcomm::detail
