#include "cli/context.hpp"

#include <fstream>

#include <fmt/chrono.h>

#include "machine/machine.hpp"

namespace hetbench {

extern const char* const built_from_commit;

namespace {

std::string command_line() {
  std::ifstream words("/proc/self/cmdline");
  std::string line;
  for (std::string word; std::getline(words, word, '\0');) line += (line.empty() ? "" : " ") + word;
  return line;
}

}  // namespace

void add_context(Results& results) {
  for (const auto& [name, fact] : describe_machine()) results.context[name] = fact;
  results.context["commit"] = built_from_commit;
  results.context["time"] = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
  results.context["command"] = command_line();
}

void add_context(Results& results, const Plan& plan) {
  add_context(results);
  results.seed = plan.seed;
  for (const Placement& rank : plan.ranks) results.pinning.push_back(rank.cpu);
  if (!same_core(results.pinning[0], results.pinning[1])) return;
  for (Case& one : results.cases) {
    one.warnings.emplace_back(results.pinning[0] == results.pinning[1]
                                  ? "the CPUs are shared: both sides run on the same CPU"
                                  : "the CPUs are shared: they are two threads of one core");
  }
}

}  // namespace hetbench
