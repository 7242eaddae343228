#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/destination.hpp"

namespace hetbench {

extern const char* const built_from_commit;

#define COMMAND(name, summary) std::unique_ptr<Command> name##_command();
#include "cli/commands.def"
#undef COMMAND

namespace {

std::vector<CommandInfo> make_commands() {
  std::vector<CommandInfo> commands;
#define COMMAND(name, summary) commands.push_back({#name, summary, name##_command()});
#include "cli/commands.def"
#undef COMMAND
  return commands;
}

bool is_positional(const Option& option) { return !option.name.starts_with('-'); }

/// In a command that `takes_files`, a list is one word, or `--suite latency old.json new.json` would name three suites.
void declare(CLI::App& app, const Option& option, bool takes_files) {
  if (bool* const* flag = std::get_if<bool*>(&option.target)) {
    app.add_flag(option.name, **flag, option.help);
  } else if (std::string* const* text = std::get_if<std::string*>(&option.target)) {
    app.add_option(option.name, **text, option.help)->type_name(option.value_name)->capture_default_str();
  } else {
    auto* list = app.add_option(option.name, *std::get<std::vector<std::string>*>(option.target), option.help);
    list->type_name(option.value_name);
    if (!is_positional(option)) list->delimiter(',')->allow_extra_args(!takes_files);
  }
}

int dispatch(int argc, char** argv) {
  CLI::App app("Validates and compares interconnects.", "hetbench");
  app.set_version_flag("--version", fmt::format("hetbench {} ({})", HETBENCH_VERSION, built_from_commit));
  app.require_subcommand(0, 1);
  const std::vector<CommandInfo> commands = make_commands();
  std::vector<std::string> names;
  for (const CommandInfo& info : commands) {
    CLI::App* subcommand = app.add_subcommand(info.name, info.summary);
    if (*info.summary == '\0') {
      subcommand->group("");
    } else {
      names.emplace_back(info.name);
    }
    const std::vector<Option> options = info.command->options();
    for (const Option& option : options) declare(*subcommand, option, std::ranges::any_of(options, is_positional));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    if (app.get_subcommands().empty()) {
      throw UsageError(fmt::format("{}; the commands are {}", error.what(), fmt::join(names, ", ")));
    }
    throw UsageError(fmt::format("{}; see hetbench {} --help", error.what(), app.get_subcommands()[0]->get_name()));
  }
  for (const CommandInfo& info : commands) {
    if (app.got_subcommand(info.name)) return info.command->run();
  }
  fmt::print(stderr, "{}", app.help());
  return exit_usage;
}

}  // namespace
}  // namespace hetbench

int main(int argc, char** argv) {
  try {
    return hetbench::dispatch(argc, argv);
  } catch (const hetbench::UsageError& error) {
    hetbench::tell_user(fmt::format("hetbench: {}\n", error.what()));
    return hetbench::exit_usage;
  } catch (const std::exception& error) {
    hetbench::tell_user(fmt::format("hetbench: {}\n", error.what()));
    return hetbench::exit_failure;
  }
}
