// hetbench manual
#include <fmt/core.h>

#include "commands/help.hpp"

namespace hetbench {
namespace {

std::string as_roff(std::string_view text) {
  std::string roff = "\\&";  // So that a leading dot is no request.
  for (const char letter : text) roff += letter == '\\' ? "\\e" : letter == '-' ? "\\-" : std::string(1, letter);
  return roff;
}

constexpr std::string_view opening = R"(.TH HETBENCH 1 "" "hetbench {}" "User Commands"
.nh
.ad l
.SH NAME
hetbench \- validate and compare ways to move data, and gate releases on their speed
.SH SYNOPSIS
.B hetbench
.I command
.RI [ option ...]
.SH DESCRIPTION
hetbench measures latency, throughput and jitter between threads, processes, hosts and devices,
for hetcomm and for other libraries. Begin with
.BR "hetbench run" .
.PP
Defaults stand in brackets. A LIST has commas between its items. A TIME needs its unit: ns, us, ms, s, min or h.
)";

constexpr std::string_view closing = R"(.SH EXIT STATUS
.TP
0
Success.
.TP
1
Something failed or regressed, or something that you named is missing.
.TP
2
The usage, an input or an output was bad.
.TP
3
A gate was inconclusive, or a check was not proven.
.TP
129, 130, 143
A signal ended it. The results so far are saved.
.SH SEE ALSO
The manual of hetcomm, which begins at share/doc/hetcomm/docs/README.md under the prefix that it is installed in.
)";

}  // namespace

std::string manual_page(std::span<const CommandHelp> commands, std::string_view version) {
  std::string page = fmt::format(opening, version) + ".SH COMMANDS\n";
  for (const CommandHelp& command : commands) {
    page += fmt::format(".SS hetbench {}\n{}.\n", command.name, as_roff(command.summary));
    for (const OptionHelp& option : command.options) {
      page += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", as_roff(option.name), as_roff(option.value),
                          as_roff(option.text));
    }
  }
  return page + std::string(closing);
}

}  // namespace hetbench
