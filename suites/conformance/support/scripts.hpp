// Random scripts for the checks against a model.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace hetcomm::conformance {

/// A list of numbers, each of which decides all about one step.
using Script = std::vector<std::uint32_t>;

/// Plays pairs of scripts that follow from `--seed`. If `play` throws, the check fails and shows them.
void for_random_scripts(const std::function<void(const Script&, const Script&)>& play);

}  // namespace hetcomm::conformance
