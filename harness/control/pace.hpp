// How a measurement spends its time: on which slices, for how many rounds, and with the same workers for how long.
#pragma once

#include "control/run.hpp"

namespace hetbench {

class Pace {
 public:
  using Seconds = std::chrono::duration<double>;

  explicit Pace(const Plan& plan);

  /// In how many builds each case is measured.
  [[nodiscard]] std::size_t builds() const;
  [[nodiscard]] const std::vector<std::size_t>& sizes_of(const SuiteInfo& suite) const;
  /// All but its variant and its seed.
  [[nodiscard]] Slice slice_of(const SuiteInfo& suite, std::size_t size) const;

  [[nodiscard]] bool wants_round(std::size_t rounds_done, Seconds elapsed) const;
  [[nodiscard]] bool sits_out(const SuiteInfo& suite, std::size_t round) const;
  /// Of workers that took `cost` to start, and have served for `age` and `rounds`.
  [[nodiscard]] bool wants_new_workers(nanoseconds cost, nanoseconds age, std::size_t rounds) const;
  /// After this many rounds, part of one included, whose slices took `in_slices` of the time.
  [[nodiscard]] Seconds time_left(double rounds, Seconds elapsed, Seconds in_slices) const;

  /// What differs between a plain run and a comparison.
  struct Style;

 private:
  [[nodiscard]] std::size_t entrants() const { return plan_.contenders.size() * builds(); }
  [[nodiscard]] std::size_t round_limit() const;
  [[nodiscard]] nanoseconds time_per_case() const;

  const Plan& plan_;
  const Style& style_;
  nanoseconds budget_;
};

}  // namespace hetbench
