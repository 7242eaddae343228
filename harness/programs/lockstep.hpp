// Runs two Google Benchmark programs in turns, one repetition at a time.
//
// A machine's speed changes within milliseconds, which is less than it takes to start a program, so the two must
// alternate while both are alive. With --v=2 the library logs to standard error between repetitions, when its clocks
// are stopped. That is made a pipe with room for one write, so a program waits there for as long as nobody reads.
// A program that logs nothing simply runs to its end in one turn.
#pragma once

#include <array>

#include "programs/code_pages.hpp"
#include "programs/launch.hpp"

namespace hetbench {

struct Lockstep {
  std::array<Exit, 2> exits;
  /// A program wrote much of its own to standard error, and so was slowed by the narrow pipe.
  bool was_hindered = false;
  std::array<CodeFiles, 2> code;  ///< Empty for one that ran to its end in one turn.
};

/// `first` has the first turn. May throw Interrupted.
Lockstep run_in_lockstep(std::array<Launch, 2> launches, std::size_t first);

}  // namespace hetbench
