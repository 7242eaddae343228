// Cases of the user's own programs. Each is known by its `name`, and has no size, no rivals and no rank.
#pragma once

#include "results/results.hpp"

namespace hetbench {

inline constexpr std::string_view gbench_suite = "gbench", command_suite = "command";

/// The contender of such a case, unless `import --via` names one.
inline constexpr std::string_view user_program = "user/program";

/// The figure of such a case: the wall time of one iteration, or the time that the benchmark set itself.
inline constexpr std::string_view iteration_time = "time_ns";

inline bool is_named(const CaseKey& key) { return !key.name.empty(); }
inline bool is_named(const Case& one) { return !one.name.empty(); }

/// Neither has any figure yet. The name is made valid UTF-8, and an empty one becomes "(unnamed)".
Case gbench_case(std::string_view name);
Case command_case(std::string_view command_line);

/// Sets the rounds, of which there must be one at least, and the figure that follows from them.
void set_rounds(Case& one, std::vector<double> rounds);

/// Each byte that is no part of a UTF-8 character is spelt out, as in "\xE9", so that unlike names stay unlike.
std::string valid_utf8(std::string_view text);

}  // namespace hetbench
