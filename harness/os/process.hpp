// A child process that never outlives its owner.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "contenders/posix.hpp"
#include "os/error_log.hpp"

namespace hetbench {

class Process {
 public:
  /// A launcher gets no terminal, so that it fails where it would ask for a password. It is given time to end by itself
  /// once its input has closed, since a signal would leave it no chance to end what it started.
  enum class Kind : std::uint8_t { program, launcher };

  /// Starts `command` in a process group of its own, so that Ctrl-C reaches only the owner. Standard input and output
  /// are pipes; the ends of its standard error are kept. The kernel kills it if the owner dies.
  explicit Process(const std::vector<std::string>& command, Kind kind = Kind::program);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  /// Asks it to end, and kills it if it does not. What a program leaves in its process group is killed too.
  ~Process();

  [[nodiscard]] int input() const { return input_.get(); }
  [[nodiscard]] int output() const { return output_.get(); }
  /// Becomes readable when it has ended.
  [[nodiscard]] int handle() const { return handle_.get(); }

  /// Asks it to end, without waiting.
  void dismiss();
  /// Whether it has ended with status 0.
  [[nodiscard]] bool succeeded() const;
  /// How it ended, if it has, and what it wrote to standard error.
  [[nodiscard]] std::string how_it_ended() const;

 private:
  Kind kind_;
  pid_t pid_ = 0;
  ErrorLog errors_;
  Descriptor input_, output_, handle_;
};

/// Whether `descriptor` became readable in time.
bool readable(int descriptor, std::chrono::milliseconds patience);

/// Replaces this process. Returns only on failure.
void execute(const std::vector<std::string>& command);

std::filesystem::path own_executable();

}  // namespace hetbench
