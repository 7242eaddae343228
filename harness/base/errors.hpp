// How hetbench's programs end, and how they speak to the user on the way.
#pragma once

#include <cstdio>
#include <stdexcept>
#include <string>

namespace hetbench {

enum ExitCode : int { exit_success = 0, exit_failure = 1, exit_usage = 2, exit_inconclusive = 3 };

/// Bad usage or input: its message is printed, and the exit code is `exit_usage`.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Writes to standard error, and unlike `fmt::print` does not throw if the terminal has gone.
inline void tell_user(const std::string& text) { std::fputs(text.c_str(), stderr); }

}  // namespace hetbench
