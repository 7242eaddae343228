// Suites with several connections, built from stacks that know only two ranks.
#pragma once

#include <deque>

#include "performance/channel.hpp"

namespace hetbench {

/// Rank 0 and one other rank, as a site of their own. Both must build their pairs, and drop them, in the same order.
class RankPair : Peers {
 public:
  /// `number` tells apart the pairs of one slice.
  RankPair(const Site& whole, std::size_t far_rank, std::size_t number)
      : whole_(whole), slice_(whole.slice), site_{whole, slice_, *this} {
    slice_.seed = mix(slice_.seed, number);
    site_.rank = whole.rank == 0 ? 0 : 1;
    site_.ranks = 2;
    site_.far_rank = far_rank;
    site_.connection = number;
  }
  RankPair(const RankPair&) = delete;
  RankPair& operator=(const RankPair&) = delete;
  ~RankPair() override = default;

  [[nodiscard]] const Site& site() const { return site_; }

 private:
  std::vector<std::string> exchange(const std::string& value) override {
    std::vector<std::string> both(2, value);
    both[1 - site_.rank] = swap_with(1 - site_.rank, value);
    return both;
  }
  std::string swap_with(std::size_t rank, const std::string& value) override {
    return whole_.peers.swap_with(rank == 0 ? 0 : site_.far_rank, value);
  }

  const Site& whole_;
  Slice slice_;
  Site site_;
};

/// A reliable channel on a pair. `layouts` are rank 0's.
template <MessageStack Stack>
struct PairChannel {
  PairChannel(const Site& whole, std::size_t far_rank, std::size_t number, const Layouts& layouts)
      : pair(whole, far_rank, number),
        stack(pair.site()),
        channel(stack, pair.site(), whole.rank == 0 ? layouts : layouts.mirrored()) {
    if (channel.lossy()) throw Unsupported("this suite paces its streams by acknowledgements, which must not be lost");
  }

  RankPair pair;
  Stack stack;
  Channel<typename Stack::Connection> channel;
};

}  // namespace hetbench
