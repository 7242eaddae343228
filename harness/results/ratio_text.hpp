// How the ratio of two cases is put in a table.
#pragma once

#include "results/format.hpp"
#include "results/headline.hpp"

namespace hetbench {

/// Missed deadlines rank two cases before their tails do, so two that differ in those are no tie, whatever the ratio.
inline std::string format_ratio_of(const Case& one, const Case& other, const Estimate& ratio) {
  const auto ours = lateness_of(one);
  const auto theirs = lateness_of(other);
  return ours && theirs && ours->share() != theirs->share() ? three_digits(ratio.value) + "x" : format_ratio(ratio);
}

}  // namespace hetbench
