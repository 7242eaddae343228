#include "validate/selection.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/values.hpp"
#include "contenders/catalog.hpp"

namespace hetbench::validation {
namespace {

/// Drops the cases whose `field` is not among `names`, if any are given. Returns the values that are kept.
std::vector<std::string> narrow(std::vector<Case>& cases, std::string Case::* field, std::string_view what,
                                const std::vector<std::string>& names) {
  std::vector<std::string_view> choices;
  for (const Case& one : cases) {
    if (one.*field != "any" && std::ranges::count(choices, one.*field) == 0) choices.emplace_back(one.*field);
  }
  std::set<std::size_t> chosen;
  for (const std::string& name : names) chosen.insert(choose_index(what, name, choices));
  std::vector<std::string> kept;
  for (std::size_t i = 0; i < choices.size(); ++i) {
    if (names.empty() || chosen.contains(i)) kept.emplace_back(choices[i]);
  }
  std::erase_if(cases,
                [&](const Case& one) { return one.*field != "any" && std::ranges::count(kept, one.*field) == 0; });
  return kept;
}

/// Whether a case could run for each of `values`, which were asked for by name. Says which could not.
bool all_ran(const std::vector<Case>& cases, std::string Case::* field, const std::vector<std::string>& values) {
  bool all = true;
  for (const std::string& value : values) {
    const auto ran = [&](const Case& one) { return one.*field == value && one.verdict != Verdict::not_available; };
    // Some cases depend on no kind of memory, and --only may have left no others.
    if (std::ranges::any_of(cases, ran) || (field == &Case::memory && std::ranges::count(cases, value, field) == 0))
      continue;
    fmt::print(stderr, "hetbench: {} was asked for, but none of its cases could run\n", value);
    all = false;
  }
  return all;
}

bool is_wanted(const Case& one, const Filter& filter) {
  if (one.name.find(trim(filter.only)) == std::string::npos) return false;
  return filter.soak ? one.tier == "soak" : one.tier == "quick" || (filter.slow && one.tier == "slow");
}

}  // namespace

Selection select_cases(const std::string& program, const Filter& filter) {
  std::vector<std::string_view> known_kinds = memory_kind_names();
  known_kinds.emplace_back("window");
  std::vector<std::string> named_kinds = filter.memory_kinds;
  for (std::string& kind : named_kinds) kind = parse_memory(kind, known_kinds);

  Selection selection{list_cases(program, filter.vias, named_kinds)};
  selection.vias = narrow(selection.cases, &Case::via, "contender", filter.vias);
  selection.memory_kinds = narrow(selection.cases, &Case::memory, "memory kind", named_kinds);
  std::erase_if(selection.cases, [&](const Case& one) { return !is_wanted(one, filter); });
  if (selection.cases.empty()) {
    throw UsageError("no case is left by these options; --soak needs a transport between processes");
  }
  return selection;
}

bool all_named_ran(const Selection& selection, const Filter& filter) {
  const bool vias = filter.vias.empty() || all_ran(selection.cases, &Case::via, selection.vias);
  const bool kinds = filter.memory_kinds.empty() || all_ran(selection.cases, &Case::memory, selection.memory_kinds);
  return vias && kinds;
}

}  // namespace hetbench::validation
