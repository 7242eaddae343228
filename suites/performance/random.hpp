// Small one-sided writes, scattered over many targets.
#pragma once

#include <random>

#include "performance/one_sided.hpp"
#include "performance/rank_pair.hpp"

namespace hetbench {

struct Random {
  static constexpr std::size_t most_targets = 64;

  static SuiteInfo info() {
    return {.name = "random",
            .summary = "8 B writes to random offsets of many targets, against the number of targets",
            .spans = Write::info().spans,
            .shape = Shape::stream,
            .sizes = {8},
            .fixed_size = true,
            .one_sided = true,
            .has_payloads = false,
            .axis = "targets",
            .variants = {1, 8, most_targets},
            .cast = Cast::targets};
  }

  /// The word that a write copies depends only on its offset, so the order in which writes land cannot matter.
  template <OneSidedStack Stack>
  static Outcome run(const Site& site) {
    return site.ranks == 2 ? to_one_rank<Stack>(site) : to_many_ranks<Stack>(site);
  }

 private:
  struct Spot {
    std::uint32_t target, offset;

    // The memory written, and the memory read, stay the same in total, so that only the number of targets varies.
    [[nodiscard]] std::uint32_t source() const { return offset % (mebibyte / most_targets); }
    [[nodiscard]] std::uint64_t key(const Slice& slice) const { return mix(slice.seed, source()); }
  };

  static std::vector<Spot> draw_spots(const Slice& slice, std::size_t count) {
    std::vector<Spot> spots(count);
    std::mt19937_64 random(slice.seed);
    for (Spot& spot : spots) {
      spot = {static_cast<std::uint32_t>(random() % slice.variant),
              static_cast<std::uint32_t>(random() % (mebibyte / slice.variant / 8) * 8)};
    }
    return spots;
  }

  template <class Stack>
  static Outcome to_one_rank(const Site& site) {
    const std::vector<Spot> spots = draw_spots(site.slice, 4096);
    const auto prepare = [&](auto& window) {
      if (site.rank != 0) return;
      for (const Spot spot : spots) fill_pattern({window.memory(0) + spot.source(), 8}, spot.key(site.slice));
    };
    const auto access = [&](auto& window, Outcome& outcome) {
      const auto lap = [&] {
        for (const Spot spot : spots) window.write(spot.target, spot.offset, spot.source(), 8);
      };
      time_writes(window, site.slice, spots.size(), lap, outcome);
    };
    const auto check = [&](auto& window) {
      if (site.rank == 0) return;
      for (const Spot spot : spots) check_pattern({window.memory(spot.target) + spot.offset, 8}, spot.key(site.slice));
    };
    return with_passive_target<Stack>(site, {mebibyte / site.slice.variant, site.slice.variant}, prepare, access,
                                      check);
  }

  /// The windows of one rank: rank 0 has one for each holder of targets, and a holder has its own.
  template <class Stack>
  struct Windows {
    struct One {
      One(const Site& whole, std::size_t holder, const Exposure& exposure)
          : pair(whole, holder, holder), stack(pair.site()), window(stack, exposure) {}
      RankPair pair;
      Stack stack;
      typename Stack::Window window;
    };
    void flush() {
      for (One& one : all) one.window.flush();
    }
    void meet() {
      for (One& one : all) one.window.meet();
    }
    std::deque<One> all;
  };

  /// Targets are dealt out in turn to the other ranks, of which the first is on the writer's host.
  template <class Stack>
  static Outcome to_many_ranks(const Site& site) {
    const std::size_t targets = site.slice.variant;
    const std::size_t holders = std::min(targets, site.ranks - 1);
    const std::vector<Spot> spots = draw_spots(site.slice, 512);
    Windows<Stack> windows;
    for (std::size_t holder = 1; holder <= holders; ++holder) {
      if (site.rank != 0 && site.rank != holder) continue;
      windows.all.emplace_back(site, holder, Exposure{mebibyte / targets, (targets + holders - holder) / holders});
    }
    const auto window_of = [&](Spot spot) -> auto& {
      return windows.all[site.rank == 0 ? spot.target % holders : 0].window;
    };
    for (const Spot spot : spots) {
      if (site.rank == 0) fill_pattern({window_of(spot).memory(0) + spot.source(), 8}, spot.key(site.slice));
    }
    site.peers.barrier();
    windows.meet();
    Outcome outcome;
    const Meter meter(site);
    const auto lap = [&] {
      for (const Spot spot : spots) window_of(spot).write(spot.target / holders, spot.offset, spot.source(), 8);
    };
    if (site.rank == 0) time_writes(windows, site.slice, spots.size(), lap, outcome);
    windows.meet();
    meter.stop(outcome);
    for (const Spot spot : spots) {
      if (site.rank != 1 + spot.target % holders) continue;
      check_pattern({window_of(spot).memory(spot.target / holders) + spot.offset, 8}, spot.key(site.slice));
    }
    const auto add = [](std::string& all, const std::string& one) {
      if (all.find(one) == std::string::npos) all += (all.empty() ? "" : " and ") + one;
    };
    for (auto& one : windows.all) {
      Outcome own;
      one.window.describe(own);
      add(outcome.transport, own.transport);
      add(outcome.route, own.route);
      add(outcome.adapter, own.adapter);
      outcome.is_rdma |= own.is_rdma;
      outcome.warnings = own.warnings;
    }
    return outcome;
  }
};

}  // namespace hetbench
