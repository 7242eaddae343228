// A subcommand of hetbench. Only main.cpp sees the argument parser, which is slow to compile.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace hetbench {

enum ExitCode : int { exit_success = 0, exit_failure = 1, exit_usage = 2, exit_inconclusive = 3 };

/// Bad usage or input: its message is printed, and the exit code is `exit_usage`.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Option {
  std::string name;        ///< "--size", or a bare word for a positional argument.
  std::string value_name;  ///< "LIST", for the help.
  std::string help;
  /// Where the value goes. What it holds beforehand is the default. A list option is split at commas, and may repeat.
  std::variant<bool*, std::string*, std::vector<std::string>*> target;
};

class Command {
 public:
  virtual ~Command() = default;
  virtual std::vector<Option> options() { return {}; }
  /// Returns the exit code. An exception other than UsageError is printed, and gives `exit_failure`.
  virtual int run() = 0;
};

struct CommandInfo {
  const char* name;
  const char* summary;  ///< Empty for a command that people do not type.
  std::unique_ptr<Command> command;
};

}  // namespace hetbench
