// Host names, as people and schedulers write them. Each function throws UsageError.
#pragma once

#include <string>
#include <vector>

namespace hetbench {

inline constexpr std::size_t most_hosts = 4096;

/// "a,b", or with ranges as Slurm writes them: "node[01-04,07]". Each name once, in order. A name that a launcher or a
/// shell could take for an option or for code is refused.
std::vector<std::string> expand_hosts(std::string_view list);

/// The same from a file in the manner of MPI or PBS: a name to a line, and anything after it, such as "slots=4".
std::vector<std::string> parse_hostfile(const std::string& text, const std::string& file);

}  // namespace hetbench
