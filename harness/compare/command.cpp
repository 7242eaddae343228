// hetbench compare
#include <set>

#include <fmt/format.h>

#include "cli/output.hpp"
#include "cli/values.hpp"
#include "compare/compare.hpp"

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

class CompareCommand : public Command {
  std::vector<Option> options() override {
    return {
        {"files", "FILE", "Results, from run or import", &files_},
        {"--against", "NAME", "The contender to set all others against [the same in the first file, or its best]",
         &against_},
        {"--suite", "LIST", "Only these suites", &suites_},
        {"--via", "LIST", "Only these contenders", &vias_},
        {"--size", "LIST", "Only these sizes", &sizes_},
    };
  }

  int run() override {
    if (files_.empty()) throw UsageError("name a results file or several; see hetbench compare --help");
    std::vector<NamedResults> files;
    files.reserve(files_.size());
    for (const std::string& name : files_) files.push_back({name, read_results(name)});
    const std::string against = against_.empty() ? "" : *spelt(files, "contender", &Case::via, {against_}).begin();
    const std::set<std::string> suites = spelt(files, "suite", &Case::suite, suites_);
    const std::set<std::string> vias = spelt(files, "contender", &Case::via, vias_);
    const std::vector<std::size_t> sizes = parse_sizes(sizes_);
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
    deliver(side_by_side(files, against), {});
    return exit_success;
  }

  std::vector<std::string> files_, suites_, vias_, sizes_;
  std::string against_;
};

}  // namespace

std::unique_ptr<Command> compare_command() { return std::make_unique<CompareCommand>(); }

}  // namespace hetbench
