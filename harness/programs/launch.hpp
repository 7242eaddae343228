// Runs a user's program once.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "contenders/posix.hpp"

namespace hetbench {

/// A file in memory, for a program to write to.
class MemoryFile {
 public:
  MemoryFile();

  [[nodiscard]] int descriptor() const { return file_.get(); }
  /// A name by which other processes can open it.
  [[nodiscard]] std::string path() const;
  [[nodiscard]] std::size_t size() const;
  /// Up to `most` bytes from its end.
  [[nodiscard]] std::string tail(std::size_t most) const;
  [[nodiscard]] std::string whole() const { return tail(size()); }

 private:
  Descriptor file_;
};

struct Launch {
  std::vector<std::string> command;
  std::chrono::nanoseconds limit;  ///< After this it counts as hung, and is killed.
  /// Where it starts. It is not pinned there, since it may have threads.
  std::optional<int> first_cpu{};
  const MemoryFile* output = nullptr;  ///< Without one, its standard output is dropped.
};

struct Exit {
  std::chrono::nanoseconds time;
  int status = -1;      ///< Unless it was killed.
  std::string errors;   ///< The end of its standard error, on one line.
  std::string failure;  ///< Such as "it ended with status 1", and those errors. Empty if it succeeded.
};

/// The last of a program's standard error that is worth showing, in bytes.
inline constexpr std::size_t errors_kept = 400;

/// A program under way. It has no input. Whatever is left of its process group is killed with it.
class RunningProgram {
 public:
  /// `errors` becomes its standard error.
  RunningProgram(const Launch& launch, int errors);
  RunningProgram(const RunningProgram&) = delete;
  RunningProgram& operator=(const RunningProgram&) = delete;
  ~RunningProgram();

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Becomes readable when it has ended.
  [[nodiscard]] int handle() const { return handle_.get(); }

  /// Stops all its threads and processes, and with them the clock of `time`.
  void pause();
  void resume();
  /// For how long it has been allowed to run.
  [[nodiscard]] std::chrono::nanoseconds time() const;

  /// Once it has ended, or has had its `limit`. `errors` is what it wrote there.
  [[nodiscard]] Exit exit(const std::string& errors) const;

 private:
  using Clock = std::chrono::steady_clock;

  std::chrono::nanoseconds limit_, before_pause_{};
  std::optional<Clock::time_point> running_since_;
  pid_t pid_ = 0;
  Descriptor handle_;
};

/// May throw Interrupted.
Exit run_to_end(const Launch& launch);

/// The CPU on which both programs of a round should start: one that this process is not using, if it may use another.
int cpu_for_next_round();

}  // namespace hetbench
