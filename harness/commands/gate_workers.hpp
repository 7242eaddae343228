// hetbench gate --baseline OLD --candidate NEW, where the two are builds of a user's worker.
#pragma once

#include <array>

#include "commands/gate.hpp"
#include "commands/workers.hpp"

namespace hetbench {

struct ComparedWorkers {
  /// Nothing if neither program is a worker. Adds the contenders of both to the catalog. Throws UsageError.
  static std::optional<ComparedWorkers> open(const GateOptions& options);

  [[nodiscard]] std::array<std::string, 2> programs() const { return {builds[0].path, builds[1].path}; }
  /// It has only their contenders, since they are all that either program can run.
  [[nodiscard]] Plan plan(PlanOptions options) const;
  /// What each calls its library.
  [[nodiscard]] std::array<std::string, 2> versions() const;
  [[nodiscard]] std::vector<std::string> notes() const;

  std::array<UserWorker, 2> builds;  ///< The baseline and the candidate.
};

}  // namespace hetbench
