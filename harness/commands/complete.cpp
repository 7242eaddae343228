// hetbench complete
#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <sstream>

#include <fmt/core.h>

#include "base/errors.hpp"
#include "commands/help.hpp"
#include "contenders/catalog.hpp"
#include "performance/suite.hpp"

namespace hetbench {
namespace {

template <class Range>
std::vector<std::string> names_in(const Range& all) {
  std::vector<std::string> names;
  names.reserve(std::size(all));
  for (const auto& one : all) names.emplace_back(one.name);
  return names;
}

std::vector<std::string> values_of(std::string_view option) {
  if (option == "--suite") return names_in(all_suites());
  if (option == "--via" || option == "--against") return names_in(all_contenders());
  if (option == "--memory") return names_in(all_memory_kinds());
  if (option == "--wait") return {"spin", "sleep", "adaptive"};
  if (option == "--load") return {"cpu", "memory", "cache", "io", "interrupts"};
  if (option == "--format") return {"prometheus", "openmetrics", "csv", "gbench"};
  return {};
}

/// Those of `names` that continue `word` from the place `from`, each with what comes before that place.
std::vector<std::string> continuing(const std::string& word, std::size_t from, const std::vector<std::string>& names) {
  std::vector<std::string> found;
  for (const std::string& name : names) {
    if (name.starts_with(word.substr(from))) found.push_back(word.substr(0, from) + name);
  }
  return found;
}

}  // namespace

std::vector<std::string> completions(std::span<const CommandHelp> commands, std::string_view line) {
  std::istringstream stream{std::string(line)};
  std::vector<std::string> words{std::istream_iterator<std::string>(stream), {}};
  if (line.ends_with(' ')) words.emplace_back();
  if (words.size() < 2) return {};
  const std::string& last = words.back();
  if (words.size() == 2 || (words.size() == 3 && words[1] == "help")) return continuing(last, 0, names_in(commands));

  const auto command = std::ranges::find(commands, words[1], &CommandHelp::name);
  if (command == commands.end()) return {};
  const bool is_option = last.starts_with('-');
  if (is_option && last.find('=') == std::string::npos) return continuing(last, 0, names_in(command->options));
  const std::string option = is_option ? last.substr(0, last.find('=')) : words[words.size() - 2];
  if (std::ranges::count(command->options, option, &OptionHelp::name) == 0) return {};
  return continuing(last, last.find_last_of("=,:") + 1, values_of(option));
}

int complete_command(std::span<const CommandHelp> commands, std::string_view ending) {
  const char* const whole = std::getenv("COMP_LINE");
  const char* const cursor = std::getenv("COMP_POINT");
  if (whole == nullptr || cursor == nullptr) {
    throw UsageError("complete is for your shell to call; run: complete -o default -C 'hetbench complete' hetbench");
  }
  const std::string_view line = std::string_view(whole).substr(0, std::strtoul(cursor, nullptr, 10));
  const std::string_view word = line.substr(line.rfind(' ') + 1);
  const std::size_t kept = word.ends_with(ending) ? word.size() - ending.size() : 0;
  for (const std::string& found : completions(commands, line)) fmt::print("{}\n", found.substr(kept));
  return exit_success;
}

}  // namespace hetbench
