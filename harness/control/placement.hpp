// Where a rank runs, and a process that the controller has started there.
#pragma once

#include <optional>

#include "control/remote.hpp"
#include "os/process.hpp"
#include "results/format.hpp"
#include "worker/protocol.hpp"

namespace hetbench {

struct Placement {
  std::vector<std::string> command;  ///< Starts hetbench for this rank: its path on its own host.
  int cpu = 0;
  std::string device{};  ///< See `Place::device`.
  std::optional<Remote> remote{};
  std::string worker{};  ///< In a gate between two builds of a user's worker: the one to run.
};

/// A worker or a load, on this host or behind a launcher.
struct PlacedProcess {
  PlacedProcess(const Placement& place, const std::vector<std::string>& command, std::string its_name)
      : name(std::move(its_name)),
        process(place.remote ? place.remote->command(command) : command,
                place.remote ? Process::Kind::launcher : Process::Kind::program) {}

  /// A sentence for the user that names the process.
  [[nodiscard]] std::string how_it_ended() const { return name + " " + printable(process.how_it_ended()); }

  std::string name;  ///< Such as "a worker", or "the load on HOST".
  Process process;
  protocol::Reader reader;  ///< Of its output.
};

}  // namespace hetbench
