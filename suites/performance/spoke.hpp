// Suites with several connections, built from stacks that know only two ranks.
#pragma once

#include <deque>

#include "performance/channel.hpp"

namespace hetbench {

/// Rank 0 and one other rank, as a site of their own. Both must build their spokes, and drop them, in the same order.
class Spoke : Peers {
 public:
  /// `number` tells apart the spokes of one slice.
  Spoke(const Site& whole, std::size_t far_rank, std::size_t number)
      : whole_(whole), slice_(whole.slice), site_{whole, slice_, *this} {
    slice_.seed = mix(slice_.seed, number);
    site_.rank = whole.rank == 0 ? 0 : 1;
    site_.ranks = 2;
    site_.spoke = far_rank;
  }
  Spoke(const Spoke&) = delete;
  Spoke& operator=(const Spoke&) = delete;
  ~Spoke() override = default;

  [[nodiscard]] const Site& site() const { return site_; }

 private:
  std::vector<std::string> exchange(const std::string& value) override {
    std::vector<std::string> both(2, value);
    both[1 - site_.rank] = swap_with(1 - site_.rank, value);
    return both;
  }
  std::string swap_with(std::size_t rank, const std::string& value) override {
    return whole_.peers.swap_with(rank == 0 ? 0 : site_.spoke, value);
  }

  const Site& whole_;
  Slice slice_;
  Site site_;
};

/// A reliable channel on a spoke. `lanes` are rank 0's.
template <MessageStack Stack>
struct SpokeChannel {
  SpokeChannel(const Site& whole, std::size_t far_rank, std::size_t number, const Lanes& lanes)
      : spoke(whole, far_rank, number),
        stack(spoke.site()),
        channel(stack, spoke.site(), whole.rank == 0 ? lanes : lanes.mirrored()) {
    if (channel.lossy()) throw Unsupported("this suite paces its streams by acknowledgements, which must not be lost");
  }

  Spoke spoke;
  Stack stack;
  Channel<typename Stack::Link> channel;
};

}  // namespace hetbench
