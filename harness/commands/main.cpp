#include <array>
#include <map>
#include <span>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/values.hpp"
#include "commands/gate.hpp"
#include "commands/help.hpp"
#include "commands/machine_commands.hpp"
#include "commands/options.hpp"
#include "worker/relay.hpp"

namespace hetbench {

extern const char* const built_from_commit;

namespace {

Action declare_list(CLI::App& command) {
  const auto workers = std::make_shared<Texts>();
  add_worker_option(command, *workers);
  return [workers] { return list_command(*workers); };
}

Action declare_probe(CLI::App& command) {
  const auto draft = std::make_shared<Text>();
  command.add_option("--write-profile", *draft, "Drafts a hardware profile for this machine; - for standard output")
      ->type_name("FILE");
  return [draft] { return probe_command(*draft); };
}

template <int (*Run)(const Texts&)>
Action with_words(CLI::App& command) {
  const auto words = std::make_shared<Texts>();
  command.add_option("words", *words)->required();
  return [words] { return Run(*words); };
}

template <int (*Run)()>
Action without_options(CLI::App& /*command*/) {
  return Run;
}

std::vector<CommandHelp> describe_commands(const CLI::App& app) {
  std::vector<CommandHelp> described;
  for (const CLI::App* command : app.get_subcommands([](const CLI::App* one) { return !one->get_group().empty(); })) {
    described.push_back({command->get_name(), command->get_description(), {}});
    for (const CLI::Option* option : command->get_options()) {
      if (option->get_group().empty()) continue;
      const bool is_flag = option->get_items_expected_max() == 0;
      described.back().options.push_back(
          {option->get_name(), is_flag ? "" : option->get_type_name(), option->get_description()});
    }
  }
  return described;
}

Action declare_manual(CLI::App& command) {
  return [&app = *command.get_parent()] {
    fmt::print("{}", manual_page(describe_commands(app), HETBENCH_VERSION));
    return exit_success;
  };
}

struct Command {
  const char* name;
  const char* summary;  ///< Empty for a command that people do not type.
  Action (*declare)(CLI::App& command);
};

constexpr std::array commands{
    Command{"run", "Measure, and print a ranked comparison", declare_run},
    Command{"validate", "Check the rules of the API on this machine", declare_validate},
    Command{"check", "Accept a machine: probe, validate, run and budgets, with one verdict", declare_check},
    Command{"compare", "Show results side by side", declare_compare},
    Command{"import", "Turn the output of other benchmark tools into results", declare_import},
    Command{"gate", "Judge whether a release is slower, or over its budgets", declare_gate},
    Command{"report", "Draw results as one page that works offline", declare_report},
    Command{"export", "Write results for Prometheus, a spreadsheet or Google Benchmark's tools", declare_export},
    Command{"serve", "Offer a folder of results to Prometheus", declare_serve},
    Command{"list", "Name the suites, contenders and memory kinds", declare_list},
    Command{"probe", "Show what this machine has and lacks", declare_probe},
    Command{"cases", "", without_options<cases_command>},
    Command{"host", "", without_options<host_command>},
    Command{"load", "", with_words<load_command>},
    Command{"manual", "", declare_manual},
    Command{"relay", "", with_words<relay_to>},
    Command{"worker", "", with_words<worker_command>},
};

/// In a command that takes files, a list is one word, or `--suite latency old.json new.json` would name three suites.
void keep_lists_from_taking_files(CLI::App& command) {
  const std::vector<CLI::Option*> options = command.get_options();
  if (std::ranges::none_of(options, &CLI::Option::get_positional)) return;
  for (CLI::Option* option : options) {
    if (!option->get_positional()) option->allow_extra_args(false);
  }
}

/// A variable that is not set gives an empty word, which must not pass for an option that was left out. This looks at
/// the words themselves, since CLI11 drops one from a list, and takes the word after `--out=` for its value.
void refuse_empty_values(const CLI::App& command, std::span<char* const> words) {
  const auto refuse_if_option = [&](const std::string& name) {
    const CLI::Option* const option = name.starts_with("--") ? command.get_option_no_throw(name) : nullptr;
    if (option == nullptr || option->get_items_expected_max() == 0) return;
    throw UsageError(name + " is empty; give it a value, or leave it out");
  };
  std::string previous;
  for (const std::string_view word : words) {
    if (word.empty()) {
      refuse_if_option(previous);
      throw UsageError("an argument is empty; a variable may not be set");
    }
    previous = word;
    if (word.ends_with('=')) refuse_if_option(previous.substr(0, word.size() - 1));
  }
}

/// Whether a word that `command` did not expect may be a flag of one of the user's programs.
bool runs_users_programs(const CLI::App& command) {
  return command.get_name() == "gate" && command.count("--command") + command.count("--gbench") != 0;
}

/// CLI11 would show an argument that has no group as `[]` in the usage line.
struct HelpFormatter final : CLI::Formatter {
  std::string make_option_usage(const CLI::Option* option) const override {
    return option->get_group().empty() ? "" : Formatter::make_option_usage(option);
  }
};

int dispatch(int argc, char** argv) {
  CLI::App app("Validates and compares interconnects.", "hetbench");
  app.formatter(std::make_shared<HelpFormatter>());
  app.set_version_flag("--version", fmt::format("hetbench {} ({})", HETBENCH_VERSION, built_from_commit));
  app.require_subcommand(0, 1);
  std::map<const CLI::App*, Action> actions;
  std::vector<std::string_view> names;
  for (const Command& one : commands) {
    CLI::App* command = app.add_subcommand(one.name, one.summary);
    if (*one.summary == '\0') {
      command->group("");
    } else {
      names.emplace_back(one.name);
    }
    actions[command] = one.declare(*command);
    keep_lists_from_taking_files(*command);
    if (*one.summary != '\0' && argc > 1 && std::string_view(argv[1]) == one.name) {
      refuse_empty_values(*command, {argv + 2, argv + argc});
    }
  }
  // The shell adds the program's name, and then words that may look like options.
  if (argc > 1 && std::string_view(argv[1]) == "complete") {
    return complete_command(describe_commands(app), argc > 3 ? argv[3] : "");
  }
  try {
    if (argc > 1 && std::string_view(argv[1]) == "help") {
      Texts backwards{"--help"};
      if (argc > 2) backwards.emplace_back(names[choose_index("command", argv[2], names)]);
      app.parse(backwards);
    }
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ExcludesError& error) {
    throw UsageError(fmt::format("{}; give one or the other, not both", error.what()));
  } catch (const CLI::ParseError& error) {
    if (app.get_subcommands().empty()) {
      throw UsageError(fmt::format("{}; the commands are {}", error.what(), fmt::join(names, ", ")));
    }
    const CLI::App& command = *app.get_subcommands()[0];
    if (dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr && runs_users_programs(command)) {
      throw UsageError(fmt::format("{}; {}, or see hetbench gate --help", error.what(), quoting_advice));
    }
    // CLI11 lists the words that it did not expect backwards, so a misspelt option would come after its value.
    const Texts extras = command.remaining();
    const bool is_option =
        dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr && !extras.empty() && extras[0].starts_with('-');
    throw UsageError(fmt::format("{}; see hetbench {} --help", is_option ? "unknown option " + extras[0] : error.what(),
                                 command.get_name()));
  }
  if (!app.get_subcommands().empty()) return actions.at(app.get_subcommands()[0])();
  tell_user(app.help());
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
