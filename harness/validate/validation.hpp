// Runs the conformance suite one case to a process, so that a crash or a hang fails only its own cell.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "results/results.hpp"

namespace hetbench::validation {

enum class Verdict : std::uint8_t { pass, fail, unsupported, not_available };

struct Case {
  std::string name, rule, transport, via;
  std::string memory;  ///< "any" where the kind plays no part.
  std::string tier;    ///< "quick", "slow" or "soak".

  bool ended = false;  ///< Otherwise the run was interrupted first, and the verdict means nothing.
  Verdict verdict = Verdict::fail;
  std::string detail;  ///< What it printed, or why it did not run.
  std::chrono::duration<double> time{};
};

/// Some transports are listed only if they are among `vias`.
std::vector<Case> list_cases(const std::string& program, const std::vector<std::string>& vias,
                             const std::vector<std::string>& memory_kinds);

/// Runs `program` with `options` for each of `cases`, and fills in the verdicts. Calls `ended` after each, from any
/// thread. Gives up once there is a `pending_interrupt`.
void run_cases(const std::vector<Case*>& cases, const std::string& program, const std::vector<std::string>& options,
               unsigned jobs, std::chrono::nanoseconds limit, const std::function<void(const Case&)>& ended = {});

/// Transports and memory kinds down, rules across, and then the reasons.
std::string to_matrix(const std::vector<Case>& cases, const std::vector<std::string>& memory_kinds);
/// An interruption is a failed test of its own, since the cases that it left out would otherwise go unnoticed.
std::string to_junit(const std::vector<Case>& cases, bool interrupted);
std::vector<RuleCheck> to_checks(const std::vector<Case>& cases);

}  // namespace hetbench::validation
