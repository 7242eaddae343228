// Validation on other hosts.
#pragma once

#include "hosts/cluster.hpp"
#include "validate/validation.hpp"

namespace hetbench::validation {

/// The path of the suite that belongs to this hetbench.
std::string suite_beside(const std::string& hetbench);

/// Whether the case's transport can have its two ends on two hosts.
bool crosses_hosts(const Case& one);

/// As `run_cases`. The suite runs on `near`, and starts each check's peer on `far`, which may be
/// the same host. Throws std::runtime_error, naming the host, if either is lost.
void run_cases_across(const Host& near, const Host& far, const std::vector<Case*>& cases,
                      const std::vector<std::string>& options, unsigned jobs, std::chrono::nanoseconds limit);

}  // namespace hetbench::validation
