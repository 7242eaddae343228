// hetbench list
#include <fmt/core.h>

#include "base/errors.hpp"
#include "commands/machine_commands.hpp"
#include "commands/workers.hpp"
#include "contenders/catalog.hpp"
#include "performance/suite.hpp"

namespace hetbench {
namespace {

template <class Named>
void print_section(const char* heading, const std::vector<Named>& all) {
  fmt::print("{}\n", heading);
  for (const Named& one : all) fmt::print("  {:<16} {}\n", one.name, one.summary);
}

}  // namespace

int list_command(const std::vector<std::string>& workers) {
  open_workers(workers, {});
  print_section("Suites (--suite)", all_suites());
  print_section("\nContenders (--via)", all_contenders());
  print_section("\nMemory kinds (--memory)", all_memory_kinds());
  return exit_success;
}

}  // namespace hetbench
