// hetbench compare
#include "compare/compare.hpp"

#include <set>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/values.hpp"
#include "commands/output.hpp"
#include "commands/results_commands.hpp"

namespace hetbench {
namespace {

/// `wanted`, as the files spell them. Each must be the `field` of some case.
std::set<std::string> spelt(const std::vector<NamedResults>& files, const char* what, std::string Case::* field,
                            const std::vector<std::string>& wanted) {
  std::set<std::string_view> present;
  for (const NamedResults& file : files) {
    for (const Case& one : file.results.cases) present.insert(one.*field);
  }
  const std::vector<std::string_view> choices(present.begin(), present.end());
  std::set<std::string> names;
  for (const std::string& name : wanted) names.emplace(choices[choose_index(what, name, choices)]);
  return names;
}

}  // namespace

int compare_command(const CompareOptions& options) {
  if (options.files.empty()) throw UsageError("name a results file or several; see hetbench compare --help");
  std::vector<NamedResults> files;
  files.reserve(options.files.size());
  for (const std::string& name : options.files) files.push_back({name, read_results(name)});
  const std::string against =
      options.against.empty() ? "" : *spelt(files, "contender", &Case::via, {options.against}).begin();
  const std::set<std::string> suites = spelt(files, "suite", &Case::suite, options.suites);
  const std::set<std::string> vias = spelt(files, "contender", &Case::via, options.vias);
  const std::vector<std::size_t>& sizes = options.sizes;
  for (NamedResults& file : files) {
    std::erase_if(file.results.cases, [&](const Case& one) {
      return (!suites.empty() && !suites.contains(one.suite)) ||
             (!vias.empty() && !vias.contains(one.via) && one.via != against) ||
             (!sizes.empty() && !std::ranges::binary_search(sizes, one.size));
    });
  }
  if (std::ranges::all_of(files, [](const NamedResults& file) { return file.results.cases.empty(); })) {
    throw UsageError("there is no case to compare");
  }
  return deliver(side_by_side(files, against), {});
}

}  // namespace hetbench
