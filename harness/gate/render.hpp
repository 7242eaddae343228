// A gate's verdict for people, and for CI systems.
#pragma once

#include "results/results.hpp"

namespace hetbench {

/// How many cases got each verdict that any got, the worst first.
std::vector<std::pair<Verdict, std::size_t>> counts_of(const Gate& gate);

/// Null if nothing was slower than its baseline, or past its budget.
const Judgement* worst_slowdown_in(const Gate& gate);

/// A sentence for each run that is the first bad one of some cases, the earliest first.
std::vector<std::string> steps_in(const Gate& gate);

std::string to_text(const Gate& gate);

/// For a pull request: the cases that did not pass, and the rest folded away.
std::string to_markdown(const Gate& gate);

/// An inconclusive case is a skipped test.
std::string to_junit(const Gate& gate);

}  // namespace hetbench
