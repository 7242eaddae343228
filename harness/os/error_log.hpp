// What a child process writes to standard error.
#pragma once

#include <chrono>
#include <string>

#include "contenders/posix.hpp"

namespace hetbench {

/// A file in memory. Unlike a pipe, it never blocks the child or wakes a reader during a measurement, and it can still
/// be written once its owner has died. Only its start and its end are kept.
class ErrorLog {
 public:
  ErrorLog();
  ErrorLog(const ErrorLog&) = delete;
  ErrorLog& operator=(const ErrorLog&) = delete;
  ~ErrorLog();

  [[nodiscard]] int descriptor() const { return file_.get(); }
  /// Its first `head` and last `tail` bytes, with dots for any between. Each may be up to 4,096.
  [[nodiscard]] std::string excerpt(off_t head, off_t tail) const;

 private:
  Descriptor file_;
};

inline constexpr std::chrono::milliseconds trim_period(100);

/// Frees the middle of every log, unless that was done within `trim_period`. Whatever waits for a child must call this
/// as often, or one that logs without end would fill the memory.
void trim_error_logs();

}  // namespace hetbench
