// How hetbench reaches hetbench-metrics, the program beside it that speaks to Prometheus.
#pragma once

#include "results/results.hpp"

namespace hetbench {

/// Its command line, for `arguments`. Throws UsageError if it was not built.
std::vector<std::string> metrics_command(const std::vector<std::string>& arguments);

/// A Pushgateway's URL as people type it, with a scheme and nothing after its root. Throws UsageError.
std::string pushgateway_url(std::string_view text);

/// Pushes a run's results while it is under way, and at its end.
class Publisher {
 public:
  /// Throws UsageError, so that no measurement is spent first.
  explicit Publisher(std::string_view url);

  /// Returns when all is sent. A failure is said at once, and then nothing more is tried until `push_final`.
  void push_interim(const Results& results);

  /// Throws std::runtime_error.
  void push_final(const Results& results) const;

 private:
  std::vector<std::string> command_;
  bool failed_ = false;
};

}  // namespace hetbench
