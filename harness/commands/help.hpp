// What is generated from the declarations of the commands and their options, besides --help.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hetbench {

struct OptionHelp {
  std::string name;   ///< With its dashes; a positional argument has none.
  std::string value;  ///< What it takes, such as FILE. Empty for a flag.
  std::string text;
};

struct CommandHelp {
  std::string name;
  std::string summary;
  std::vector<OptionHelp> options;
};

/// hetbench(1), in roff.
std::string manual_page(std::span<const CommandHelp> commands, std::string_view version);

/// What may take the place of the last word of a command line, which may be empty. None where a file is wanted.
std::vector<std::string> completions(std::span<const CommandHelp> commands, std::string_view line);

/// Answers the `complete -C` of bash and zsh, which pass the line in the environment. `ending` is what the shell will
/// replace: it takes the last word to begin after any `=` or `:`.
int complete_command(std::span<const CommandHelp> commands, std::string_view ending);

}  // namespace hetbench
