#include "commands/conditions.hpp"

#include <cmath>
#include <set>

#include <fmt/format.h>

#include "base/values.hpp"
#include "control/deadline_options.hpp"
#include "hosts/names.hpp"
#include "performance/suite.hpp"
#include "results/headline.hpp"

namespace hetbench {
namespace {

bool ran_on(const std::vector<std::string>& hosts, const Results& results) {
  const std::vector<std::string> names = expand_hosts(fmt::format("{}", fmt::join(hosts, ",")));
  return names.size() == results.hosts.size() &&
         std::ranges::all_of(names, [&](const std::string& name) { return results.hosts.contains(name); });
}

/// A case whose suite has no use for a setting does not record it.
bool differs(const Case& one, const std::string& metric, std::optional<double> stated) {
  constexpr double rounding = 1e-3;
  return stated && one.metrics.contains(metric) && std::abs(one.metrics.at(metric) - *stated) > *stated * rounding;
}

/// The settings that a profile states, spelled as in results.
class Statement {
 public:
  Statement(const Profile& profile, const PlanOptions& options, const Results& results)
      : other_hosts_(!options.hosts.hosts.empty() && !ran_on(options.hosts.hosts, results)) {
    for (const std::string& kind : profile.values_of("--memory"))
      memory_.insert(parse_memory(kind, memory_kind_names()));
    if (!memory_.empty()) memory_.insert(plain_name(options.memory));
    if (options.wait) wait_ = wait_names[static_cast<std::size_t>(*options.wait)];
    if (options.touch || options.no_touch || std::ranges::count(profile.settings, "--touch", &Setting::option) != 0) {
      touch_ = options.touch && !options.no_touch;
    }
    const auto compare = [&](const char* key, const std::string& stated) {
      const bool is_same = results.context.contains(key) ? results.context.at(key) == stated : stated == "normal";
      if (!stated.empty() && !is_same) unlike_.emplace_back(key);
    };
    compare("priority", options.scheduling.priority ? options.scheduling.priority->name() : "");
    compare("lock_memory", options.scheduling.locks_memory ? "true" : "");
    compare("continuous", profile.values_of("--continuous").empty() ? "" : "true");
    compare("load", fmt::format("{}", fmt::join(options.load, ",")));
    const std::string flows = results.context.contains("flows") ? results.context.at("flows") : "";
    if (!options.flows.empty() && flows != format_flows(options.flows))
      other_flows_ = fmt::format("flow: it has {}, and not {}", flows, format_flows(options.flows));
    rate_ = options.rate;
    for (const std::string& text : profile.values_of("--spikes"))
      spikes_ns_ = options.spikes.value_or(parse_duration("spikes", text)).count();
    if (options.deadline) deadline_ns_ = options.deadline->count();
  }

  std::string operator()(const Budget& budget, const Case& one) const {
    if (is_emulated(one)) return one.via + " ran on an emulated device";
    std::vector<std::string_view> keys = unlike_;
    if (other_hosts_) keys.emplace_back("hosts");
    if (budget.memory.empty() && !memory_.empty() && !memory_.contains(one.memory)) keys.emplace_back("memory");
    if (wait_ && one.wait != *wait_) keys.emplace_back("wait");
    if (touch_ && one.touch != *touch_) keys.emplace_back("touch");
    if (one.suite == "flows") {
      if (!other_flows_.empty()) keys.emplace_back(other_flows_);
    } else {
      if (differs(one, "offered_per_second", rate_)) keys.emplace_back("rate");
      if (differs(one, "deadline_ns", deadline_ns_)) keys.emplace_back("deadline");
      if (budget.metric == "spikes" && differs(one, "spike_threshold_ns", spikes_ns_)) keys.emplace_back("spikes");
    }
    return keys.empty() ? "" : fmt::format("the run differs from the profile in {}", fmt::join(keys, ", "));
  }

  /// A profile that says nothing of touching means untouched payloads, and touching them only adds work.
  [[nodiscard]] std::string excuse(const Case& one) const {
    if (touch_ || !one.touch || !choose("suite", one.suite, all_suites()).has_payloads) return {};
    return "the run touched its payloads, and the profile has no touch = true; run again with --no-touch, or add that";
  }

 private:
  bool other_hosts_;
  std::string other_flows_;
  std::vector<std::string_view> unlike_;  ///< The keys in which the whole run differs.
  std::set<std::string> memory_;
  std::optional<std::string_view> wait_;
  std::optional<bool> touch_;
  std::optional<double> rate_, deadline_ns_, spikes_ns_;
};

}  // namespace

Conditions conditions_of(const Profile& profile, const PlanOptions& options, const Results& results) {
  if (profile.budgets.empty()) return {};
  const Statement statement(profile, options, results);
  return {parse_sizes(profile.values_of("--size")), statement, std::bind_front(&Statement::excuse, statement)};
}

}  // namespace hetbench
