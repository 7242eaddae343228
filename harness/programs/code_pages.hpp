// Gives two programs' code other physical memory from round to round.
//
// A file's pages stay where the page cache first put them, and where code lies in the CPU's caches affects its speed.
// Copies of one program were seen to differ by 1.4% for as long as they stayed cached. That is the same in all rounds,
// so no interval would show it.
#pragma once

#include <sys/types.h>

#include <array>
#include <chrono>
#include <set>
#include <string>

namespace hetbench {

using CodeFiles = std::set<std::string>;

/// The executable and the libraries of a living process.
CodeFiles code_files_of(pid_t process);

class CodePages {
 public:
  /// Has the kernel read again each file that only one of the programs uses. Neither may be running. Where that is
  /// slow, calls are passed over, so that it takes at most a tenth of the time.
  void move(const std::array<CodeFiles, 2>& programs);

 private:
  std::chrono::steady_clock::time_point next_;
};

}  // namespace hetbench
