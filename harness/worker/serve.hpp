// The life of a worker.
#pragma once

#include <string>
#include <vector>

#include "contenders/adapter.hpp"

namespace hetbench {

/// A worker's whole command line: everything else comes from the controller.
struct Identity {
  /// From VIA RANK RANKS JOB, and behind a launcher ADDRESS INTERFACE. Throws for anything else.
  explicit Identity(const std::vector<std::string>& words);
  [[nodiscard]] std::vector<std::string> command(const std::string& program) const;

  std::string via;
  std::size_t rank = 0, ranks = 0;
  std::string job;  ///< The same on all ranks of a team, and on no other.
  std::string address, interface;

  [[nodiscard]] bool is_remote() const { return !address.empty(); }
};

/// Tells the controller that the contender is missing, and waits to be dismissed. Returns the exit code.
int refuse(const std::string& reason);

/// The CPUs that the controller has said no rank uses.
const std::vector<int>& cpus_left_over();

/// Obeys the controller on standard input and output until the input ends. With `as_threads`, it is every rank.
[[noreturn]] void serve(const Adapter& adapter, const Identity& identity, bool as_threads);

}  // namespace hetbench
