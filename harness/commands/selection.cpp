#include "commands/selection.hpp"

#include <set>

#include "base/errors.hpp"
#include "base/values.hpp"
#include "results/named_case.hpp"

namespace hetbench {
namespace {

template <class Value>
bool allows(const std::vector<Value>& chosen, const Value& value) {
  return chosen.empty() || value == Value{} || std::ranges::count(chosen, value) != 0;
}

std::shared_ptr<regex_t> compiled(const std::string& pattern) {
  auto regex = std::make_unique<regex_t>();
  if (const int error = regcomp(regex.get(), pattern.c_str(), REG_EXTENDED | REG_NOSUB); error != 0) {
    std::array<char, 200> cause{};
    regerror(error, regex.get(), cause.data(), cause.size());
    throw UsageError("bad --filter '" + pattern + "': " + cause.data());
  }
  return {regex.release(), [](regex_t* one) {
            regfree(one);
            delete one;
          }};
}

}  // namespace

// An imported run may have any contender, so those names are not checked.
Selection::Selection(const PlanOptions& options, std::string_view filter)
    : sizes_(options.sizes), filter_excludes_(filter.starts_with('-')) {
  if (!filter.empty()) filter_ = compiled(std::string(filter.substr(filter_excludes_ ? 1 : 0)));
  std::vector<std::string_view> suites{gbench_suite, command_suite};
  for (const SuiteInfo& suite : all_suites()) suites.push_back(suite.name);
  for (const std::string& suite : options.suites) suites_.emplace_back(suites[choose_index("suite", suite, suites)]);
  for (const std::string& via : options.vias) vias_.push_back(plain_name(via));
  if (!options.memory.empty()) memory_.push_back(plain_name(options.memory));
  if (options.wait) wait_.emplace_back(wait_names[static_cast<std::size_t>(*options.wait)]);
}

bool Selection::admits(const CaseKey& key) const {
  if (filter_ && is_named(key) && (regexec(filter_.get(), key.name.c_str(), 0, nullptr, 0) == 0) == filter_excludes_)
    return false;
  return allows(suites_, key.suite) && allows(vias_, plain_name(key.via)) && allows(sizes_, key.size) &&
         allows(memory_, key.memory) && allows(wait_, key.wait);
}

Results Selection::of(Results results) const {
  std::erase_if(results.cases, [&](const Case& one) {
    CaseKey key = one.key();
    if (key.via == machine_floor) key.via.clear();
    return !admits(key);
  });
  return results;
}

std::vector<Judgement> Selection::unmatched_in(const Results& results) const {
  std::set<std::string> suites(suites_.begin(), suites_.end());
  std::set<std::size_t> sizes(sizes_.begin(), sizes_.end());
  for (const Case& one : results.cases) {
    const bool unasked_floor = one.via == machine_floor && vias_.empty();
    if (one.status == CaseStatus::skipped || unasked_floor || !admits(one.key())) continue;
    suites.erase(one.suite);
    sizes.erase(one.size);
  }
  std::vector<Judgement> judgements;
  const auto add = [&](const std::string& suite, std::size_t size, const std::string& option) {
    judgements.push_back({.key = {.suite = suite, .size = size, .via = "any"},
                          .reason = option + " asks for it, but no such case was measured"});
  };
  for (const std::string& suite : suites) add(suite, 0, "--suite");
  for (const std::size_t size : sizes) add("any", size, "--size");
  return judgements;
}

}  // namespace hetbench
