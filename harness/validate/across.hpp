// Validation on other hosts.
#pragma once

#include <functional>

#include "hosts/cluster.hpp"
#include "validate/validation.hpp"

namespace hetbench::validation {

/// Whether the case's transport can have its two ends on two hosts.
bool crosses_hosts(const Case& one);

/// Gives `run` its own copy of the cases for each pair of neighbours in `hosts`, so that every host is in a pair; or
/// once, with no hosts, if there are none. Returns all copies, which have the pair in their names if there are several.
std::vector<Case> on_each_pair(const std::vector<Host>& hosts, std::vector<Case> cases,
                               const std::function<void(const Host* near, const Host* far, std::vector<Case>&)>& run);

/// As `run_cases`. The suite runs on `near`, and starts each check's peer on `far`, which may be
/// the same host. Throws std::runtime_error, naming the host, if either is lost.
void run_cases_across(const Host& near, const Host& far, const std::vector<Case*>& cases,
                      const std::vector<std::string>& options, unsigned jobs, std::chrono::nanoseconds limit);

}  // namespace hetbench::validation
