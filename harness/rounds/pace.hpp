// How many rounds a measurement takes, and how long it keeps the same processes.
#pragma once

#include <chrono>
#include <limits>

namespace hetbench {

struct Pace {
  using Seconds = std::chrono::duration<double>;
  static constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

  Seconds budget{};
  std::size_t least_rounds = 1;  ///< These are run even if they take longer than the budget.
  std::size_t most_rounds = unlimited;

  // An epoch is the life of one set of processes. New ones get new pages, so that no one lucky or unlucky placement
  // decides a case.
  int age_over_cost = 0;                 ///< An epoch lasts for this many times what it took to start it,
  Seconds least_age{};                   ///< and for at least this long,
  std::size_t most_rounds_in_epoch = 1;  ///< but for no more rounds than this.

  /// The subjects take the budget by themselves, and settle when it is spent. Their processes last for all of it.
  bool is_continuous = false;

  [[nodiscard]] bool wants_round(std::size_t rounds_done, Seconds elapsed) const;
  /// Of an epoch that took `cost` to start, and has lasted for `age` and `rounds`.
  [[nodiscard]] bool ends_epoch(Seconds cost, Seconds age, std::size_t rounds) const;
  /// After this many rounds, part of one included, whose slices took `in_slices` of the time.
  [[nodiscard]] Seconds time_left(double rounds, Seconds elapsed, Seconds in_slices) const;
};

}  // namespace hetbench
