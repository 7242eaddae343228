// A user's benchmarks keep their names and counters. For hetbench's own cases, a name ends with its statistic, a rate
// becomes the time of one message, and `overlap` is left out. The format has one context, so only the runs with the
// host and pinning of the newest are kept. compare.py takes rounds as independent, so it finds differences more readily
// than a gate.
#include <ranges>
#include <set>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "export/formats.hpp"
#include "results/headline.hpp"
#include "results/named_case.hpp"

namespace hetbench {
namespace {

using Json = nlohmann::json;

/// It ends with the statistic, so that no tool compares a mean with a median. A user's benchmark keeps its own name.
std::string benchmark_name(const Case& one) {
  if (is_named(one)) return one.via == user_program ? one.name : one.via + '/' + one.name;
  std::string name = fmt::format("{}/{}/{}", one.suite, one.via, one.size);
  if (!one.axis.empty()) name += fmt::format("/{}:{}", one.axis, one.variant);
  name += fmt::format("/memory:{}/wait:{}/touch:{:d}", one.memory, one.wait, one.touch);
  if (!one.source.empty()) name += fmt::format("/source:{}/target:{}", one.source, one.target);
  return one.metric.empty() ? name : name + '/' + one.metric;
}

/// The format knows only times. A rate becomes the time of one message, and a share has none.
std::optional<double> nanoseconds_of(const Case& one, double figure) {
  if (one.lower_is_better()) return figure;
  if (figure <= 0 || !one.metric.ends_with("_per_second")) return {};
  return (one.metric == "bytes_per_second" ? static_cast<double>(one.size) : 1) * 1e9 / figure;
}

void add_entry(Json& benchmarks, Json entry, const Case& one, double figure) {
  const std::optional<double> time = nanoseconds_of(one, figure);
  if (!time) return;
  entry["real_time"] = entry["cpu_time"] = *time;
  if (one.metric == "bytes_per_second") entry["bytes_per_second"] = figure;
  if (!one.lower_is_better() && *time > 0) entry["items_per_second"] = 1e9 / *time;
  // Only the median CPU time is kept. Repeating it would show no spread, and any test would call a change significant.
  if (is_named(one) && one.metrics.contains("cpu_ns") && one.estimate.value > 0) {
    entry["cpu_time"] = one.metrics.at("cpu_ns") * (figure / one.estimate.value);
  }
  for (const auto& [name, count] : one.counters) entry.emplace(name, count);
  benchmarks.push_back(std::move(entry));
}

void add_case(Json& benchmarks, const Case& one, std::size_t family) {
  const std::string name = benchmark_name(one);
  const std::vector<double> rounds = one.rounds.empty() ? std::vector{one.estimate.value} : one.rounds;
  Json entry{{"name", name},
             {"family_index", family},
             {"per_family_instance_index", 0},
             {"run_name", name},
             {"run_type", "iteration"},
             {"repetitions", rounds.size()},
             {"repetition_index", 0},
             {"threads", 1},
             {"iterations", std::max<std::uint64_t>(1, one.samples / rounds.size())},
             {"time_unit", "ns"}};
  if (!one.warnings.empty()) entry["label"] = fmt::format("{}", fmt::join(one.warnings, "; "));
  if (one.status == CaseStatus::failed) {
    entry["error_occurred"] = true;
    entry["error_message"] = one.reason;
    benchmarks.push_back(std::move(entry));
    return;
  }
  for (std::size_t round = 0; round < rounds.size(); ++round) {
    entry["repetition_index"] = round;
    add_entry(benchmarks, entry, one, rounds[round]);
  }
  if (rounds.size() == 1) return;
  entry.erase("repetition_index");
  entry.update({{"name", name + "_median"},
                {"run_type", "aggregate"},
                {"aggregate_name", "median"},
                {"aggregate_unit", "time"},
                {"iterations", rounds.size()}});
  add_entry(benchmarks, entry, one, one.estimate.value);
}

/// With a deadline, the rounds leave out the figure that matters most. It gets a benchmark of its own.
std::optional<Case> headline_case(const Case& one) {
  auto [metric, estimate] = headline_of(one);
  if (metric == one.metric) return {};
  Case tail = one;
  tail.metric = std::move(metric);
  tail.estimate = estimate;
  tail.rounds.clear();
  return tail;
}

/// The newest run with a measurement of our own; failing that, with any case.
const StoredRun& leading_run(const std::vector<StoredRun>& runs) {
  return *std::ranges::max_element(std::views::reverse(runs), {}, [](const StoredRun& run) {
    const std::vector<Case>& cases = run.results.cases;
    return std::pair(std::ranges::any_of(cases, &std::string::empty, &Case::tool), !cases.empty());
  });
}

}  // namespace

std::string to_gbench(const std::vector<StoredRun>& runs) {
  const StoredRun& newest = leading_run(runs);
  Json benchmarks = Json::array();
  std::set<std::string> names;
  for (const StoredRun& run : std::views::reverse(runs)) {
    if (run.results.cases.empty()) continue;
    // The format has one context, and its names cannot tell machines apart.
    if (run.fact("host") != newest.fact("host") || run.cpus() != newest.cpus()) {
      fmt::print(stderr, "hetbench: left out {}: its host or CPUs are not those of {}\n", run.file.string(),
                 newest.file.string());
      continue;
    }
    for (const Case& one : run.results.cases) {
      if (one.status != CaseStatus::skipped && names.insert(benchmark_name(one)).second) {
        add_case(benchmarks, one, names.size() - 1);
        const std::optional<Case> tail = headline_case(one);
        if (tail && names.insert(benchmark_name(*tail)).second) add_case(benchmarks, *tail, names.size() - 1);
      }
    }
  }
  Json context = newest.results.context;
  for (const auto& [key, value] : newest.results.labels) context.emplace(key, value);
  context.update({{"date", newest.fact("time")}, {"host_name", newest.fact("host")}, {"executable", "hetbench"}});
  const Json document{{"context", context}, {"benchmarks", benchmarks}};
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace hetbench
